// ONNX's Resize and Upsample: where each sample lies is worked out here, in f64.
#include "stillgraph/ops/resize.h"

#include <cmath>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// What becomes of one axis. Its scale is kept as a fraction, so that a sample that should fall on
// an element does.
struct Stretch {
  Value Unscaled(const Value& x) const { return x * divisor / factor; }

  int64_t axis;
  Dim size;
  Value factor, divisor;
  Value exact_size;  // The new size before it was rounded.
  Value start, end;  // The ends of the region of interest, as fractions of the axis.
};

// The fraction that was meant, as 7/10 is by the f32 nearest to 0.7.
std::pair<int64_t, int64_t> FractionNear(double scale) {
  if (!(scale >= 0x1p-24 && scale <= 0x1p24))
    Fail("a scale must be from 2^-24 to 2^24, not ", scale);
  constexpr int64_t kLargestMeant = 1000;
  for (int64_t parts = 1;; parts = parts < kLargestMeant ? parts + 1 : parts * 2) {
    const double whole = std::round(scale * static_cast<double>(parts));
    if (static_cast<float>(whole / static_cast<double>(parts)) == static_cast<float>(scale)) {
      return {static_cast<int64_t>(whole), parts};
    }
  }
}

Stretch ByScale(Builder& builder, const Value& x, int64_t axis, const Value& scale) {
  const Dim size = SizeOf(x, axis);
  if (const std::optional<std::vector<double>> known = KnownReals(scale)) {
    const auto [factor, divisor] = FractionNear(known->front());
    return {axis, size * factor / divisor, Number(builder, factor, kF64),
            Number(builder, divisor, kF64), Number(builder, size * factor, kF64) / divisor};
  }
  // In f32, the product comes out as if by that fraction.
  const Value product = Cast(CastTo(scale, kF32) * Number(builder, size, kF32), kF64);
  return {axis, SizesIn(builder, Cast(product, kI64))[0], product, Number(builder, size, kF64),
          product};
}

Stretch BySize(Builder& builder, const Value& x, int64_t axis, const Value& size) {
  const Value real = Cast(size, kF64);
  return {axis, SizesIn(builder, size)[0], real, Number(builder, SizeOf(x, axis), kF64), real};
}

// One scale for all the axes.
Stretch KeepingAspect(Builder& builder, const Value& x, int64_t axis, const Value& scale) {
  const Value product = scale * Number(builder, SizeOf(x, axis), kF64);
  return {axis, SizesIn(builder, Cast(product + 0.5, kI64))[0], scale, Number(builder, 1, kF64),
          product};
}

bool HasElements(const NodeContext& n, int i) { return n.Has(i) && Count(n.Input(i).shape()) != 0; }

std::vector<Stretch> StretchesOf(const NodeContext& n, const std::optional<Value>& given_scales) {
  const Value x = n.Input(0);
  const Value listed =
      n.Has("axes") ? ListOf(n.builder, n.IntList("axes")) : Iota(n.builder, Rank(x));
  const Ints axes = n.Axes(listed, Rank(x), /*ordered=*/true);
  const int64_t count = std::ssize(axes);
  if (given_scales.has_value() == HasElements(n, 3)) Fail("it takes either scales or sizes");
  const Value given = Reshaped(given_scales ? *given_scales : n.Input(3), {count});
  const std::string_view policy =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::optional<Value> common;
  if (!given_scales && policy != "stretch") {
    const Value scales = Cast(given, kF64) / Cast(Gather(ShapeOf(x), listed), kF64);
    common = policy == "not_larger" ? Min(scales) : Max(scales);
  }
  std::vector<Stretch> stretches;
  for (int64_t i = 0; i < count; ++i) {
    const Value entry = At(given, 0, i);
    Stretch s = given_scales ? ByScale(n.builder, x, axes[i], entry)
                : common     ? KeepingAspect(n.builder, x, axes[i], *common)
                             : BySize(n.builder, x, axes[i], entry);
    if (n.Text("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
      const Value region = Reshaped(CastTo(n.Input(1), kF64), {2 * count});
      s.start = At(region, 0, i);
      s.end = At(region, 0, count + i);
    } else if (given_scales ? KnownReals(entry) == std::vector{1.0}
                            : !common && s.size == SizeOf(x, s.axis)) {
      continue;
    }
    stretches.push_back(std::move(s));
  }
  return stretches;
}

Value PositionsOf(const NodeContext& n, const Stretch& s) {
  const Value steps = Iota(n.builder, s.size, kF64),
              length = Number(n.builder, SizeOf(n.Input(0), s.axis), kF64);
  const std::string_view mode =
      n.opset < 11
          ? "asymmetric"
          : n.Choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  if (mode == "asymmetric") return s.Unscaled(steps);
  if (mode == "tf_half_pixel_for_nn") return s.Unscaled(steps + 0.5);
  const Value gaps = Number(n.builder, s.size - 1, kF64);
  if (mode == "align_corners") return Where(gaps > 0, steps * (length - 1) / gaps, 0);
  if (mode == "tf_crop_and_resize") {
    const Value span = s.end - s.start;
    return s.start * (length - 1) +
           Where(gaps > 0, steps * span * (length - 1) / gaps, span * (length - 1) / 2);
  }
  Value centres = s.Unscaled(steps + 0.5) - 0.5;
  if (mode == "pytorch_half_pixel") return Where(gaps > 0, centres, 0);
  if (mode == "half_pixel") return centres;
  return centres + length / 2 * (1 - Number(n.builder, s.size, kF64) / s.exact_size);
}

Value Nearest(const NodeContext& n, const Stretch& s, const Value& positions) {
  if (n.opset < 11) return Where(s.factor < s.divisor, Ceil(positions), Floor(positions));
  const std::string_view mode =
      n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "round_prefer_floor") return Ceil(positions - 0.5);
  if (mode == "round_prefer_ceil") return Floor(positions + 0.5);
  return mode == "floor" ? Floor(positions) : Ceil(positions);
}

