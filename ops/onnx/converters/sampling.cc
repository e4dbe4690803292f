// ONNX's ops that read images at real positions which are themselves data.
#include <cmath>

#include "stillgraph/ops/onnx/converters/windows.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// One of the elements along an axis that go into each sample.
struct Tap {
  Value position;  // A whole number, held as a float. It may be outside the axis.
  Value weight;
};
using Taps = std::vector<Tap>;

Taps LinearTaps(const Value& position) {
  const Value below = Floor(position), part = position - below;
  return {{below, 1 - part}, {below + 1, part}};
}

Taps CubicTaps(const Value& position) {
  constexpr double kSlope = -0.75;
  const Value below = Floor(position), part = position - below;
  const auto near = [&](const Value& d) { return ((kSlope + 2) * d - (kSlope + 3)) * d * d + 1; };
  const auto far = [&](const Value& d) { return kSlope * (d - 1) * Square(d - 2); };
  return {{below - 1, far(part + 1)},
          {below, near(part)},
          {below + 1, near(1 - part)},
          {below + 2, far(2 - part)}};
}

// Those outside an axis of `size` get no weight.
Taps ZeroOutside(Taps taps, const Value& size) {
  for (Tap& tap : taps)
    tap.weight = Where((tap.position >= 0) & (tap.position < size), tap.weight, 0);
  return taps;
}

Value ChannelsLast(const Value& images) { return MoveAxis(images, 1, Rank(images) - 1); }

// Samples `images`, which is [planes, ..., channels], at every combination of one tap from each
// axis. A position outside its axis reads the edge. The planes and the taps broadcast to `shape`,
// before which the taps may have a further axis of their own. The result is that shape and the
// channels: the sum of the weighted pixels, or the `largest` of them.
Value Sampled(Builder& builder, const Value& images, const Value& planes,
              absl::Span<const Taps> axes, const Shape& shape, bool largest = false) {
  constexpr size_t kMaxTerms = 256;
  const Dim count = Count(shape);
  // Each term is one long row, which keeps the arithmetic on positions in whole vectors.
  Value positions = Reshape(BroadcastTo(planes, shape), {1, count});
  Value weights;
  size_t terms = 1;
  for (int axis = 1; const Taps& taps : axes) {
    terms *= taps.size();
    if (terms > kMaxTerms) Refuse("a sample of more than ", kMaxTerms, " elements");
    const Value size = Number(builder, SizeOf(images, axis++));
    const Shape own = ShapePart(taps[0].position, 0, Rank(taps[0].position) - std::ssize(shape));
    const Dim rows = Count(own) * taps.size(), all = SizeOf(positions, 0) * rows;
    std::vector<Value> at, by;
    for (const Tap& tap : taps) {
      at.push_back(BroadcastTo(Clip(Cast(tap.position, kI64), 0, size - 1), Joined({own, shape})));
      by.push_back(BroadcastTo(tap.weight, Joined({own, shape})));
    }
    positions =
        Reshape(ExpandDims(positions * size, 1) + Reshape(Stack(at), {rows, count}), {all, count});
    const Value factors = Reshape(Stack(by), {rows, count});
    weights = axis == 2 ? factors : Reshape(ExpandDims(weights, 1) * factors, {all, count});
  }
  const int last = Rank(images) - 1;
  const Value pixels = Reshaped(images, {Count(ShapePart(images, 0, last)), SizeOf(images, last)});
  const Value samples =
      largest
          ? Max(WeightedGather(pixels, Trailing(positions, 1), Trailing(weights, 1)), {.axes = {0}})
          : WeightedGather(pixels, Transpose(positions), Transpose(weights));
  return Reshape(samples, Joined({shape, {SizeOf(images, last)}}));
}

// Whole positions, folded back into an axis of `size` at the centres of its ends, or at their
// edges.
Value Reflected(const Value& position, const Value& size, bool at_centres) {
  const Value period = at_centres ? Maximum(2 * size - 2, 1) : 2 * size, phase = position % period;
  return Where(phase < size, phase, period - phase - (at_centres ? 0 : 1));
}

