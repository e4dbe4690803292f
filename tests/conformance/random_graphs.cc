#include "stillgraph/tests/conformance/random_graphs.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace stillgraph::test {

using enum DType;

RandomGraph::RandomGraph(int seed, const Options& options)
    : random_(seed), options_(options), mostly_f32_(seed % 3 == 0), sizes_(3) {
  constexpr int64_t kSizes[] = {0, 1, 2, 3, 3, 4, 5, 17, 64, 70, 301, 2500};
  for (int64_t& size : sizes_) size = kSizes[Below(std::size(kSizes))];
  while (std::max<int64_t>(sizes_[0], 1) * std::max<int64_t>(sizes_[1], 1) *
             std::max<int64_t>(sizes_[2], 1) >
         options.most_elements) {
    int64_t& size = sizes_[Below(3)];
    size -= size / 2;
  }
  const Shape symbols = {"a", "b", "c"};
  const bool symbolic = Below(2) == 0 || options.always_symbolic;
  for (int i = 0; i < 4; ++i) {
    Feed& feed = feeds_.emplace_back(Feed{AnyDType()});
    Shape shape;
    for (int axis = i == 0 ? 0 : Below(4); axis < 3; ++axis) {
      const bool broadcast = i > 0 && Below(3) == 0;
      feed.axes.push_back(broadcast ? -1 : axis);
      shape.push_back(broadcast ? 1 : symbolic ? symbols[axis] : sizes_[axis]);
    }
    values_.push_back(builder_.Placeholder(absl::StrCat("x", i), feed.dtype, shape));
  }
  std::ranges::reverse(values_);  // So that the first op is likely to take the largest.
  for (int i = 0; i < 14; ++i) values_.push_back(AnyOp());
  builder_.Fetch("last", values_.back());
  for (int i = 0, more = Below(5); i < more; ++i) builder_.Fetch(absl::StrCat("y", i), AnyValue());
  if (Below(8) == 0) {
    const Value flat = Reshape(AnyValue(), {-1});
    builder_.Fetch("chosen", Gather(flat, Squeeze(NonZero(flat > 1), 0)));
  }
}

std::vector<Tensor> RandomGraph::Feeds(const Sizes& sizes) {
  std::vector<Tensor> tensors;
  for (const Feed& feed : feeds_) {
    Sizes own;
    for (const int axis : feed.axes) own.push_back(axis < 0 ? 1 : sizes[axis]);
    const Tensor dense = (options_.inexact ? SmallNumbers : RandomTensor)(feed.dtype, own, random_);
    tensors.push_back(Below(2) == 0 ? dense : Scrambled(dense, random_));
  }
  return tensors;
}

DType RandomGraph::AnyDType() {
  constexpr DType kDTypes[] = {kU8, kI16, kI32, kI64, kF16, kF32};
  return mostly_f32_ ? kF32 : kDTypes[Below(std::size(kDTypes))];
}

std::vector<int64_t> RandomGraph::AnyAxes(const Value& x) {
  std::vector<int64_t> axes;
  for (size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (Below(2) == 0) axes.push_back(axis);
  }
  return axes;
}

Value RandomGraph::AnyOp() {
  const Value x = AnyValue();
  const Value y = Cast(AnyValue(), x.dtype());
  const size_t kind = Below(mostly_f32_ ? 12 : 5);
  if (kind == 0) return Reduction(x, y);
  if (kind == 1 && !x.shape().empty()) return AlongAxis(x, y, Below(x.shape().size()));
  if (kind == 2 && options_.inexact) return Inexact(Cast(x, kF32) / 37);
  return Elementwise(x, y);
}

Value RandomGraph::Elementwise(const Value& x, const Value& y) {
  const Value other = AnyValue();
  constexpr double kBounds[] = {0.0, -0.0, 2.5, NAN};
  const double bound = kBounds[Below(std::size(kBounds))];
  const Value real = Cast(x, kF32);
  // clang-format off
  switch (Below(20)) {
    case 0:  return x + y;
    case 1:  return x * y;
    case 2:  return x - y * 3;
    case 3:  return 7 - x;
    case 4:  return Where(other > 1, x, y);
    case 5:  return Where(x <= y, 2, x);
    case 6:  return Where(x != y, y, Abs(x));
    case 7:  return Where(IsFinite(x), x, 0);
    case 8:  return Where(IsNan(x) | IsInf(y), y, x);
    case 9:  return Cast(x, AnyDType());
    case 10: return Divide(x, Where(y == 0, 2, y), {.mode = DivideMode::kFloor});
    case 11: return 3 / real + Sqrt(real);
    case 12: return Maximum(x, y) - Minimum(y, x);
    case 13: return Minimum(-real, bound);
    case 14: return Maximum(bound, -real);
    case 15: return Clip(Square(x), 1, 100);
    case 16: return Cast(Bucketize(real, T("f32 [-3, 0, 2, 100]")), x.dtype());
    case 17: return Gather(T("f32 [0.5, -0.0, inf, 7, -2]"), Cast(x, kI32) % 10 - 5) * real;
    case 18: return Reshape(Reshape(x, {-1}) + 1, x.shape());
    default: return Transpose(Transpose(x) * 2) + y;
  }
  // clang-format on
}

