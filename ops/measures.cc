#include "stillgraph/ops/measures.h"

#include <cmath>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// How many values an integer pixel can have.
int64_t LevelsOf(DType dtype) { return int64_t{1} << 8 * ByteSize(dtype); }

// Gives [N,C,bins].
Expr CountPixels(Expr ids, int64_t bins) {
  const Shape shape = AsBatch(ids).shape();
  return CountIds(ids.Reshape({shape[0], shape[1] * shape[2], shape[3]}), bins);
}

struct Bins {
  // The bin of each value as i32, or `count` if it has none.
  Expr Of(Expr values) const {
    const Expr x = values.Cast(kF64);
    const double scale = static_cast<double>(count) / (high - low);
    const Expr place = x * x.Like(scale) - x.Like(low * scale);
    const Expr within = (x.Like(low) <= x) & (x < x.Like(high));
    return Select(within, Map(MapFn::kMinimum, {place, x.Like(count - 1)}), x.Like(count))
        .Cast(kI32);
  }

  int64_t count;
  double low, high;
};

absl::StatusOr<Bins> BinsOf(Lowering& op, DType dtype) {
  constexpr int64_t kMaxBins = 1 << 24;
  Bins bins{op.attr<int64_t>("bins").value_or(HistogramOptions().bins)};
  if (bins.count < 1 || bins.count > kMaxBins) return Invalid("bins must be from 1 to 2^24");
  if (const auto range = op.attr<std::vector<double>>("range")) {
    if (range->size() == 2) std::tie(bins.low, bins.high) = std::pair((*range)[0], (*range)[1]);
    if (bins.low < bins.high &&
        std::isnormal(static_cast<double>(bins.count) / (bins.high - bins.low)))
      return bins;
    return Invalid("range must be two finite numbers, the lower first");
  }
  if (IsFloat(dtype)) return Invalid("floats need a range");
  bins.low = dtype == kI16 ? INT16_MIN : 0;
  bins.high = bins.low + static_cast<double>(LevelsOf(dtype));
  return bins;
}

absl::StatusOr<Outputs> LowerHistogram(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  SG_ASSIGN_OR_RETURN(const Bins bins, BinsOf(op, image.dtype()));
  // Unsigned pixels are counted as they are, and their levels then gathered into bins.
  const bool by_level = IsUnsigned(image.dtype());
  const int64_t count = by_level ? LevelsOf(image.dtype()) : bins.count;
  Expr ids = AsBatch(by_level ? image : bins.Of(image));
  if (op.has_input(1)) {
    SG_ASSIGN_OR_RETURN(const Expr mask, op.Broadcast(op.input(1).Cast(kBool),
                                                      {HeightOf(image), WidthOf(image)}, "mask"));
    ids = Select(AsBatch(mask), ids.Cast(kI32), op.Constant(count, kI32));
  }
  Expr counts = CountPixels(ids, count);
  Shape shape = counts.shape();
  shape[2] = bins.count;
  if (by_level &&
      (bins.count != count || bins.low != 0 || bins.high != static_cast<double>(count))) {
    counts = ScatterInto(counts.Like(0).BroadcastTo(shape), 2, bins.Of(op.Iota(count)), counts,
                         ScatterFn::kAdd);
  }
  return counts.Reshape(Shape(shape.end() - (image.rank() - 1), shape.end()));
}

absl::StatusOr<Outputs> LowerEqualise(Lowering& op) {
  const Expr image = op.input(0);
  if (image.dtype() != kU8 && image.dtype() != kU16) return Invalid("the image must be u8 or u16");
  SG_RETURN_IF_ERROR(RequireLayout(op, kAnyImage));
  const int64_t levels = LevelsOf(image.dtype());
  const Expr up_to = RunningTotals(CountPixels(image, levels), 2);
  const Dim images = up_to.shape()[0], channels = up_to.shape()[1];
  // The lowest level that occurs becomes 0. An image of one level stays as it is.
  const Expr all = op.FromDims({HeightOf(image) * WidthOf(image)}, {});
  const Expr lowest = Select(up_to == up_to.Like(0), all, up_to)
                          .Reduce(ReduceFn::kMin, 0b100)
                          .Reshape({images, channels, 1});
  // OpenCV, which takes only bytes, rounds to f32.
  const DType real = image.dtype() == kU8 ? kF32 : kF64;
  const Expr scale = op.Constant(levels - 1, real) / (all - lowest).Cast(real);
  const Expr table = AsPixels(Select(lowest == all, op.Iota(levels).Cast(real),
                                     (up_to - lowest).Cast(real) * scale),
                              image.dtype())
                         .Reshape({images * channels * levels});
  if (images * channels == 1) return Take(table, image.Cast(kI32), 0);
  const Expr firsts = op.Iota(images * channels) * op.Constant(levels, kI64);
  return Take(table, AsBatch(image).Cast(kI64) + firsts.Reshape({images, 1, 1, channels}), 0)
      .Reshape(image.shape());
}

