#include "stillgraph/ops/convolution.h"

#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/axis_rules.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/products.h"
#include "stillgraph/ops/registry.h"
#include "stillgraph/ops/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

struct Convolution {
  Expr x, weights;
  int64_t groups;
  std::vector<Slide> slides;
};

absl::StatusOr<Convolution> ReadConvolution(Lowering& op) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  SG_ASSIGN_OR_RETURN(const Expr weights, InputInto(op, 1, x.dtype()));
  if (x.rank() < 3) return Invalid("x must be [batch, channels, ...], with an axis that slides");
  if (weights.rank() != x.rank()) return Invalid("weights must have the rank of x");
  const int64_t groups = op.attr<int64_t>("groups").value_or(1);
  if (groups < 1) return Invalid("groups must be at least 1");
  const Dim& shared_out = weights.shape()[0];
  SG_RETURN_IF_ERROR(op.Require(shared_out / groups * groups, Guard::kEqual, shared_out,
                                "groups must divide the first axis of weights"));
  SG_ASSIGN_OR_RETURN(auto slides, SlidesOf(op, absl::MakeConstSpan(weights.shape()).subspan(2)));
  return Convolution{ForProduct(x), ForProduct(weights), groups, std::move(slides)};
}

// `x` has its margins, and the weights are [groups, filters of a group, ...]. Each window becomes a
// column of a matrix.
absl::StatusOr<Outputs> Convolve(Lowering& op, const Convolution& c) {
  const Dim batch = c.x.shape()[0], filters = c.weights.shape()[1];
  const Dim depth = ElementCount(absl::MakeConstSpan(c.weights.shape()).subspan(2));
  prim::View windows{Shape(c.x.rank()), {0, 1}, {1, 1}};
  Shape shape = {batch, c.x.shape()[1]}, counts;
  for (const bool across_windows : {false, true}) {
    for (int axis = 2; const Slide& slide : c.slides) {
      if (across_windows) counts.push_back(slide.CountIn(c.x.shape()[axis]));
      shape.push_back(across_windows ? counts.back() : slide.size);
      windows.steps.push_back(across_windows ? slide.stride : slide.dilation);
      windows.source.push_back(axis++);
    }
  }
  SG_RETURN_IF_ERROR(CheckType({c.x.dtype(), shape}));
  const Expr columns = c.x.Emit(std::move(windows), {c.x.dtype(), shape})
                           .Reshape({batch, c.groups, depth, ElementCount(counts)});
  counts.insert(counts.begin(), {batch, filters * c.groups});
  Expr result =
      MatrixProduct(c.weights.Reshape({c.groups, filters, depth}), columns).Reshape(counts);
  const DType dtype = op.input(0).dtype();
  if (op.has_input(2)) {
    SG_ASSIGN_OR_RETURN(Expr bias, InputInto(op, 2, dtype));
    SG_ASSIGN_OR_RETURN(bias, AlongChannels(op, ForProduct(bias), result, "bias"));
    result = result + bias;
  }
  return result.Cast(dtype);
}

Expr SplitIntoGroups(Expr weights, int64_t groups) {
  Shape shape = weights.shape();
  shape[0] = shape[0] / groups;
  shape.insert(shape.begin(), groups);
  return weights.Reshape(shape);
}

absl::StatusOr<Outputs> LowerConv(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Convolution c, ReadConvolution(op));
  SG_RETURN_IF_ERROR(op.Require(c.x.shape()[1], Guard::kEqual, c.weights.shape()[1] * c.groups,
                                "the channels of x must be axis 1 of weights, times groups"));
  for (int axis = 2; const Slide& slide : c.slides) {
    SG_RETURN_IF_ERROR(RequireRoom(op, slide, c.x.shape()[axis]));
    c.x = WithMargins(c.x, axis++, slide.before, slide.after, c.x.Like(0));
  }
  c.weights = SplitIntoGroups(c.weights, c.groups);
  return Convolve(op, c);
}

// With `stride - 1` zeros after each element of an axis.
Expr Spread(Expr x, int axis, const Dim& stride) {
  if (stride == 1) return x;
  Shape apart = x.shape(), joined = x.shape();
  apart.insert(apart.begin() + axis + 1, 1);
  joined[axis] = joined[axis] * stride;
  return WithMargins(x.Reshape(apart), axis + 1, 0, stride - 1, x.Like(0)).Reshape(joined);
}

// It is a plain convolution, by the mirrored weights, of x spread out.
absl::StatusOr<Outputs> LowerConvTranspose(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Convolution c, ReadConvolution(op));
  SG_RETURN_IF_ERROR(op.Require(c.x.shape()[1], Guard::kEqual, c.weights.shape()[0],
                                "the channels of x must be axis 0 of weights"));
  for (int axis = 2; Slide& slide : c.slides) {
    const Dim before = slide.extent() - 1 - slide.before;
    const Dim after = slide.extent() - slide.stride - slide.after;
    const Dim length = before + c.x.shape()[axis] * slide.stride + after;
    SG_RETURN_IF_ERROR(op.Require(slide.extent(), Guard::kAtMost, length,
                                  "the margins leave nothing of the result"));
    const Dim cut_before = MinOf(before, 0), cut_after = MinOf(after, 0);
    c.x = WithMargins(Spread(c.x, axis, std::exchange(slide.stride, 1)), axis, before - cut_before,
                      after - cut_after, c.x.Like(0))
              .Slice(axis, 0 - cut_before, length);
    c.weights = c.weights.Flip(axis++);
  }
  c.weights = SplitIntoGroups(c.weights, c.groups).MoveAxis(2, 1);
  return Convolve(op, c);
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

constexpr const OpDef* kOps[] = {&kConv, &kConvTranspose};

std::vector<Attr> AttrsOf(const ConvOptions& options) {
  std::vector<Attr> attrs =
      SlideAttrs(options.stride, options.dilation, options.before, options.after);
  if (options.groups != 1) attrs.push_back({"groups", options.groups});
  return attrs;
}

}  // namespace

OpRegistry ConvolutionOps() { return kOps; }

}  // namespace internal

Value Conv(const Operand& x, const Operand& weights, const Operand& bias,
           const ConvOptions& options) {
  return Apply(internal::kConv, {&x, &weights, &bias}, internal::AttrsOf(options))[0];
}

Value ConvTranspose(const Operand& x, const Operand& weights, const Operand& bias,
                    const ConvOptions& options) {
  return Apply(internal::kConvTranspose, {&x, &weights, &bias}, internal::AttrsOf(options))[0];
}

}  // namespace stillgraph