Value RandomGraph::Reduction(const Value& x, const Value& y) {
  const ReduceOptions reduce{.axes = AnyAxes(x), .keepdims = true};
  // clang-format off
  switch (Below(6)) {
    case 0:  return Sum(Cast(x, kI16), reduce);
    case 1:  return x - Max(x, reduce);
    case 2:  return Min(x, reduce) + Max(y);
    case 3:  return Prod(Cast(x, kI16) | 1, reduce) + Sum(Cast(x, kI16));
    case 4:  return Where(Any(x > 1, reduce), x, y);
    default: return Std(Cast(x, kU8), {.axes = reduce.axes, .keepdims = true});
  }
  // clang-format on
}

Value RandomGraph::AlongAxis(const Value& x, const Value& y, int64_t axis) {
  const Dim size = x.shape()[axis];
  const Value positions = Arange(builder_, {.stop = size});
  const Value whole = Cast(x, kI32);
  switch (Below(9)) {
    case 0:
      return Sort(x, {.axis = axis, .descending = Below(2) == 0}) + y;
    case 1:
      return CumulativeSum(Cast(x, kI16), {.axis = axis});
    case 2: {
      const std::vector<Value> parts = SplitAt(x, {2}, {.axis = axis});
      return Reshape(Concat({parts[1] * 2, Flip(parts[0], {axis})}, {.axis = axis}), x.shape());
    }
    case 3:
      return Gather(x, -1 - Divide(positions, 2, {.mode = DivideMode::kFloor}), {.axis = axis}) - y;
    case 4:
      return Scatter(x, Divide(positions, 3, {.mode = DivideMode::kFloor}), x * 2,
                     {.axis = axis, .mode = static_cast<ScatterMode>(Below(4))});
    case 5: {
      // A padded axis is never empty, so it has an extreme.
      Shape widths(x.shape().size(), 0);
      widths[axis] = 1;
      const Value padded = Pad(x, {.before = Shape(widths.size(), 0), .after = widths});
      return ArgMax(padded, {.axis = axis, .keepdims = true}) + ArgMin(Reshape(Max(x), {1}));
    }
    case 6: {
      const Value product = MatMul(ExpandDims(whole, -1), T("i32 [[3, -1, 2]]"));
      return Squeeze(MatMul(Maximum(product, 0), T("i32 [[1], [5], [-7]]")), -1);
    }
    case 7: {
      const Value rows = Gather(T("i32 [[1, 2], [3, 4], [5, 6]]"), whole % 3);
      return MatMul(rows, T("i32 [2, -3]")) + whole;
    }
    default:
      return Sum(TopK(whole, 2, {.axis = axis, .at_most = true}).values,
                 {.axes = {axis}, .keepdims = true});
  }
}

Value RandomGraph::Inexact(const Value& x) {
  const std::vector<int64_t> axes = AnyAxes(x);
  const size_t rank = x.shape().size();
  // clang-format off
  switch (Below(rank == 0 ? 4 : 7)) {
    case 0:  return Tanh(x) * Log1p(Abs(x)) + Gelu(x);
    case 1:  return Sum(Sin(x), {.axes = axes, .keepdims = true}) + Mean(x);
    case 2:  return Std(x, {.axes = axes, .keepdims = true}) + Max(x);
    case 3:  return Prod(Sigmoid(x) + 0.3, {.axes = axes, .keepdims = true});
    case 4:  return Softmax(x, {.axis = static_cast<int64_t>(Below(rank))});
    case 5:  return LayerNorm(x);
    default: return MatMul(Tanh(MatMul(ExpandDims(x, -1), T("f32 [[0.3, -0.7]]"))), T("f32 [1.1, 0.9]"));
  }
  // clang-format on
}

}  // namespace stillgraph::test
