#include "stillgraph/ops/image.h"

#include <limits>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<Expr> RequireImage(Lowering& op, const Layouts& layouts) {
  constexpr std::string_view kAdvice =
      " (for other tensors use Sum, Mean, Min, Max, ArgMin or ArgMax)";
  if (const DType dtype = op.input(0).dtype();
      dtype != DType::kU8 && dtype != DType::kU16 && dtype != DType::kF16 && dtype != DType::kF32) {
    return Invalid("an image must be u8, u16, f16 or f32", kAdvice);
  }
  SG_RETURN_IF_ERROR(RequireLayout(op, layouts, kAdvice));
  return op.input(0);
}

// Casts to the attribute `dtype` if there is one, saturating, and otherwise to `usual`.
Expr Converted(Lowering& op, Expr result, DType usual) {
  const std::optional<DType> to = op.attr<DType>("dtype");
  if (!to) return result.Cast(usual);
  if (!IsFloat(*to) || *to == DType::kF64) return CastClampingIntegers(result, *to);
  const Expr wide = result.Cast(DType::kF64);
  const double largest = *to == DType::kF16    ? 65504
                         : *to == DType::kBF16 ? 0x1.FEp127
                                               : std::numeric_limits<float>::max();
  const Expr clamped =
      Map(MapFn::kMinimum, {Map(MapFn::kMaximum, {wide, wide.Like(-largest)}), wide.Like(largest)});
  return Select(Map(MapFn::kIsInf, {wide}), wide, clamped).Cast(*to);
}

Expr ImageSum(Lowering& op, Expr terms, AxisSet axes) {
  return Converted(op, terms.Reduce(ReduceFn::kSum, axes),
                   IsFloat(terms.dtype()) ? DType::kF32 : DType::kU64);
}

Expr Itself(Expr pixel) { return pixel; }

Expr Magnitude(Expr pixel) { return IsFloat(pixel.dtype()) ? Map(MapFn::kAbs, {pixel}) : pixel; }

Expr Square(Expr pixel) {
  // Twice the bits hold any square.
  const DType wide = pixel.dtype() == DType::kU8    ? DType::kU16
                     : pixel.dtype() == DType::kU16 ? DType::kU32
                                                    : DType::kF64;
  const Expr widened = pixel.Cast(wide);
  return widened * widened;
}

template <Expr (*kTerm)(Expr)>
absl::StatusOr<Outputs> LowerChannelSum(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, RequireImage(op, kWithChannels));
  return ImageSum(op, kTerm(ForCompute(image)), AxisSet{0b11} << HeightAxis(image));
}

absl::StatusOr<Outputs> LowerImageReduce(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, RequireImage(op, kAnyImage));
  const int axis = HeightAxis(image) + (op.choice<ImageDim>("dim") == ImageDim::kWidth);
  const AxisSet axes = AxisSet{1} << axis;
  const Expr pixels = ForCompute(image);
  const auto kind = op.choice<ImageReduceKind>("kind");
  if (kind == ImageReduceKind::kSum) return ImageSum(op, pixels, axes);
  if (kind == ImageReduceKind::kMean) return Converted(op, MeanOf(image, axes), DType::kF32);
  const ReduceFn fn = kind == ImageReduceKind::kMax ? ReduceFn::kMax : ReduceFn::kMin;
  return Converted(op, pixels.Reduce(fn, axes), image.dtype());
}

template <bool kWithPlaces>
absl::StatusOr<Outputs> LowerMinMax(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, RequireImage(op, kOneChannel));
  const Expr pixels = ForCompute(image);
  const auto reduce = [&](ReduceFn fn) {
    return pixels.Reduce(fn, AllAxes(image.rank())).Reshape({1});
  };
  Outputs outputs{reduce(ReduceFn::kMin).Cast(image.dtype()),
                  reduce(ReduceFn::kMax).Cast(image.dtype())};
  if (!kWithPlaces) return outputs;

  for (const int axis : {0, 1}) {
    SG_RETURN_IF_ERROR(op.Require(image.shape()[axis], Guard::kAtMost, int64_t{1} << 32,
                                  "a place is u32, so no side may be longer than 2^32"));
  }
  const Expr width = op.FromDims({image.shape()[1]}, {1});
  for (const ReduceFn fn : {ReduceFn::kArgMin, ReduceFn::kArgMax}) {
    const Expr position = reduce(fn);
    const Expr row = position / width;
    outputs.push_back(
        Concat({row.Cast(DType::kU32), (position - row * width).Cast(DType::kU32)}, 0));
  }
  return outputs;
}

