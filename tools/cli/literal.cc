#include "stillgraph/tools/cli/literal.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;

std::optional<bool> AsBool(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

bool IsNumber(std::string_view text) {
  if (AsBool(text)) return true;
  if (!text.starts_with("+-")) absl::ConsumePrefix(&text, "+");
  double ignored;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), ignored);
  return !text.empty() && read.ptr == text.data() + text.size();
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Literal> Parse() && {
    SG_RETURN_IF_ERROR(ParseItem(0));
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Expected("the end");
    return std::move(literal_);
  }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Expected(std::string_view what) const {
    return Invalid("expected ", what, " at ",
                   rest_.empty() ? "the end" : internal::Quoted(rest_.substr(0, 20)));
  }

  absl::Status ParseItem(size_t depth) {
    absl::Status ragged = Invalid("the lists are not all of one length and depth");
    Sizes& sizes = literal_.sizes;
    if (!Take("[")) {
      const std::string_view number = rest_.substr(0, rest_.find_first_of(",[] \t\r\n"));
      if (!IsNumber(number)) return Expected("a number or a list");
      rest_.remove_prefix(number.size());
      literal_.numbers.push_back(number);
      return depth == sizes.size() ? absl::OkStatus() : ragged;
    }
    if (depth == kMaxRank) return Invalid("the lists are nested more than ", kMaxRank, " deep");
    if (depth == sizes.size()) {
      if (!literal_.numbers.empty()) return ragged;
      sizes.push_back(-1);
    }
    int64_t length = 0;
    for (; !Take("]"); ++length) {
      SG_RETURN_IF_ERROR(ParseItem(depth + 1));
      if (!Take(",") && !rest_.starts_with("]")) return Expected("\",\" or \"]\"");
    }
    if (sizes[depth] < 0) sizes[depth] = length;
    return sizes[depth] == length ? absl::OkStatus() : ragged;
  }

  std::string_view rest_;
  Literal literal_;
};

std::optional<Scalar> NumberAs(std::string_view number, DType dtype) {
  if (const std::optional<bool> flag = AsBool(number)) return *flag;
  const std::string text(number);
  // A long double holds every 64-bit integer. The program never leaves the C locale.
  const long double exact = std::strtold(text.c_str(), nullptr);
  if (IsFloat(dtype)) {
    const double value = dtype == DType::kF32 ? std::strtof(text.c_str(), nullptr)
                                              : std::strtod(text.c_str(), nullptr);
    if (std::isinf(value) && !absl::StrContainsIgnoreCase(text, "inf")) return std::nullopt;
    return value;
  }
  if (exact != std::floor(exact) || exact < -0x1p63L || exact >= 0x1p64L) return std::nullopt;
  return exact < 0 ? Scalar(static_cast<int64_t>(exact)) : Scalar(static_cast<uint64_t>(exact));
}

}  // namespace

absl::StatusOr<Literal> ParseLiteral(std::string_view text) { return Parser(text).Parse(); }

absl::StatusOr<Tensor> LiteralAs(const Literal& literal, const TensorType& type) {
  std::vector<Scalar> numbers;
  for (const std::string_view text : literal.numbers) {
    const std::optional<Scalar> number = NumberAs(text, type.dtype);
    if (!number || !internal::Fits(*number, type.dtype)) {
      return Invalid(text, " does not fit ", type.dtype);
    }
    numbers.push_back(*number);
  }
  Sizes sizes = literal.sizes;
  while (numbers.empty() && sizes.size() < type.shape.size()) {
    sizes.push_back(type.shape[sizes.size()].size().value_or(0));
  }
  return internal::TensorFrom([&](int64_t i) { return numbers[i]; }, type.dtype, sizes);
}

}  // namespace stillgraph::cli
