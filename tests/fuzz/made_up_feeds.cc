#include "stillgraph/tests/fuzz/made_up_feeds.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {
namespace {

constexpr int64_t kMaxElements = 1 << 15;

int64_t SizeOf(std::string_view symbol, Round round) {
  if (round == Round::kAwkward) return static_cast<uint8_t>(symbol[0] - 'a') % 26;
  uint16_t size = 4;
  std::from_chars(symbol.data() + 1, symbol.data() + symbol.size(), size);
  return size;
}

Tensor Filled(DType dtype, const Sizes& sizes, Round round, std::minstd_rand& random) {
  constexpr double kExtremes[] = {-0.0, 0.5,    -1,     -2.5,    127,  255,      65520,     1e-40,
                                  -129, 0x1p31, 0x1p63, -0x1p63, 1e30, INFINITY, -INFINITY, NAN};
  Tensor tensor = Must(Tensor::Empty(dtype, sizes));
  internal::VisitDType(dtype, [&]<class T>() {
    std::generate_n(tensor.mutable_data<T>(), tensor.element_count(), [&] {
      const bool extreme = round == Round::kAwkward && random() % 4 == 0;
      return internal::Convert<T>(extreme ? kExtremes[random() % std::size(kExtremes)]
                                          : static_cast<double>(random() % 4));
    });
  });
  return tensor;
}

// The same sizes, with the axes in the opposite order in memory, and each running backwards.
Tensor Backwards(const Tensor& dense) {
  if (dense.element_count() == 0) return dense;
  Sizes strides = internal::ContiguousStrides(Sizes(dense.sizes().rbegin(), dense.sizes().rend()));
  std::ranges::reverse(strides);
  for (int64_t& stride : strides) stride = -stride;
  return Must(internal::ViewOf(dense, dense.element_count() - 1, dense.sizes(), strides));
}

}  // namespace

MadeUpFeeds MakeUpFeeds(const Graph& graph, Round round) {
  MadeUpFeeds feeds;
  std::minstd_rand random;
  for (const auto& [name, type, default_value] : graph.placeholders()) {
    for (const Dim& dim : type.shape) {
      if (dim.symbol()) feeds.sizes[*dim.symbol()] = SizeOf(*dim.symbol(), round);
    }
    const Sizes sizes = *internal::Evaluate(type.shape, feeds.sizes);
    if (!internal::CheckSizes(type.dtype, sizes).ok() || internal::CountOf(sizes) > kMaxElements ||
        (round == Round::kPlain && !default_value.is_null())) {
      continue;
    }
    const Tensor dense = Filled(type.dtype, sizes, round, random);
    feeds.tensors.Add(name, round == Round::kPlain ? dense : Backwards(dense));
  }
  return feeds;
}

}  // namespace stillgraph::fuzz
