// MatMul: on the cube unit for f32 and 16-bit floats, and as sums of products otherwise.
#include <algorithm>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::ascend {
namespace {

// As [batch, rows, columns], with a batch of 1 if all its matrices are the same.
Array Batched(const Array& x) {
  const int rank = x.rank();
  bool is_shared = true;
  for (int axis = 0; axis < rank - 2; ++axis) is_shared &= x.Repeats(axis);
  return is_shared ? x.Arranged({-1, rank - 2, rank - 1}) : Around(x, rank - 2);
}

Array OnCube(const Array& x, const Array& y, const Sizes& sizes) {
  ScriptWriter& writer = *x.writer;
  const bool loses_precision = x.dtype == DType::kF32 && !writer.chip().has_f32_matmul;
  if (loses_precision && !writer.target().options.f32_matmul_in_f16) {
    writer.Refuse(
        "it multiplies matrices only in f16; cast to that, or allow it with the option "
        "f32_matmul_in_f16 (--f32-matmul-in-f16)");
  }
  Array product = writer.Temporary(x.dtype, sizes);
  writer.Add({Op::kMatmul, {x, y}, {product}, loses_precision});
  return product;
}

// Multiplies element by element and sums. All the partial products are in memory at once, so only
// part of the inner dimension is taken at a time.
Array BySums(const Array& x, const Array& y, const Sizes& sizes) {
  constexpr int64_t kMaxProducts = 1 << 22, kMaxStretches = 4096;
  const int64_t depth = x.sizes[2], count = CountOf(sizes);
  const int64_t stretch = std::max(kMaxProducts / count, DivideUp(depth, kMaxStretches));
  if (CappedProduct(count, stretch) == kMaxBytes) {
    x.writer->RefuseAsTooLarge();
    return x.Like(0).BroadcastTo(sizes);
  }
  const DType wide = IsFloat(x.dtype) ? DType::kF64 : DType::kI64;
  Array total = x.writer->Number(0, wide);
  for (int64_t at = 0; at < depth; at += stretch) {
    const int64_t length = std::min(stretch, depth - at);
    const Array products = x.Slice(2, at, length).Arranged({0, 1, 2, -1}) *
                           y.Slice(1, at, length).Arranged({0, -1, 1, 2});
    total = total + SumAlong(Around(products, 2), wide);
  }
  return Reshape(total, sizes);
}

}  // namespace

Array MultiplyMatrices(const Array& given_x, const Array& given_y) {
  if (given_x.count() == 0) return given_x.Like(0);
  const int64_t batch = CountOf(absl::MakeConstSpan(given_x.sizes).first(given_x.rank() - 2));
  const Array x = Batched(given_x), y = Batched(given_y);
  const Sizes sizes = {std::max(x.sizes[0], y.sizes[0]), x.sizes[1], y.sizes[2]};
  Array product;
  if (IsInteger(x.dtype)) {
    product = BySums(Bits(x), Bits(y), sizes).Reinterpreted(x.dtype);
  } else if (x.dtype == DType::kF64) {
    product = BySums(x, y, sizes);
  } else if (y.sizes[0] == 1) {
    const int64_t rows = sizes[0] * sizes[1];
    product =
        *OnCube(Reshape(x, {rows, x.sizes[2]}), y.Arranged({1, 2}), {rows, sizes[2]}).ViewAs(sizes);
  } else {
    product = OnCube(x, y, sizes);
  }
  return product.BroadcastTo({batch, sizes[1], sizes[2]});
}

}  // namespace stillgraph::internal::ascend
