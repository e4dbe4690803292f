// ONNX's ops with sliding windows.

#include "stillgraph/ops/onnx/converters/windows.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/converters/qdq.h"
#include "stillgraph/ops/pooling.h"

namespace stillgraph::importer {
namespace {

// With `count` entries, which are all `usual` if it is absent.
Ints ListOr(const NodeContext& n, std::string_view name, size_t count, int64_t usual) {
  Ints list = n.IntList(name);
  if (list.empty()) list.assign(count, usual);
  if (list.size() != count) Fail(name, " must be ", count, " numbers, not ", list.size());
  return list;
}

std::string_view AutoPadOf(const NodeContext& n) {
  return n.Text("auto_pad", "").empty()
             ? "NOTSET"
             : n.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

struct Sliding {
  Dim Extent(int i) const { return (size[i] - 1) * options.dilation[i] + 1; }
  // Divides the total padding of an axis between its two ends. The odd element goes after, or else
  // before.
  void Share(int i, const Dim& total, bool odd_after) {
    options.before[i] = odd_after ? total / 2 : total - total / 2;
    options.after[i] = total - options.before[i];
  }
  int rank() const { return static_cast<int>(size.size()); }

  Shape size;
  ConvOptions options;
};

// As the attributes give it, but for auto_pad.
Sliding ExplicitSliding(const NodeContext& n, const Shape& size) {
  const size_t rank = size.size();
  const Ints pads = ListOr(n, "pads", 2 * rank, 0);
  Sliding sliding{size,
                  {ListOr(n, "strides", rank, 1), ListOr(n, "dilations", rank, 1),
                   Shape(pads.begin(), pads.begin() + rank), Shape(pads.begin() + rank, pads.end()),
                   n.Int("group", 1)}};
  if (AutoPadOf(n) != "NOTSET") sliding.options.before = sliding.options.after = Shape(rank);
  for (const int64_t stride : sliding.options.stride) {
    if (stride < 1) Malformed("a stride must be at least 1");
  }
  return sliding;
}

Sliding SlidingOver(const NodeContext& n, const Value& x, const Shape& size) {
  if (size.size() + 2 != Rank(x))
    Fail("a window of rank ", size.size(), " does not suit ", x.type());
  Sliding sliding = ExplicitSliding(n, size);
  for (int i = 0; i < sliding.rank() && AutoPadOf(n).starts_with("SAME"); ++i) {
    const Dim length = SizeOf(x, 2 + i), stride = sliding.options.stride[i];
    const Dim lack = (length - 1) / stride * stride + sliding.Extent(i) - length;
    sliding.Share(i, internal::MaxOf(lack, 0), AutoPadOf(n) == "SAME_UPPER");
  }
  return sliding;
}

Shape KernelShape(const NodeContext& n) {
  const Ints sizes = n.IntList("kernel_shape");
  return {sizes.begin(), sizes.end()};
}

Shape KernelOf(const NodeContext& n, const Value& weights) {
  Shape size = ShapeFrom(weights, 2);
  const Shape stated = KernelShape(n);
  for (size_t i = 0; i < stated.size(); ++i) {
    if (stated.size() == size.size() && (!size[i].size() || size[i] == stated[i])) continue;
    Fail("kernel_shape does not agree with the weights, which are ", weights.type());
  }
  return size;
}

Results ConvertConv(const NodeContext& n) {
  return ConvOf(n, ConvOptionsOf(n, n.Input(0), n.Input(1)));
}

Results ConvertConvTranspose(const NodeContext& n) {
  const Value x = n.Channels(0, 1), weights = n.Input(1, Rank(x));
  Sliding sliding = ExplicitSliding(n, KernelOf(n, weights));
  const Ints extra = ListOr(n, "output_padding", sliding.rank(), 0),
             wanted = n.IntList("output_shape");
  if (!wanted.empty() && wanted.size() != sliding.rank() && wanted.size() != Rank(x)) {
    Fail("output_shape must have a size for each axis that slides");
  }
  for (int i = 0; i < sliding.rank(); ++i) {
    const Dim length = SizeOf(x, 2 + i), stride = sliding.options.stride[i];
    if (!wanted.empty() || AutoPadOf(n).starts_with("SAME")) {
      const Dim result = wanted.empty() ? length * stride : wanted.end()[i - sliding.rank()];
      const Dim excess = (length - 1) * stride + extra[i] + sliding.Extent(i) - result;
      // An excess is cut from both ends, but a lack is added at the end, as output_padding is.
      const Dim lack = 0 - internal::MinOf(excess, 0);
      sliding.Share(i, excess + lack, AutoPadOf(n) == "SAME_UPPER");
      sliding.options.after[i] = sliding.options.after[i] - lack;
    }
    sliding.options.after[i] = sliding.options.after[i] - extra[i];
  }
  return ConvTranspose(x, weights, n.Optional(2), sliding.options);
}

PoolOptions PoolOptionsOf(const NodeContext& n) {
  const ConvOptions options = SlidingOver(n, n.Channels(0, 1), KernelShape(n)).options;
  return {options.stride,
          options.dilation,
          options.before,
          options.after,
          n.Flag("ceil_mode") && AutoPadOf(n) == "NOTSET",
          n.Flag("count_include_pad")};
}

Results ConvertAveragePool(const NodeContext& n) {
  PoolOptions options = PoolOptionsOf(n);
  const Ints size = n.IntList("kernel_shape");
  const Value means = AveragePool(n.Input(0), size, options);
  const bool is_dilated = std::ranges::any_of(options.dilation, [](int64_t d) { return d > 1; });
  if (!options.ceil || !options.count_margins || !is_dilated) return means;
  // The specification does not say whether a last window counts what lies beyond the padding. In
  // PyTorch it does not. But PyTorch has no dilation here, and there ONNX's own tests count it.
  options.ceil = false;
  for (size_t i = 0; i < size.size(); ++i)
    options.after[i] = options.after[i] + options.stride[i] - 1;
  Value result = AveragePool(n.Input(0), size, options);
  for (int axis = 2; axis < Rank(result); ++axis)
    result = Part(result, axis, 0, SizeOf(means, axis));
  return result;
}

// The windows over the last axes of `x`, `counts` of them on each. They lie along as many new last
// axes.
Value WindowsOf(Value x, const Sliding& sliding, const Shape& counts, const Operand& margin) {
  const int first = Rank(x) - sliding.rank();
  const ConvOptions& options = sliding.options;
  for (int i = 0; i < sliding.rank(); ++i) {
    // The padding is enough for a last window that overhangs, and for one window even where none is
    // wanted.
    x = PadAxis(x, first + i, options.before[i], options.after[i] + options.stride[i] * 2 - 1,
                margin);
  }
  for (int i = 0; i < sliding.rank(); ++i) {
    x = Slice(Windows(x, sliding.size[i], {first + i, options.stride[i], options.dilation[i]}),
              {.axis = first + i, .begin = 0, .end = counts[i], .inside = true});
  }
  return x;
}

Results ConvertMaxPool(const NodeContext& n) {
  const Value x = n.Channels(0, 1),
              largest = MaxPool(x, n.IntList("kernel_shape"), PoolOptionsOf(n));
  if (!n.Wants(1)) return largest;
  // A place counts within its own plane, in row-major order. The padding's is past the last.
  const Shape plane = ShapeFrom(x, 2), counts = ShapeFrom(largest, 2);
  const Value area = Number(n.builder, Count(plane)), order = Iota(n.builder, Count(plane));
  const Sliding sliding = SlidingOver(n, x, KernelShape(n));
  const Value values = WindowsOf(x, sliding, counts, std::nullopt);
  const Value wins = (values == Trailing(largest, sliding.rank())) | IsNan(values);
  const Value first =
      Min(Where(wins, WindowsOf(Reshape(order, plane), sliding, counts, area), area),
          {.axes = AxisRange(Rank(x), Rank(values))});
  Value place = first;
  if (n.Flag("storage_order")) {
    const Value by_columns = Transpose(Reshape(order, Shape(plane.rbegin(), plane.rend())));
    place = Gather(PadAxis(Flat(by_columns), 0, 0, 1), first);
  }
  const Shape planes = ShapePart(x, 0, 2);
  const Value starts = Reshape(Iota(n.builder, Count(planes)) * area, planes);
  return {largest, Where(first < area, Trailing(starts, sliding.rank()) + place, -1)};
}

Value PooledNorm(const NodeContext& n, const Value& x, const ReduceOptions& options) {
  const int64_t p = n.Int("p", 2);
  if (p < 1) Malformed("p must be at least 1");
  return CastTo(Norm(x, p, options), x.dtype());
}

Results ConvertLpPool(const NodeContext& n) {
  const Value x = n.Channels(0, 1);
  const Shape counts = ShapeFrom(MaxPool(x, n.IntList("kernel_shape"), PoolOptionsOf(n)), 2);
  return PooledNorm(n, WindowsOf(x, SlidingOver(n, x, KernelShape(n)), counts, std::nullopt),
                    {.axes = AxisRange(Rank(x), 2 * Rank(x) - 2)});
}

ReduceOptions Globally(const NodeContext& n) { return {AxisRange(2, Rank(n.Channels(0))), true}; }

Results ConvertMaxUnpool(const NodeContext& n) {
  const Value x = n.Channels(0, 1);
  const Sliding sliding = SlidingOver(n, x, KernelShape(n));
  const ConvOptions& options = sliding.options;
  Shape shape = x.shape();
  for (int i = 0; i < sliding.rank(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * options.stride[i] + sliding.size[i] - options.before[i] -
                   options.after[i];
  }
  if (n.Has(2)) shape = SizesIn(n.builder, Reshaped(n.Input(2, 1), {Rank(x)}));
  const Value places = RequireNotNegative(n.Input(1), "an index");
  return Reshape(Scatter(Filled(n.builder, 0, x.dtype(), {Count(shape)}), places, x), shape);
}

Results ConvertCol2Im(const NodeContext& n) {
  const Value columns = n.Input(0, 3);
  const Shape image = SizesIn(n.builder, n.Input(1, 1));
  const Sliding sliding = ExplicitSliding(n, SizesIn(n.builder, n.Input(2, 1)));
  if (image.size() != sliding.rank()) Fail("the image and the block must have one rank");
  const ConvOptions& options = sliding.options;
  Shape counts;
  for (int i = 0; i < sliding.rank(); ++i) {
    counts.push_back((options.before[i] + image[i] + options.after[i] - sliding.Extent(i)) /
                         options.stride[i] +
                     1);
  }
  // What falls in the padding is added to one further element, which is then dropped.
  const Dim area = Count(image), block = Count(sliding.size);
  const Value windows = WindowsOf(Reshape(Iota(n.builder, area), image), sliding, counts, -1);
  const Value places = Transpose(Reshape(windows, {Count(counts), block}));
  const Shape planes = {SizeOf(columns, 0), SizeOf(columns, 1) / block};
  const Value sums =
      Scatter(Filled(n.builder, 0, columns.dtype(), Joined({planes, {area + 1}})), places,
              Reshape(columns, Joined({planes, {block, Count(counts)}})), {2, ScatterMode::kAdd});
  return Reshape(Part(sums, 2, 0, area), Joined({planes, image}));
}

Results ConvertCausalConv(const NodeContext& n) {
  const Value x = n.Input(0, 3), weights = n.Input(1, 3);
  const int64_t dilation = n.Int("dilation", 1);
  if (dilation < 1) Malformed("dilation must be at least 1");
  const Dim taps = SizeOf(weights, 2), kept = (taps - 1) * dilation;
  Value whole = PadAxis(x, 2, kept, 0);
  if (n.Has(3)) {
    const Value past = RequireEqual(n.builder, SizeOf(n.Input(3, 3), 2), kept, n.Input(3),
                                    "past_state must be as long as the kernel reaches back");
    whole = Concat({Reshaped(past, Joined({ShapePart(past, 0, 2), {kept}})), x}, {.axis = 2});
  }
  // One further element leaves room for a window even if x is empty.
  const Value windows =
      Windows(PadAxis(whole, 2, 0, 1), taps, {.dilation = taps == 1 ? 1 : dilation});
  Value y = Sum(Part(windows, 2, 0, SizeOf(x, 2)) * weights, {.axes = {-1}});
  if (n.Has(2)) y = y + Trailing(n.Input(2, 1), 1);
  if (n.Choice("activation", {"none", "silu", "swish"}) != "none") y = y * Sigmoid(y);
  return {y, Part(whole, 2, SizeOf(whole, 2) - kept, kept)};
}

constexpr Converter kConverters[] = {
    {"AveragePool", 7, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     ConvertAveragePool},
    {"CausalConvWithState", 27, 4, "activation", InF32<ConvertCausalConv>},
    {"CausalConvWithState", 29, 4, "activation dilation", InF32<ConvertCausalConv>},
    {"Col2Im", 18, 3, "dilations pads strides", ConvertCol2Im},
    {"Conv", 1, 3, kConvAttributes, ConvertConv},
    {"ConvTranspose", 1, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     ConvertConvTranspose},
    {"GlobalAveragePool", 1, 1, "",
     [](const NodeContext& n) -> Results { return Mean(n.Input(0), Globally(n)); }},
    {"GlobalLpPool", 2, 1, "p",
     [](const NodeContext& n) -> Results { return PooledNorm(n, n.Input(0), Globally(n)); }},
    {"GlobalMaxPool", 1, 1, "",
     [](const NodeContext& n) -> Results { return Max(n.Input(0), Globally(n)); }},
    {"LpPool", 2, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", ConvertLpPool},
    {"MaxPool", 1, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     ConvertMaxPool},
    {"MaxUnpool", 9, 3, "kernel_shape pads strides", ConvertMaxUnpool},
};

}  // namespace

ConvOptions ConvOptionsOf(const NodeContext& n, const Value& x, const Value& weights) {
  return SlidingOver(n, x, KernelOf(n, weights)).options;
}

Converters WindowConverters() { return kConverters; }

}  // namespace stillgraph::importer