Value Blend(const NodeContext& n, const Value& x, const Stretch& s, const Value& positions,
            Filter filter) {
  InterpolateOptions options{s.axis, filter, n.Real("cubic_coeff_a", -0.75F),
                             n.Flag("exclude_outside")};
  if (n.Flag("antialias")) {
    options.width = Maximum(s.divisor / s.factor, 1);
    // The exact size is at most a half below the rounded one.
    const Dim halves = s.size * 2 - internal::MinOf(s.size, 1) * 2 + 1;
    options.widest = SizeOf(x, s.axis) * 2 / halves + 1;
  }
  return Interpolate(x, positions, options);
}

Results Resized(const NodeContext& n, const std::optional<Value>& scales) {
  const DType dtype = n.Input(0).dtype();
  const std::string_view mode = n.Choice("mode", {"nearest", "linear", "cubic", "bilinear"});
  const bool blends = mode != "nearest";
  Value x = blends && IsFloat(dtype) ? Wide(n.Input(0)) : n.Input(0);
  std::optional<Value> outside;
  for (const Stretch& s : StretchesOf(n, scales)) {
    const Value positions = PositionsOf(n, s),
                last = Number(n.builder, SizeOf(x, s.axis) - 1, kF64);
    x = blends ? Blend(n, x, s, positions, mode == "cubic" ? Filter::kCubic : Filter::kLinear)
               : Gather(x, Cast(Clip(Nearest(n, s, positions), 0, last), kI64), {.axis = s.axis});
    if (!s.start.ok()) continue;
    const Value here =
        Trailing((positions < 0) | (positions > last), Rank(x) - 1 - static_cast<int>(s.axis));
    outside = outside ? *outside | here : here;
  }
  if (outside)
    x = Where(*outside, Filled(n.builder, n.Real("extrapolation_value", 0), x.dtype()), x);
  return x.dtype() == dtype ? x : Cast(x, dtype, {.rounding = Rounding::kNearestEven});
}

Results ConvertUpsample(const NodeContext& n) {
  if (!n.Has("scales")) return Resized(n, n.Input(1));
  const std::vector<float> scales = n.RealList("scales");
  return Resized(n, n.builder.Constant(Tensor::Of<float>({std::ssize(scales)}, scales)));
}

constexpr Converter kConverters[] = {
    {"Resize", 10, 2, "mode", ConvertUpsample},
    {"Resize", 11, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     [](const NodeContext& n) {
       return Resized(n, HasElements(n, 2) ? std::optional(n.Input(2)) : std::nullopt);
     }},
    {"Upsample", 7, 1, "mode scales", ConvertUpsample},
    {"Upsample", 9, 2, "mode", ConvertUpsample},
};

}  // namespace

Converters ResizeConverters() { return kConverters; }

}  // namespace stillgraph::importer
