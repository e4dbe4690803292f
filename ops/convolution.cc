#include "stillgraph/ops/convolution.h"

#include <optional>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/matmul_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

struct Convolution {
  Expr x, weights;
  int64_t groups;
  std::vector<Slide> slides;
  int64_t padding_value = 0;  // Only a convolution of bytes has another.
};

absl::StatusOr<Convolution> ConvolutionOf(Lowering& op, Expr x, Expr weights) {
  if (x.rank() < 3) return Invalid("x must be [batch, channels, ...], with an axis that slides");
  if (weights.rank() != x.rank()) return Invalid("weights must have the rank of x");
  const int64_t groups = op.attr<int64_t>("groups").value_or(1);
  if (groups < 1) return Invalid("groups must be at least 1");
  const Dim& first_axis = weights.shape()[0];
  SG_RETURN_IF_ERROR(op.Require(first_axis / groups * groups, Guard::kEqual, first_axis,
                                "groups must divide the first axis of weights"));
  SG_ASSIGN_OR_RETURN(auto slides, SlidesOf(op, absl::MakeConstSpan(weights.shape()).subspan(2)));
  // Each axis that slides becomes two: one for the windows, and one for their elements.
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), Shape(2 + 2 * slides.size(), 1)}));
  return Convolution{x, weights, groups, std::move(slides)};
}

absl::StatusOr<Convolution> ReadConvolution(Lowering& op) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireOneDType(op));
  SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  SG_ASSIGN_OR_RETURN(const Expr weights, InputInto(op, 1, x.dtype()));
  return ConvolutionOf(op, ForMatMul(x), ForMatMul(weights));
}

Expr WithAllPadding(Expr x, absl::Span<const Slide> slides, Expr value) {
  for (int axis = 2; const Slide& slide : slides)
    x = WithPadding(x, axis++, slide.before, slide.after, value);
  return x;
}

// The windows of a padded image, as [batch, channels, taps..., positions...].
Expr WindowsOf(Expr x, absl::Span<const Slide> slides) {
  prim::View windows{Shape(x.rank()), {0, 1}, {1, 1}};
  Shape shape = {x.shape()[0], x.shape()[1]};
  for (const bool across_windows : {false, true}) {
    for (int axis = 2; const Slide& slide : slides) {
      shape.push_back(across_windows ? slide.CountIn(x.shape()[axis]) : slide.size);
      windows.steps.push_back(across_windows ? slide.stride : slide.dilation);
      windows.source.push_back(axis++);
    }
  }
  return x.Emit(std::move(windows), {x.dtype(), shape});
}

Dim DepthOf(const Convolution& c) {
  return ElementCount(absl::MakeConstSpan(c.weights.shape()).subspan(1));
}

// The decomposition of a Conv: each window becomes a column of a matrix, which the weights
// multiply.
Expr Im2Col(const Convolution& c) {
  const Expr x = ForMatMul(c.x), weights = ForMatMul(c.weights);
  const Expr windows = WindowsOf(WithAllPadding(x, c.slides, x.Like(c.padding_value)), c.slides);
  const Dim batch = x.shape()[0], filters = weights.shape()[0] / c.groups, depth = DepthOf(c);
  Shape shape(windows.shape().begin() + x.rank(), windows.shape().end());
  const Expr columns = windows.Reshape({batch, c.groups, depth, ElementCount(shape)});
  shape.insert(shape.begin(), {batch, filters * c.groups});
  return EmitMatMul(weights.Reshape({c.groups, filters, depth}), columns).Reshape(shape);
}

// The kernels take weights of a fixed shape, and need the leading padding as numbers.
std::optional<prim::Composite> KernelFor(std::string_view name, const Convolution& c) {
  const std::optional<Sizes> weights = Evaluate(c.weights.shape(), {});
  if (c.slides.size() > 3 || !weights || CountOf(*weights) == 0 || !HaveFixedMargins(c.slides))
    return std::nullopt;
  prim::Composite kernel{
      name, prim::Composite::kChannelsLast, {{"weights", *weights}, {"groups", c.groups}}};
  AddSlideAttributes(c.slides, kernel);
  if (name == "conv_bytes") kernel.attributes.push_back({"padding_value", c.padding_value});
  return kernel;
}

Expr EmitKernel(std::string_view name, const Convolution& c,
                absl::FunctionRef<Expr(const Convolution&)> decompose) {
  std::optional<prim::Composite> kernel = KernelFor(name, c);
  if (!kernel || (c.x.dtype() != DType::kF32 && c.x.dtype() != DType::kI8)) return decompose(c);
  return EmitComposite(*std::move(kernel), {c.x, c.weights}, [&](absl::Span<const Expr> in) {
    return decompose({in[0], in[1], c.groups, c.slides, c.padding_value});
  });
}

// Moves the margins into x.
Convolution Padded(Convolution c, Expr value) {
  c.x = WithAllPadding(c.x, c.slides, value);
  for (Slide& slide : c.slides) slide.before = slide.after = 0;
  return c;
}

