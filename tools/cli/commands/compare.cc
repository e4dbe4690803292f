#include "stillgraph/tools/cli/commands/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/str_format.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {
namespace {

using internal::Convert;
using internal::ElementAt;
using internal::Float;

using Exact = long double;  // It holds every element of every dtype.
using ExactReader = Exact (*)(const Tensor&, int64_t);
constexpr Exact kInfinity = std::numeric_limits<Exact>::infinity();

template <class T>
Exact Exactly(T value) {
  return Convert<std::conditional_t<internal::Half<T>, float, T>>(value);
}

ExactReader ReaderOf(DType dtype) {
  return internal::VisitDType(dtype, []<class T>() -> ExactReader {
    return [](const Tensor& tensor, int64_t i) { return Exactly(ElementAt<T>(tensor, i)); };
  });
}

// Two steps of a 16-bit float, and what a long sum loses in the wider ones.
double DefaultRtol(DType dtype) {
  if (internal::IsHalf(dtype)) return dtype == DType::kF16 ? 0x1p-9 : 0x1p-6;
  return dtype == DType::kF32 ? 1e-5 : 1e-12;
}

// The floats between two finite ones, with the zeros as one.
template <Float T>
uint64_t StepsBetween(T a, T b) {
  const auto position = [](T value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof value - 1);
    return bits & kSign ? kSign - (bits - kSign) : kSign + bits;
  };
  return std::max(position(a), position(b)) - std::min(position(a), position(b));
}

struct Bounds {
  Exact rtol, atol;
  uint64_t ulps;
};

Bounds BoundsFor(DType dtype, const Tensor& expected, const Tolerance& given) {
  if (!IsFloat(dtype)) return {0, dtype == DType::kBool ? 0 : given.atol.value_or(0), 0};
  if (given.rtol || given.atol || given.ulp)
    return {given.rtol.value_or(0), given.atol.value_or(0), uint64_t(given.ulp.value_or(0))};
  if (!given.defaults_to_scale) return {DefaultRtol(dtype), 0, 0};
  const ExactReader read = ReaderOf(expected.dtype());
  Exact largest = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    if (const Exact size = std::abs(read(expected, i)); size < kInfinity)
      largest = std::max(largest, size);
  }
  return {0, DefaultRtol(dtype) * largest, 0};
}

// Nothing if they match. The larger the pair, the worse the miss.
struct Miss {
  std::pair<Exact, Exact> badness;
  std::optional<double> error;
  std::optional<uint64_t> ulps;
};

template <class T>
std::optional<Miss> MissOf(T actual, Exact expected, const Bounds& bounds) {
  const Exact value = Exactly(actual);
  if (value == expected || (std::isnan(value) && std::isnan(expected))) return std::nullopt;
  if (!std::isfinite(value) || !std::isfinite(expected)) return Miss{{kInfinity, kInfinity}};
  const Exact error = std::abs(value - expected);
  const Exact allowed = bounds.atol + bounds.rtol * std::abs(expected);
  if (error <= allowed) return std::nullopt;
  Miss miss{{allowed > 0 ? error / allowed : kInfinity, error}, static_cast<double>(error)};
  if constexpr (Float<T>) {
    // An expected f64 is met by the nearest value that the fetch's dtype has.
    const T nearest = Convert<T>(static_cast<double>(expected));
    if (std::isfinite(Exactly(nearest))) miss.ulps = StepsBetween(actual, nearest);
    if (miss.ulps && *miss.ulps <= bounds.ulps) return std::nullopt;
    if (miss.ulps && bounds.rtol == 0 && bounds.atol == 0) miss.badness.first = *miss.ulps;
  }
  return miss;
}