absl::StatusOr<Outputs> LowerIntegral(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  const DType total = IsFloat(image.dtype()) ? kF64 : kI64;
  const DType dtype = op.attr<DType>("dtype").value_or(total);
  if (ByteSize(dtype) < 4 || (IsFloat(image.dtype()) && !IsFloat(dtype)))
    return Invalid("dtype must have 32 or 64 bits, and be a float if the image is");
  const auto decompose = [&](absl::Span<const Expr> in) {
    Expr sums =
        RunningTotals(RunningTotals(in[0].Cast(total), 2), 1).Cast(IsFloat(dtype) ? total : dtype);
    for (const int axis : {2, 1}) sums = WithPadding(sums, axis, 1, 0, sums.Like(0));
    return sums;
  };
  const Expr sums =
      IsUnsigned(image.dtype())
          ? EmitComposite({"integral", prim::Composite::kCounting}, {AsBatch(image)}, decompose)
          : decompose({AsBatch(image)});
  return sums.Cast(dtype).Reshape(Resized(image, HeightOf(image) + 1, WidthOf(image) + 1));
}

// The runs of a mask: pixels that are set and lie side by side. A position counts one more column
// than the mask has, so that no run touches one of the next row.
struct Runs {
  Expr bounds;  // [count,2]: the position of the first pixel, and that after the last.
  Dim pitch;

  Expr starts() const { return bounds.At(1, 0); }
  Expr ends() const { return bounds.At(1, 1); }
  Dim count() const { return bounds.shape()[0]; }
};

// Joins each run to the first that it touches in the row above, and in the row below. Of any two
// that touch, one is the other's first.
Expr LinksOf(const Runs& runs, bool corners_touch) {
  Emitter& emitter = *runs.bounds.emitter;
  const Expr shift = emitter.FromDims({0 - runs.pitch, runs.pitch}, {2, 1});
  const Expr overlap = shift.Like(corners_touch ? 0 : 1);
  const Shape flat = {1, runs.count() * 2};
  const Expr first = runs.ends()
                         .Reshape({1, runs.count()})
                         .Emit(prim::Search{.right = false}, {kI64, flat},
                               {(runs.starts() + (shift + overlap)).Reshape(flat)})
                         .Reshape({2, runs.count()});
  return Select(Take(runs.starts(), first, 0) <= runs.ends() + (shift - overlap), first,
                first.Like(-1));
}

Expr Painted(const Runs& runs, Expr labels, const Dim& height) {
  const Expr changes = labels.Reshape({runs.count(), 1}) * labels.emitter->FromDims({1, -1}, {2});
  const Expr zeros = labels.Like(0).BroadcastTo({height * runs.pitch});
  const Expr steps = ScatterInto(zeros, 0, runs.bounds, changes, ScatterFn::kReplace);
  return RunningTotals(steps.Reshape({height, runs.pitch}), 1)
      .Slice(1, 0, runs.pitch - 1)
      .Cast(kI32);
}

// Gives the stats and the centroids. `owners` has the index of each run's component.
Outputs MeasureComponents(const Runs& runs, Expr owners, const Dim& count) {
  const Expr pitch = owners.emitter->FromDims({runs.pitch}, {}), one = pitch.Like(1),
             zero = pitch.Like(0);
  const Expr y = runs.starts() / pitch, x = runs.starts() - y * pitch;
  const Expr length = runs.ends() - runs.starts();
  const auto columns = [](std::vector<Expr> each) {
    for (Expr& column : each) column = column.Reshape({column.shape()[0], 1});
    return Concat(each, 1);
  };
  const auto combined = [&](ScatterFn fn, Expr start, Expr of_runs) {
    return ScatterInto(start.BroadcastTo({count, of_runs.shape()[1]}), 0, owners, of_runs, fn);
  };
  const Expr box = combined(ScatterFn::kMax, pitch.Like(INT64_MIN),
                            columns({zero - x, zero - y, x + length, y + one}));
  // Twice the sums of the coordinates are whole.
  const Expr sums = combined(ScatterFn::kAdd, zero,
                             columns({length * (x + x + length - one), length * (y + y), length}));
  const Expr corner = box.Slice(1, 0, 2), area = sums.Slice(1, 2, 1);
  return {Concat({(zero - corner).Cast(kI32), (box.Slice(1, 2, 2) + corner).Cast(kI32),
                  area.Cast(kI32)},
                 1),
          sums.Slice(1, 0, 2).Cast(kF64) / (area + area).Cast(kF64)};
}