// The decomposition of an IntegerConv: a convolution of signed bytes, from which the zero points
// then come off. `x_zero` is a constant of rank 0, or has a number for each item of the batch.
Expr ConvOfSignedBytes(Convolution c, Expr x_zero, Expr weights_zero) {
  const auto along = [&](int axis, Expr list) {
    Shape shape(c.x.rank(), 1);
    shape[axis] = ElementCount(list.shape());
    return list.Reshape(shape);
  };
  const Expr weights = SignedBytes(c.weights), padding = SignedBytes(along(0, x_zero));
  c.x = SignedBytes(c.x);
  if (x_zero.rank() == 0 && HaveFixedMargins(c.slides)) {
    c.padding_value = *padding.primitive().known.data<int8_t>();
  } else {
    c = Padded(c, padding);
  }
  const auto by = [&c](Expr filters) {
    return EmitKernel("conv_bytes", {c.x, filters, c.groups, c.slides, c.padding_value}, Im2Col);
  };
  const Expr sums = weights.Reduce(ReduceFn::kSum, AllAxes(weights.rank()) - 1);
  return LessZeroPoints(
      by(weights), DepthOf(c), along(0, x_zero), along(1, weights_zero), along(1, sums),
      [&](Expr zero) { return by(along(0, zero.Cast(DType::kI8)).BroadcastTo(weights.shape())); });
}

absl::StatusOr<Outputs> WithBias(Lowering& op, Expr result) {
  const DType dtype = op.input(0).dtype();
  if (op.has_input(2)) {
    SG_ASSIGN_OR_RETURN(Expr bias, InputInto(op, 2, dtype));
    SG_ASSIGN_OR_RETURN(bias, AlongChannels(op, ForMatMul(bias), result, "bias"));
    result = result + bias;
  }
  return result.Cast(dtype);
}

