#include "stillgraph/ops/warps.h"

#include <array>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/filter_weights.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// Samples an image. It gets a border as wide as the filter, and each place is brought to within
// that, so no tap needs a test of its own.
class Sampler {
 public:
  Sampler(Expr image, const Border& border, Filter filter)
      : image_(image),
        border_(border),
        filter_(filter),
        reach_(filter == Filter::kCubic ? 2 : 1),
        margin_(2 * reach_),
        pitch_(WidthOf(image) + 2 * margin_) {}

  Dim pixels() const { return (HeightOf(image_) + 2 * margin_) * pitch_; }

  // x and y are f32 [height,width].
  Expr At(Expr x, Expr y) const {
    const Place across = PlaceOn(x, WidthOf(image_)), down = PlaceOn(y, HeightOf(image_));
    const int taps_before = filter_ == Filter::kCubic ? 1 : 0;
    const Expr first = down.whole * NumberLike(down.whole, pitch_) + across.whole +
                       NumberLike(down.whole, (pitch_ + 1) * (margin_ - taps_before));
    const Expr bordered =
        AsBatch(WithBorder(image_, border_, {margin_, margin_}, {margin_, margin_}));
    const Dim images = bordered.shape()[0], channels = bordered.shape()[3];
    const Expr table = bordered.Reshape({images, pixels(), channels});
    const Shape shape = Resized(image_, x.shape()[0], x.shape()[1]);
    if (images != 1 || !channels.size()) return Blend(table, first, across, down).Reshape(shape);
    // A gather from a table of one axis takes its indices while they are in the cache.
    std::vector<Expr> planes;
    for (int64_t channel = 0; channel < channels.size(); ++channel) {
      const Expr plane = table.At(0, 0).At(1, channel);
      planes.push_back(Blend(plane, first, across, down).Reshape({x.shape()[0], x.shape()[1], 1}));
    }
    return Concat(planes, 2).Reshape(shape);
  }

 private:
  struct Place {
    Expr whole;  // As i32.
    Expr fraction;
  };

  Place PlaceOn(Expr at, const Dim& size) const {
    if (filter_ == Filter::kNearest) at = Map(MapFn::kRoundEven, {at});
    if (border_.mode != PadMode::kConstant && border_.mode != PadMode::kEdge) {
      const Repetition repetition(size, border_.mode);
      const Expr period = NumberLike(at, repetition.period);
      at = at - Map(MapFn::kFloor, {at / period}) * period;
      if (border_.mode != PadMode::kWrap)
        at = Map(MapFn::kMinimum, {at, NumberLike(at, repetition.mirror) - at});
    }
    // A NaN goes before the first pixel.
    const Expr low = at.Like(-reach_);
    at = Map(MapFn::kMinimum, {Select(low < at, at, low), NumberLike(at, size - 1 + reach_)});
    const Expr whole = Map(MapFn::kFloor, {at});
    return {whole.Cast(kI32), at - whole};
  }

  Expr Blend(Expr table, Expr first, const Place& across, const Place& down) const {
    const int axis = table.rank() == 1 ? 0 : 1;
    const auto pixel = [&](int row, int column) {
      const Dim offset = pitch_ * row + column;
      return Take(table.Slice(axis, offset, pixels() - offset), first, axis);
    };
    if (filter_ == Filter::kNearest) return pixel(0, 0);
    const auto along = [&](const Place& place, absl::FunctionRef<Expr(int)> tap) {
      Shape shape = place.fraction.shape();
      shape.resize(2 + axis, 1);
      const Expr fraction = place.fraction.Reshape(shape), start = tap(0);
      // The sum below would turn an infinity beside a whole place into NaN.
      const auto term = [&](Expr value, Expr weight) {
        return IsFloat(table.dtype()) ? Select(weight == weight.Like(0), weight, value * weight)
                                      : value * weight;
      };
      if (filter_ == Filter::kLinear)
        return start * (fraction.Like(1) - fraction) + term(tap(1), fraction);
      const auto weight = [&](int i) {
        return WeightAt(fraction + fraction.Like(1 - i), filter_, kUsualSlope);
      };
      Expr sum = term(start, weight(0));
      for (int i = 1; i < 4; ++i) sum = sum + term(tap(i), weight(i));
      return sum;
    };
    return AsPixels(along(down,
                          [&](int row) {
                            return along(across,
                                         [&](int column) { return pixel(row, column).Cast(kF32); });
                          }),
                    table.dtype());
  }

  const Expr image_;
  const Border border_;
  const Filter filter_;
  const int reach_, margin_;
  const Dim pitch_;
};