Results ConvertGridSample(const NodeContext& n) {
  const Value x = n.Channels(0, 1), images = ChannelsLast(IsFloat(x.dtype()) ? x : Cast(x, kF64));
  const std::vector<Value> grid = Columns(CastTo(n.Input(1, Rank(x)), images.dtype()));
  if (grid.size() + 2 != Rank(x))
    Fail("the grid must have a coordinate for each axis of the images");
  const std::string_view mode =
      n.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view outside = n.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool corners = n.Flag("align_corners");
  std::vector<Taps> axes;
  for (int axis = 2; axis < Rank(x); ++axis) {
    // The grid lists the last axis first.
    const Value size = Number(n.builder, SizeOf(x, axis), images.dtype()),
                unit = grid.end()[1 - axis] + 1;
    const Value position = corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
    Taps taps = mode == "nearest" ? Taps{{Round(position), Filled(n.builder, 1, images.dtype())}}
                : mode.ends_with("cubic") ? CubicTaps(position)
                                          : LinearTaps(position);
    if (outside == "zeros") taps = ZeroOutside(taps, size);
    for (Tap& tap : taps) {
      if (outside == "reflection") tap.position = Reflected(tap.position, size, corners);
    }
    axes.push_back(std::move(taps));
  }
  const Value planes = Trailing(Iota(n.builder, SizeOf(x, 0)), Rank(x) - 2);
  const Value samples =
      Sampled(n.builder, images, planes, axes, Joined({{SizeOf(x, 0)}, ShapeFrom(grid[0], 1)}));
  return CastTo(MoveAxis(samples, Rank(x) - 1, 1), x.dtype());
}

Results ConvertAffineGrid(const NodeContext& n) {
  const Value matrices = n.Input(0, 3);
  const Shape shape = SizesIn(n.builder, n.Input(1, 1));
  if (shape.size() < 3) Fail("the size must be that of [batch, channels, ...]");
  const Shape places(shape.begin() + 2, shape.end());
  std::vector<Value> coordinates = {Filled(n.builder, 1, kF64, places)};
  for (int later = static_cast<int>(places.size()); const Dim& size : places) {
    const Value steps = Iota(n.builder, size, kF64), length = Number(n.builder, size, kF64);
    // With align_corners, an axis of one element lies at 0, as in PyTorch and ONNX Runtime.
    const Value unit =
        (2 * steps + 1 - length) / (n.Flag("align_corners") ? Maximum(length - 1, 1) : length);
    coordinates.insert(coordinates.begin(), BroadcastTo(Trailing(unit, --later), places));
  }
  const Value points =
      Reshape(Stack(coordinates, {.axis = -1}), {Count(places), coordinates.size()});
  const Value grid = MatMul(CastTo(points, matrices.dtype()), MoveAxis(matrices, 1, 2));
  return Reshape(grid, Joined({{SizeOf(matrices, 0)}, places, {places.size()}}));
}