absl::Status RequireFit(Lowering& op, const Convolution& c) {
  SG_RETURN_IF_ERROR(op.Require(c.x.shape()[1], Guard::kEqual, c.weights.shape()[1] * c.groups,
                                "the channels of x must be axis 1 of weights, times groups"));
  for (int axis = 2; const Slide& slide : c.slides) {
    SG_RETURN_IF_ERROR(RequireRoom(op, slide, c.x.shape()[axis++]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> LowerConv(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Convolution c, ReadConvolution(op));
  SG_RETURN_IF_ERROR(RequireFit(op, c));
  if (!HaveFixedMargins(c.slides)) c = Padded(c, c.x.Like(0));
  return WithBias(op, EmitKernel("conv", c, Im2Col));
}

absl::StatusOr<Outputs> LowerIntegerConv(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Expr x_zero, ZeroPointOf(op, 0, 2));
  SG_ASSIGN_OR_RETURN(Expr weights_zero, ZeroPointOf(op, 1, 3));
  SG_ASSIGN_OR_RETURN(Convolution c, ConvolutionOf(op, op.input(0), op.input(1)));
  SG_RETURN_IF_ERROR(RequireFit(op, c));
  const Tensor one_zero =
      x_zero.is_known() && ElementCount(x_zero.shape()) == 1 ? x_zero.primitive().known : Tensor();
  SG_ASSIGN_OR_RETURN(x_zero, op.Broadcast(x_zero, {c.x.shape()[0]}, "x_zero"));
  SG_ASSIGN_OR_RETURN(weights_zero,
                      op.Broadcast(weights_zero, {c.weights.shape()[0]}, "weights_zero"));
  const auto decompose = [&](absl::Span<const Expr> in) {
    return ConvOfSignedBytes({in[0], in[1], c.groups, c.slides},
                             one_zero.is_null() ? in[2] : in[0].Like(ScalarAt(one_zero, 0)), in[3]);
  };
  const Expr operands[] = {c.x, c.weights, x_zero, weights_zero};
  std::optional<prim::Composite> kernel = KernelFor("conv_integer", c);
  return kernel ? EmitComposite(*std::move(kernel), operands, decompose) : decompose(operands);
}

// For each element of x and each tap of the kernel, the row-major position in a result of `sizes`
// that their product is added to. It is past the end if the product falls in a margin.
Expr Col2ImTargets(const Convolution& c, const Shape& sizes) {
  Emitter& emitter = *c.x.emitter;
  const auto number = [&](const Dim& dim) { return emitter.FromDims({dim}, {}); };
  const int rank = static_cast<int>(sizes.size());
  Expr targets = number(0);
  for (int axis = 0; axis < rank; ++axis) {
    const Slide& slide = c.slides[axis];
    const auto steps_along = [&](int at, const Dim& count, const Dim& step) {
      Shape shape(2 * rank, 1);
      shape[at] = count;
      return (emitter.Iota(count) * number(step)).Reshape(shape);
    };
    const Expr position = steps_along(axis, c.x.shape()[2 + axis], slide.stride) +
                          steps_along(rank + axis, slide.size, slide.dilation) -
                          number(slide.before);
    // The product below may wrap around, but only at positions that are not inside.
    const Expr inside = (number(0) <= position) & (position < number(sizes[axis]));
    const Dim step = ElementCount(absl::MakeConstSpan(sizes).subspan(axis + 1));
    targets = targets + Select(inside, position * number(step), number(ElementCount(sizes)));
  }
  return targets;
}

// The decomposition of a ConvTranspose: multiplies each element of x by each tap, and adds the
// products where they belong.
Expr MatMulAndCol2Im(const Convolution& c, const Shape& sizes) {
  const Dim batch = c.x.shape()[0], channels = c.weights.shape()[0] / c.groups;
  const Dim filters = c.weights.shape()[1];
  const Dim pixels = ElementCount(absl::MakeConstSpan(c.x.shape()).subspan(2));
  const Dim taps = ElementCount(absl::MakeConstSpan(c.weights.shape()).subspan(2));
  // The filters go last, so that each target takes a whole row of products.
  const Expr products = EmitMatMul(c.x.Reshape({batch, c.groups, channels, pixels}).MoveAxis(2, 3),
                                   c.weights.Reshape({c.groups, channels, filters, taps})
                                       .MoveAxis(2, 3)
                                       .Reshape({c.groups, channels, taps * filters}));
  const Expr zeros = c.x.Like(0).BroadcastTo({batch, c.groups, ElementCount(sizes), filters});
  Shape shape = sizes;
  shape.insert(shape.begin(), {batch, c.groups * filters});
  return ScatterInto(zeros, 2, Col2ImTargets(c, sizes), products, ScatterFn::kAdd)
      .MoveAxis(3, 2)
      .Reshape(shape);
}

absl::StatusOr<Outputs> LowerConvTranspose(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Convolution c, ReadConvolution(op));
  SG_RETURN_IF_ERROR(op.Require(c.x.shape()[1], Guard::kEqual, c.weights.shape()[0],
                                "the channels of x must be axis 0 of weights"));
  Shape sizes;
  for (int axis = 2; const Slide& slide : c.slides) {
    sizes.push_back((c.x.shape()[axis++] - 1) * slide.stride + slide.extent() - slide.before -
                    slide.after);
    SG_RETURN_IF_ERROR(
        op.Require(1, Guard::kAtMost, sizes.back(), "the margins leave nothing of the result"));
  }
  return WithBias(op, EmitKernel("conv_transpose", c, [&](const Convolution& inner) {
                    return MatMulAndCol2Im(inner, sizes);
                  }));
}

constexpr OpDef ConvolutionOp(std::string_view name, decltype(OpDef::lower) lower,
                              std::string_view doc) {
  return {
      name,       {"x", "weights", "bias"},
      {"result"}, {kStrideAttr, kDilationAttr, kBeforeAttr, kAfterAttr, {"groups", AttrKind::kInt}},
      lower,      doc,
      1};
}

constexpr OpDef kConv = ConvolutionOp(
    "Conv", LowerConv,
    "By weights [filters, channels / `groups` (1), ...], which are not flipped. Integers wrap");
constexpr OpDef kConvTranspose = ConvolutionOp(
    "ConvTranspose", LowerConvTranspose,
    "The gradient of `Conv`, by weights [channels, filters / `groups`, ...]. The margins are cut "
    "from the result, and a negative one extends it");

constexpr OpDef kIntegerConv{
    "IntegerConv",
    {"x", "weights", "x_zero", "weights_zero"},
    {"result"},
    kConv.attrs,
    LowerIntegerConv,
    "`Conv` of x - x_zero by weights - weights_zero, each u8 or i8, with exact sums in i32. A zero "
    "point is one number, or one for each position on axis 0",
    2};

constexpr const OpDef* kOps[] = {&kConv, &kConvTranspose, &kIntegerConv};

std::vector<Attr> AttrsOf(const ConvOptions& options) {
  std::vector<Attr> attrs =
      SlideAttrs(options.stride, options.dilation, options.before, options.after);
  if (options.groups != 1) attrs.push_back({"groups", options.groups});
  return attrs;
}

}  // namespace

Expr EmitConv(Expr x, Expr weights, std::vector<Slide> slides) {
  return EmitKernel("conv", {x, weights, 1, std::move(slides)}, Im2Col);
}

OpRegistry ConvolutionOps() { return kOps; }

}  // namespace internal

Value Conv(const Operand& x, const Operand& weights, const Operand& bias,
           const ConvOptions& options) {
  return Apply(internal::kConv, {&x, &weights, &bias}, internal::AttrsOf(options))[0];
}

Value IntegerConv(const Operand& x, const Operand& weights, const Operand& x_zero,
                  const Operand& weights_zero, const ConvOptions& options) {
  return Apply(internal::kIntegerConv, {&x, &weights, &x_zero, &weights_zero},
               internal::AttrsOf(options))[0];
}

Value ConvTranspose(const Operand& x, const Operand& weights, const Operand& bias,
                    const ConvOptions& options) {
  return Apply(internal::kConvTranspose, {&x, &weights, &bias}, internal::AttrsOf(options))[0];
}

}  // namespace stillgraph
