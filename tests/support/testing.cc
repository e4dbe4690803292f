#include "stillgraph/tests/support/testing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tools/cli/inputs/literal.h"

namespace stillgraph::test {

using internal::Convert;
using internal::VisitDType;
using ::testing::AssertionFailure;
using ::testing::AssertionSuccess;

Tensor T(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of(" ["));
  const auto* dtype = std::ranges::find(internal::kAllDTypes, name, DTypeName);
  if (dtype == std::end(internal::kAllDTypes)) throw std::runtime_error(std::string(text));
  text.remove_prefix(name.size());
  const cli::Literal literal = Must(cli::ParseLiteral(text));
  if (text.starts_with(" ")) return Must(cli::LiteralAs(literal, {*dtype}));
  return Must(
      Tensor::Empty(*dtype, internal::IntegersOf(Must(cli::LiteralAs(literal, {DType::kI64})))));
}

AssertionResult Same(const Tensor& actual, const Tensor& expected) {
  if (actual.is_null() || actual.type() != expected.type()) {
    return AssertionFailure() << "got " << actual.ToString() << ", not " << expected.ToString();
  }
  return VisitDType(actual.dtype(), [&]<class Element>() -> AssertionResult {
    for (int64_t i = 0; i < actual.element_count(); ++i) {
      const auto a = internal::ElementAt<Element>(actual, i);
      const auto b = internal::ElementAt<Element>(expected, i);
      using Bits = std::array<std::byte, sizeof(Element)>;
      if (std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b)) continue;
      if (std::isnan(Convert<double>(a)) && std::isnan(Convert<double>(b))) continue;
      return AssertionFailure() << "element " << i << " of " << actual.type().ToString() << " is "
                                << internal::FormatElement(a) << ", not "
                                << internal::FormatElement(b);
    }
    return AssertionSuccess();
  });
}

AssertionResult Fails(const absl::Status& status, std::string_view words) {
  if (!status.ok() && absl::StrContains(status.message(), words)) return AssertionSuccess();
  return AssertionFailure() << "got " << status << "\nnot an error with: " << words;
}

Tensor RandomTensor(DType dtype, const Sizes& sizes, Random& random) {
  constexpr double kEdges[] = {0.0,    -0.0,   0.5,          -0.5,     1.5,       2.5,
                               127,    128,    -129,         255.5,    65504,     65520,
                               0x1p31, 0x1p32, -0x1p31,      0x1p63,   0x1p64,    -0x1p63,
                               1e-7,   1e-40,  0x1p23 - 0.5, INFINITY, -INFINITY, NAN};
  Tensor tensor = Must(Tensor::Empty(dtype, sizes));
  VisitDType(dtype, [&]<class Element>() {
    std::generate_n(tensor.mutable_data<Element>(), tensor.element_count(), [&] {
      const uint64_t bits = random();
      const uint64_t kind = random() % 4;
      Element element = Convert<Element>(static_cast<int>(bits % 15) - 7);
      if (kind == 0) element = Convert<Element>(kEdges[bits % std::size(kEdges)]);
      if (kind == 1) element = Convert<Element>(static_cast<int64_t>(bits) >> random() % 64);
      if (kind == 2 && dtype != DType::kBool) std::memcpy(&element, &bits, sizeof(element));
      return dtype == DType::kBool ? Convert<Element>(bits % 2) : element;
    });
  });
  return tensor;
}

Tensor SmallNumbers(DType dtype, const Sizes& sizes, Random& random) {
  const auto number = [&](int64_t) { return random() % (dtype == DType::kBool ? 2 : 100); };
  return Must(internal::TensorFrom(number, dtype, sizes));
}

Tensor Scrambled(const Tensor& tensor, Random& random) {
  std::vector<int> order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
  Sizes strides(tensor.rank());
  int64_t extent = 1 + (random() % 3 == 0 ? random() % 4 : 0), offset = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const int64_t size = std::max<int64_t>(tensor.sizes()[*axis], 1);
    const bool reversed = random() % 5 == 0;
    strides[*axis] = reversed ? -extent : extent;
    if (reversed) offset += (size - 1) * extent;
    extent *= size + random() % 2;
  }
  const auto memory = std::make_shared<Tensor>(Must(Tensor::Empty(tensor.dtype(), {extent})));
  auto* first = static_cast<std::byte*>(memory->mutable_data()) + offset * ByteSize(tensor.dtype());
  Tensor view = Must(Tensor::Wrap(tensor.dtype(), first, tensor.sizes(), strides, memory));
  internal::CopyElements(tensor, view);
  return view;
}

Tensor Repeated(const Tensor& tensor, int64_t rows) {
  Sizes sizes = tensor.sizes();
  sizes[0] = rows;
  Tensor result = Must(Tensor::Empty(tensor.dtype(), sizes));
  const int64_t period = tensor.element_count() * ByteSize(tensor.dtype());
  const int64_t bytes = result.element_count() * ByteSize(tensor.dtype());
  for (int64_t at = 0; at < bytes; at += period) {
    std::memcpy(static_cast<std::byte*>(result.mutable_data()) + at, tensor.data(),
                std::min(period, bytes - at));
  }
  return result;
}

}  // namespace stillgraph::test