absl::StatusOr<Sampler> SamplerOf(Lowering& op) {
  const auto filter = op.choice<Filter>("filter");
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op, /*may_be_mask=*/true));
  if (image.dtype() == kBool && filter != Filter::kNearest)
    return Invalid("a bool image needs filter \"nearest\"");
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  Sampler sampler(image, border, filter);
  SG_RETURN_IF_ERROR(op.Require(sampler.pixels(), Guard::kAtMost, INT32_MAX,
                                "the image, with its border, must have fewer than 2^31 pixels"));
  for (const Dim& side : {HeightOf(image), WidthOf(image)}) {
    SG_RETURN_IF_ERROR(op.Require(side, Guard::kAtMost, 1 << 22,
                                  "a place is f32, so no side may be longer than 2^22"));
  }
  return sampler;
}

absl::StatusOr<Outputs> LowerRemap(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Sampler sampler, SamplerOf(op));
  for (const int input : {1, 2}) SG_RETURN_IF_ERROR(RequireFloat(op, input));
  const Expr x = op.input(1), y = op.input(2);
  SG_RETURN_IF_ERROR(op.RequireBroadcast(x.shape(), y.shape()));
  const Shape shape = CommonShape({x.shape(), y.shape()});
  if (shape.size() != 2) return Invalid("x and y must broadcast to [height,width]");
  return sampler.At(x.Cast(kF32).BroadcastTo(shape), y.Cast(kF32).BroadcastTo(shape));
}

absl::StatusOr<Shape> ResultSides(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Shape size, SidesOf(op, "size"));
  for (const Dim& side : size)
    SG_RETURN_IF_ERROR(op.Require(0, Guard::kAtMost, side, "size cannot be negative"));
  return size.empty() ? Shape{HeightOf(op.input(0)), WidthOf(op.input(0))} : size;
}

absl::StatusOr<Outputs> LowerWarpAffine(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Sampler sampler, SamplerOf(op));
  SG_RETURN_IF_ERROR(RequireNumeric(op.input(1).dtype()));
  const std::string rule = "matrix must be [2,3]";
  if (op.input(1).rank() != 2) return Invalid(rule);
  for (const int axis : {0, 1})
    SG_RETURN_IF_ERROR(op.Require(op.input(1).shape()[axis], Guard::kEqual, 2 + axis, rule));
  SG_ASSIGN_OR_RETURN(const Shape size, ResultSides(op));
  SG_RETURN_IF_ERROR(CheckType({kF64, Resized(op.input(0), size[0], size[1])}));

  const Expr matrix = op.input(1).Cast(kF64);
  std::array<Expr, 6> m;
  for (int i = 0; i < 6; ++i) m[i] = matrix.At(0, i / 3).At(0, i % 3);
  if (!op.flag("inverse")) {
    const Expr zero = matrix.Like(0), determinant = m[0] * m[4] - m[1] * m[3];
    SG_RETURN_IF_ERROR(op.Check(determinant == zero, {}, [](int64_t, absl::Span<const Tensor>) {
      return "the matrix flattens the image, so it has no inverse";
    }));
    m = {m[4],        zero - m[1], m[1] * m[5] - m[4] * m[2],
         zero - m[3], m[0],        m[3] * m[2] - m[0] * m[5]};
    for (Expr& entry : m) entry = entry / determinant;
  }
  const Expr columns = op.Iota(size[1]).Cast(kF64), rows = op.Iota(size[0]).Cast(kF64);
  const bool is_nearest = op.choice<Filter>("filter") == Filter::kNearest;
  // Rounding twice moves a place too little to show in a byte, and is faster.
  const DType real = op.input(0).dtype() == kU8 && !is_nearest ? kF32 : kF64;
  const auto place = [&](int i) {
    const Expr at =
        (columns * m[i]).Cast(real) + (rows * m[i + 1] + m[i + 2]).Cast(real).Reshape({size[0], 1});
    // Taking the even of two pixels, as Remap does, would drop every other one in a shift by a
    // half.
    return (is_nearest ? Map(MapFn::kFloor, {at + at.Like(0.5)}) : at).Cast(kF32);
  };
  return sampler.At(place(0).BroadcastTo(size), place(3).BroadcastTo(size));
}