// A mask has far fewer runs than pixels, so all but finding the runs and painting the labels works
// on those.
absl::StatusOr<Outputs> LowerConnectedComponents(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireLayout(op, kOneChannel));
  const int64_t connectivity =
      op.attr<int64_t>("connectivity").value_or(ComponentsOptions().connectivity);
  if (connectivity != 4 && connectivity != 8) return Invalid("connectivity must be 4 or 8");
  const Dim height = HeightOf(op.input(0)), width = WidthOf(op.input(0)), pitch = width + 1;
  SG_RETURN_IF_ERROR(op.Require(height * width, Guard::kAtMost, INT32_MAX,
                                "labels are i32, so the mask must have fewer than 2^31 pixels"));
  const Expr mask = (op.input(0).rank() == 3 ? op.input(0).At(2, 0) : op.input(0)).Cast(kBool);
  const Expr padded = WithPadding(mask, 1, 1, 1, mask.Like(false));
  const Expr changes = padded.Slice(1, 0, pitch) ^ padded.Slice(1, 1, pitch);
  const Expr change_count = changes.Reduce(ReduceFn::kSum, AllAxes(2));
  const Dim most = height * (pitch / 2);
  SG_ASSIGN_OR_RETURN(const Dim run_count,
                      op.Measure(change_count / change_count.Like(2), most, ".runs"));
  const Runs runs{changes.Reshape({height * pitch})
                      .Emit(prim::NonZero{}, {kI64, {run_count * 2}})
                      .Reshape({run_count, 2}),
                  pitch};

  const Expr roots = LinksOf(runs, connectivity == 8).Emit(prim::Components{}, {kI64, {run_count}});
  const Expr is_root = roots == op.Iota(run_count);
  const Expr labels = Take(RunningTotals(is_root.Cast(kI64), 0), roots, 0);
  SG_ASSIGN_OR_RETURN(const Dim count, op.Measure(is_root.Reduce(ReduceFn::kSum, 1), most));
  Outputs outputs = MeasureComponents(runs, labels - labels.Like(1), count);
  outputs.insert(outputs.begin(), Painted(runs, labels, height));
  return outputs;
}

constexpr OpDef kHistogram{"Histogram",
                           {"image", "mask"},
                           {"counts"},
                           {{"bins", AttrKind::kInt}, {"range", AttrKind::kFloats}},
                           LowerHistogram,
                           "The i64 counts of each channel, as [bins], [C,bins] or [N,C,bins], "
                           "where mask [H,W] is not zero. `bins` (256) divide the `range` (all of "
                           "an integer dtype), which leaves out its upper end",
                           1};
constexpr OpDef kEqualise{
    "Equalise",
    {"image"},
    {"result"},
    {},
    LowerEqualise,
    "Each channel of a u8 or u16 image, spread so that its histogram is nearly flat"};
constexpr OpDef kIntegral{"Integral",
                          {"image"},
                          {"sums"},
                          {{"dtype", AttrKind::kDType}},
                          LowerIntegral,
                          "The sum above and to the left of each corner, so one more row and "
                          "column, as `dtype` (i64, or f64 for floats). Integers wrap"};
constexpr OpDef kConnectedComponents{
    "ConnectedComponents",
    {"mask"},
    {"labels", "stats", "centroids"},
    {{"connectivity", AttrKind::kInt}, kSymbolAttr},
    LowerConnectedComponents,
    "[The regions](op-rules.md#connected-components) of [H,W] or [H,W,1] that are not zero, in any "
    "dtype, by a `connectivity` (8) of 4 or 8"};

constexpr const OpDef* kOps[] = {&kHistogram, &kEqualise, &kIntegral, &kConnectedComponents};

}  // namespace

OpRegistry MeasureOps() { return kOps; }

}  // namespace internal

using internal::Apply;
using internal::Attr;

Value Histogram(const Operand& image, const HistogramOptions& options) {
  std::vector<Attr> attrs = {{"bins", options.bins}};
  if (!options.range.empty()) attrs.push_back({"range", options.range});
  return Apply(internal::kHistogram, {&image, &options.mask}, std::move(attrs))[0];
}

Value Equalise(const Operand& image) { return Apply(internal::kEqualise, {&image})[0]; }

Value Integral(const Operand& image, const IntegralOptions& options) {
  std::vector<Attr> attrs;
  if (options.dtype) attrs.push_back({"dtype", *options.dtype});
  return Apply(internal::kIntegral, {&image}, std::move(attrs))[0];
}

ComponentsResult ConnectedComponents(const Operand& mask, const ComponentsOptions& options) {
  std::vector<Attr> attrs = internal::SymbolAttrs(options.symbol);
  attrs.push_back({"connectivity", options.connectivity});
  const std::vector<Value> outputs =
      Apply(internal::kConnectedComponents, {&mask}, std::move(attrs));
  return {outputs[0], outputs[1], outputs[2]};
}

}  // namespace stillgraph
