#include "stillgraph/ops/shape.h"

#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/engine/graph/lowering.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<Shape> RequestedShape(Lowering& op) {
  const auto ints = op.attr<std::vector<int64_t>>("shape");
  auto dims = op.attr<std::vector<Dim>>("shape");
  if (op.has_input(1) == (ints || dims)) {
    return Invalid("takes the new shape either as the attribute \"shape\" or as a second input");
  }
  if (ints) return Shape(ints->begin(), ints->end());
  if (op.has_input(1)) {
    const Expr sizes = op.input(1);
    if (sizes.rank() != 1 || !IsSigned(sizes.dtype())) {
      return Invalid("shape must be a rank-1 tensor of signed integers");
    }
    dims = sizes.AsDims();
    if (!dims) return Invalid("shape must come from constants and Shape, not from a feed's values");
  }
  return Shape(dims->begin(), dims->end());
}

absl::StatusOr<Outputs> LowerReshape(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(Shape shape, RequestedShape(op));
  const std::string subject = "cannot reshape to " + FormatShape(shape) + ": ";
  Dim* inferred = nullptr;
  for (Dim& dim : shape) {
    if (dim.size().value_or(0) < -1) return Invalid(subject, "a size is negative");
    if (dim != -1) continue;
    if (inferred != nullptr) return Invalid(subject, "only one size may be -1");
    inferred = &(dim = 1);
  }
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), shape}));
  const Dim count = ElementCount(x.shape());
  if (inferred != nullptr) {
    const Dim others = ElementCount(shape);
    SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, others,
                                  subject + "beside a size of 0, -1 could stand for any size"));
    *inferred = count / others;
  }
  SG_RETURN_IF_ERROR(op.Require(ElementCount(shape), Guard::kEqual, count,
                                subject + "the number of elements must stay the same"));
  return x.Reshape(shape);
}

absl::StatusOr<Outputs> LowerShape(Lowering& op) {
  const Shape& shape = op.input(0).shape();
  return op.FromDims({shape.begin(), shape.end()}, {shape.size()});
}

constexpr OpDef kReshape{.name = "Reshape",
                         .inputs = {"x", "shape"},
                         .outputs = {"result"},
                         .attrs = {{"shape", AttrKind::kDims}},
                         .lower = LowerReshape,
                         .optional_inputs = 1};
constexpr OpDef kShape{"Shape", {"x"}, {"sizes"}, {}, LowerShape};

constexpr const OpDef* kOps[] = {&kReshape, &kShape};

}  // namespace

OpRegistry ShapeOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Reshape(const Operand& x, const Shape& shape) {
  internal::Attr attr{"shape", std::vector<Dim>(shape.begin(), shape.end())};
  if (const std::optional<Sizes> sizes = internal::Evaluate(shape, {})) {
    attr.value = std::vector<int64_t>(sizes->begin(), sizes->end());
  }
  return Apply(internal::kReshape, {&x}, {attr})[0];
}

Value ReshapeTo(const Operand& x, const Operand& sizes) {
  return Apply(internal::kReshape, {&x, &sizes})[0];
}

Value ShapeOf(const Operand& x) { return Apply(internal::kShape, {&x})[0]; }

}  // namespace stillgraph