// Checks that a part of `size` from there lies within `length`.
absl::StatusOr<Expr> StartOf(Lowering& op, int input, const Dim& size, const Dim& length) {
  const Expr given = op.input(input);
  const std::string name = op.input_name(input);
  if (!IsInteger(given.dtype())) return Invalid(name, " must be integers");
  SG_RETURN_IF_ERROR(op.Require(size, Guard::kAtMost, length, "size must fit in the image"));
  const Expr start = CastClampingIntegers(given, kI64), last = NumberLike(start, length - size);
  const auto describe = [name](int64_t element, absl::Span<const Tensor> details) {
    return absl::StrCat("the crop leaves the image: ", ScalarAt(details[0], element).ToString(),
                        details[0].rank() == 0 ? " as " + name : PlaceIn(name, details[0], element),
                        " is not from 0 to ", IntegersOf(details[1])[0]);
  };
  SG_RETURN_IF_ERROR(op.Check((start < start.Like(0)) | (last < start), {given, last}, describe));
  Shape shape = start.shape();
  shape.resize(shape.size() + 2, 1);
  return start.Reshape(shape);
}

absl::StatusOr<Outputs> LowerCrop(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireLayout(op, kAnyImage));
  const Expr image = op.input(0), batch = AsBatch(image);
  if (op.sizes("size")->empty()) return Invalid("size must have a height and a width");
  SG_ASSIGN_OR_RETURN(const Shape size, ResultSides(op));
  SG_RETURN_IF_ERROR(op.RequireBroadcast(op.input(1).shape(), op.input(2).shape()));
  const Shape corners = CommonShape({op.input(1).shape(), op.input(2).shape()});
  Shape shape = Resized(image, size[0], size[1]);
  shape.insert(shape.begin() + HeightAxis(image), corners.begin(), corners.end());
  SG_RETURN_IF_ERROR(CheckType({kI64, shape}));
  SG_ASSIGN_OR_RETURN(const Expr top, StartOf(op, 1, size[0], HeightOf(image)));
  SG_ASSIGN_OR_RETURN(const Expr left, StartOf(op, 2, size[1], WidthOf(image)));

  const Dim channels = batch.shape()[3], elements = HeightOf(image) * WidthOf(image) * channels;
  const Expr rows = top + op.Iota(size[0]).Reshape({size[0], 1});
  const Expr firsts = (rows * NumberLike(rows, WidthOf(image)) + left) * NumberLike(rows, channels);
  const Expr table =
      image.Reshape(image.rank() == 4 ? Shape{batch.shape()[0], elements} : Shape{elements});
  return Take(table, firsts + op.Iota(size[1] * channels), table.rank() - 1).Reshape(shape);
}

constexpr AttrDef kBorder = BorderAttr(PadMode::kConstant);

constexpr OpDef kRemap{"Remap",
                       {"image", "x", "y", "value"},
                       {"result"},
                       {kFilterAttr, kBorder},
                       LowerRemap,
                       "The image at the columns x and the rows y, which are floats; bool needs "
                       "`nearest`. They broadcast to [height,width]",
                       1};
constexpr OpDef kWarpAffine{
    "WarpAffine",
    {"image", "matrix", "value"},
    {"result"},
    {{"size", AttrKind::kDims}, {"inverse", AttrKind::kBool}, kFilterAttr, kBorder},
    LowerWarpAffine,
    "Moves the pixel at (x, y) to matrix [2,3] times (x, y, 1), or with `inverse` fetches it from "
    "there. The result has the height and width `size` (the image's)",
    1};
constexpr OpDef kCrop{"Crop",
                      {"image", "top", "left"},
                      {"parts"},
                      {{"size", AttrKind::kDims, true}},
                      LowerCrop,
                      "The part of `size` that begins at the integers top and left, in any dtype. "
                      "It must lie within the image. Their axes come before its height"};

constexpr const OpDef* kOps[] = {&kRemap, &kWarpAffine, &kCrop};

}  // namespace

OpRegistry WarpOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Remap(const Operand& image, const Operand& x, const Operand& y, const RemapOptions& options) {
  return Apply(internal::kRemap, {&image, &x, &y, &options.value},
               {ChoiceAttr(internal::kFilterAttr, options.filter),
                internal::BorderChoice(options.border)})[0];
}

Value WarpAffine(const Operand& image, const Operand& matrix, const WarpOptions& options) {
  std::vector<internal::Attr> attrs = internal::Flags(
      {{"inverse", options.inverse}},
      {ChoiceAttr(internal::kFilterAttr, options.filter), internal::BorderChoice(options.border)});
  if (!options.size.empty()) attrs.push_back(internal::SizesAttr("size", options.size));
  return Apply(internal::kWarpAffine, {&image, &matrix, &options.value}, std::move(attrs))[0];
}

Value Crop(const Operand& image, const Operand& top, const Operand& left, const Shape& size) {
  return Apply(internal::kCrop, {&image, &top, &left}, {internal::SizesAttr("size", size)})[0];
}

}  // namespace stillgraph