// The positions on each axis are [samples of a bin, regions, rows, columns].
Results ConvertRoiAlign(const NodeContext& n) {
  const Value images = ChannelsLast(n.Input(0, 4));
  const bool centred =
      n.opset >= 16 && n.Choice("coordinate_transformation_mode",
                                {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const bool averages = n.Choice("mode", {"avg", "max"}) == "avg";
  const int64_t ratio = n.Int("sampling_ratio", 0);
  const Value corners =
      Trailing(n.Input(1, 2) * n.Real("spatial_scale", 1) - (centred ? 0.5 : 0.0), 2);
  std::vector<Taps> axes;
  Shape shape = {SizeOf(corners, 0)};
  for (const int axis : {0, 1}) {
    const int64_t bins = n.Int(axis == 0 ? "output_height" : "output_width", 1);
    const Value start = At(corners, 1, 1 - axis), length = At(corners, 1, 3 - axis) - start;
    const Value bin = (centred ? length : Maximum(length, 1)) / bins;
    const Value count = ratio > 0 ? Filled(n.builder, ratio, bin.dtype()) : Ceil(bin);
    const Dim most = ratio > 0 ? ratio : SizesIn(n.builder, Maximum(Cast(Max(count), kI64), 1))[0];
    // A sample that a region does not have is its first again, which changes no maximum.
    const Value within = Trailing(Iota(n.builder, most, bin.dtype()), 3), exists = within < count;
    const Value position = start + Trailing(Iota(n.builder, bins, bin.dtype()), 1 - axis) * bin +
                           (Where(exists, within, 0) + 0.5) * bin / count;
    const Value size = Number(n.builder, SizeOf(images, 1 + axis), bin.dtype());
    const Value counts = (averages ? exists : count > 0) & (position >= -1) & (position <= size);
    Taps& taps = axes.emplace_back(LinearTaps(Clip(position, 0, size - 1)));
    for (Tap& tap : taps) tap.weight = Where(counts, averages ? tap.weight / count : tap.weight, 0);
    shape.emplace_back(bins);
  }
  const Value planes = Trailing(Gather(Iota(n.builder, SizeOf(images, 0)), n.Input(2, 1)), 2);
  // ONNX's maximum is of the four weighted corners, and not of their sum.
  return MoveAxis(Sampled(n.builder, images, planes, axes, shape, /*largest=*/!averages), 3, 1);
}

Results ConvertMaxRoiPool(const NodeContext& n) {
  const Value regions = n.Input(1, 2);
  const Ints bins = n.IntList("pooled_shape");
  if (bins.size() != 2) Malformed("pooled_shape must be two numbers");
  const Value scaled = regions * n.Real("spatial_scale", 1);
  const Value corners = Trailing(Trunc(scaled + CopySign(0.5, scaled)), 4);
  Value x = Gather(n.Input(0, 4), Cast(At(regions, 1, 0), kI64));
  for (const int axis : {1, 0}) {
    const Value start = At(corners, 1, 2 - axis);
    const Value bin = Maximum(At(corners, 1, 4 - axis) - start + 1, 1) / bins[axis];
    const Value steps = Trailing(Iota(n.builder, bins[axis], bin.dtype()), 1);
    const Value place = Iota(n.builder, SizeOf(x, 3), bin.dtype()) - start;
    const Value inside = (place >= Floor(steps * bin)) & (place < Ceil((steps + 1) * bin));
    const Value largest = Max(Where(inside, ExpandDims(x, 3), -INFINITY), {.axes = {4}});
    x = MoveAxis(Where(Any(inside, {.axes = {4}}), largest, 0), 3, 2);
  }
  return x;
}

// The samples are [batch, offset groups, taps, ..., channels of a group].
Results ConvertDeformConv(const NodeContext& n) {
  const Value x = n.Channels(0, 1), weights = n.Input(1, Rank(x)), given = n.Input(2, Rank(x));
  const ConvOptions options = ConvOptionsOf(n, x, weights);
  const Shape kernel = ShapeFrom(weights, 2), places = ShapeFrom(given, 2);
  const int rank = Rank(x) - 2;
  const Dim batch = SizeOf(x, 0), groups = n.Int("offset_group", 1), taps = Count(kernel);
  const Value offsets = Reshape(given, Joined({{batch, groups, taps, rank}, places}));
  const Value images =
      ChannelsLast(Reshape(x, Joined({{batch * groups, SizeOf(x, 1) / groups}, ShapeFrom(x, 2)})));
  std::vector<Taps> axes;
  for (int i = 0; i < rank; ++i) {
    const auto along = [&](const Shape& shape, int64_t step) {
      return Trailing(Iota(n.builder, shape[i], x.dtype()) * step, rank - 1 - i);
    };
    const Value in_kernel =
        Trailing(Flat(BroadcastTo(along(kernel, options.dilation[i]), kernel)), rank);
    const Value position = along(places, options.stride[i]) -
                           Number(n.builder, options.before[i], x.dtype()) + in_kernel +
                           At(offsets, 3, i);
    axes.push_back(
        ZeroOutside(LinearTaps(position), Number(n.builder, SizeOf(x, 2 + i), x.dtype())));
  }
  const Value planes =
      Trailing(Reshape(Iota(n.builder, batch * groups), {batch, groups}), 1 + rank);
  Value samples = Sampled(n.builder, images, planes, axes, Joined({{batch, groups, taps}, places}));
  if (n.Has(4))
    samples = samples * Reshape(n.Input(4), Joined({{batch, groups, taps}, places, {1}}));
  const Value columns = Reshape(MoveAxis(samples, Rank(samples) - 1, 2),
                                Joined({{batch, SizeOf(x, 1) * taps}, places}));
  const Value filters =
      Trailing(Reshape(weights, {SizeOf(weights, 0), SizeOf(weights, 1) * taps}), rank);
  return Conv(columns, filters, n.Optional(3), {.groups = options.groups});
}

constexpr Converter kConverters[] = {
    {"AffineGrid", 20, 2, "align_corners", InF32<ConvertAffineGrid>},
    {"DeformConv", 19, 5, "dilations group kernel_shape offset_group pads strides",
     InF32<ConvertDeformConv>},
    {"GridSample", 16, 2, "align_corners mode padding_mode", InF32<ConvertGridSample>},
    {"MaxRoiPool", 1, 2, "pooled_shape spatial_scale", InF32<ConvertMaxRoiPool>},
    {"RoiAlign", 10, 3, "mode output_height output_width sampling_ratio spatial_scale",
     InF32<ConvertRoiAlign>},
    {"RoiAlign", 16, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     InF32<ConvertRoiAlign>},
};

}  // namespace

Converters SamplingConverters() { return kConverters; }

}  // namespace stillgraph::importer