template <class T>
void CompareElements(const Tensor& actual, const Tensor& expected, const Bounds& bounds,
                     const Labels& labels, Comparison& comparison) {
  const ExactReader read = ReaderOf(expected.dtype());
  Miss worst;
  int64_t worst_at = 0;
  for (int64_t i = 0; i < actual.element_count(); ++i) {
    const std::optional<Miss> miss = MissOf(ElementAt<T>(actual, i), read(expected, i), bounds);
    if (!miss || (++comparison.mismatches > 1 && miss->badness <= worst.badness)) continue;
    worst = *miss;
    worst_at = i;
  }
  if (comparison.mismatches == 0) return;
  // The distance between two categories means nothing.
  if (labels.NameAt(expected, worst_at) != nullptr) worst = {};
  const auto text = [&](const Tensor& tensor) {
    if (const std::string* const name = labels.NameAt(tensor, worst_at)) return JsonString(*name);
    return internal::VisitDType(tensor.dtype(), [&]<class U>() {
      return internal::FormatElement(ElementAt<U>(tensor, worst_at));
    });
  };
  comparison.worst = {internal::Unravel(worst_at, actual.sizes()), text(actual), text(expected),
                      worst.error, worst.ulps};
}

// JSON has no words for NaN and the infinities.
Json NumberAsJson(const std::string& text) {
  Json number = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return number.is_discarded() ? Json(text) : number;
}

}  // namespace

std::vector<Flag> Tolerance::Flags() {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return {{"--rtol", Flag::Number<double>{&rtol, 0, kLargest}, "R",
           "Allow floats this relative error; by default it goes by the dtype"},
          {"--atol", Flag::Number<double>{&atol, 0, kLargest}, "A",
           "Allow floats and integers this absolute error"},
          {"--ulp", Flag::Number<int64_t>{&ulp, 0, INT64_MAX}, "N",
           "Allow floats to be so many steps apart; 0 asks for equality"}};
}

Comparison Comparison::Of(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                          const Labels& labels) {
  const DType dtype = actual.dtype();
  Comparison comparison{actual.type(), expected.type()};
  comparison.types_match = actual.sizes() == expected.sizes() &&
                           (dtype == expected.dtype() || StandsIn(expected.dtype(), dtype));
  if (!comparison.types_match) return comparison;
  comparison.elements = actual.element_count();
  const bool same_bytes =
      dtype == expected.dtype() && actual.is_dense() && expected.is_dense() &&
      std::memcmp(actual.data(), expected.data(), comparison.elements * ByteSize(dtype)) == 0;
  if (same_bytes) return comparison;
  const Bounds bounds = BoundsFor(dtype, expected, tolerance);
  internal::VisitDType(
      dtype, [&]<class T>() { CompareElements<T>(actual, expected, bounds, labels, comparison); });
  return comparison;
}

std::string Comparison::ToString() const {
  if (!types_match)
    return absl::StrCat("it is ", actual_type, " where ", expected_type, " is expected");
  if (!worst) return absl::StrCat(actual_type);
  std::string text = absl::StrCat(mismatches, " of ", internal::Counted(elements, "element"),
                                  mismatches == 1 ? " differs; " : " differ; the worst, ");
  if (!worst->at.empty()) absl::StrAppend(&text, "at ", internal::FormatList(worst->at), ", ");
  absl::StrAppend(&text, mismatches == 1 ? "it is " : "is ", worst->actual, " where ",
                  worst->expected, " is expected");
  if (!worst->error) return text;
  absl::StrAppendFormat(&text, " (off by %.3g", *worst->error);
  if (worst->ulps) absl::StrAppend(&text, ", ", *worst->ulps, " ULP");
  return text + ")";
}

Json Comparison::AsJson() const {
  Json json = {{"ok", ok()}};
  json.update(TypeAsJson(actual_type));
  if (!types_match) {
    json["expected"] = TypeAsJson(expected_type);
    return json;
  }
  json["mismatches"] = mismatches;
  if (!worst) return json;
  Json& element = json["worst"] = {{"at", worst->at},
                                   {"actual", NumberAsJson(worst->actual)},
                                   {"expected", NumberAsJson(worst->expected)}};
  if (worst->error) element["error"] = *worst->error;
  if (worst->ulps) element["ulp"] = *worst->ulps;
  return json;
}

}  // namespace stillgraph::cli