constexpr AttrDef kDType{"dtype", AttrKind::kDType};
constexpr AttrDef kDim{"dim", AttrKind::kString, true, {"height", "width"}};
constexpr AttrDef kKind{"kind", AttrKind::kString, true, {"sum", "mean", "max", "min"}};

constexpr OpDef kChannelSum{"ChannelSum",
                            {"image"},
                            {"sums"},
                            {kDType},
                            LowerChannelSum<Itself>,
                            "For [H,W,C] or [N,H,W,C], the sum of each channel: exact u64 for "
                            "integers, and f32 for floats"};
constexpr OpDef kChannelAbsSum{"ChannelAbsSum",
                               {"image"},
                               {"sums"},
                               {kDType},
                               LowerChannelSum<Magnitude>,
                               "`ChannelSum` of the magnitudes"};
constexpr OpDef kChannelSqrSum{"ChannelSqrSum",
                               {"image"},
                               {"sums"},
                               {kDType},
                               LowerChannelSum<Square>,
                               "`ChannelSum` of the squares"};
constexpr OpDef kImageReduce{
    "ImageReduce",
    {"image"},
    {"result"},
    {kDim, kKind, kDType},
    LowerImageReduce,
    "[H,W], [H,W,C] or [N,H,W,C] without the axis `dim`. Sums are as above, and means f32"};
constexpr OpDef kMinMax{"MinMax",           {"image"},
                        {"min", "max"},     {},
                        LowerMinMax<false>, "For [H,W] or [H,W,1], its extremes, each [1]"};
constexpr OpDef kMinMaxLoc{"MinMaxLoc",
                           {"image"},
                           {"min", "max", "min_loc", "max_loc"},
                           {},
                           LowerMinMax<true>,
                           "`MinMax`, then the places of the two, each u32 [2] as row and column"};

constexpr const OpDef* kOps[] = {&kChannelSum,  &kChannelAbsSum, &kChannelSqrSum,
                                 &kImageReduce, &kMinMax,        &kMinMaxLoc};

Value ApplyWithDType(const OpDef& op, const Operand& image, std::optional<DType> dtype,
                     std::vector<Attr> attrs = {}) {
  if (dtype) attrs.push_back({"dtype", *dtype});
  return Apply(op, {&image}, std::move(attrs))[0];
}

}  // namespace

OpRegistry ImageOps() { return kOps; }

}  // namespace internal

using internal::ApplyWithDType;

Value ChannelSum(const Operand& image, const ChannelSumOptions& options) {
  return ApplyWithDType(internal::kChannelSum, image, options.dtype);
}

Value ChannelAbsSum(const Operand& image, const ChannelSumOptions& options) {
  return ApplyWithDType(internal::kChannelAbsSum, image, options.dtype);
}

Value ChannelSqrSum(const Operand& image, const ChannelSumOptions& options) {
  return ApplyWithDType(internal::kChannelSqrSum, image, options.dtype);
}

Value ImageReduce(const Operand& image, const ImageReduceOptions& options) {
  return ApplyWithDType(
      internal::kImageReduce, image, options.dtype,
      {ChoiceAttr(internal::kDim, options.dim), ChoiceAttr(internal::kKind, options.kind)});
}

MinMaxResult MinMax(const Operand& image) {
  const std::vector<Value> outputs = Apply(internal::kMinMax, {&image});
  return {outputs[0], outputs[1]};
}

MinMaxLocResult MinMaxLoc(const Operand& image) {
  const std::vector<Value> outputs = Apply(internal::kMinMaxLoc, {&image});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace stillgraph
