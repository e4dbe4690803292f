#include "stillgraph/ops/control.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

absl::Status RequireBool(Expr condition) {
  if (condition.dtype() == DType::kBool) return absl::OkStatus();
  return Invalid("condition must be bool; make one with a comparison or Cast");
}

absl::StatusOr<Outputs> LowerIf(Lowering& op) {
  const Expr condition = op.input(0);
  SG_RETURN_IF_ERROR(RequireBool(condition));
  if (ElementCount(condition.shape()) != 1) {
    return Invalid("condition must have one element; Where chooses element by element");
  }
  SG_RETURN_IF_ERROR(RequireOneDType(op, {1, 2}));
  const DType dtype = op.input(op.scalar(1) ? 2 : 1).dtype();
  SG_ASSIGN_OR_RETURN(const Expr x, InputInto(op, 1, dtype));
  SG_ASSIGN_OR_RETURN(const Expr y, InputInto(op, 2, dtype));
  const bool has_rank = !op.has_any_rank(1) && !op.has_any_rank(2);
  Node& node = op.node();
  if (has_rank && condition.is_known()) {
    const bool first = ElementAt<bool>(condition.primitive().known, 0);
    node.unused = first ? 2 : 1;
    SG_RETURN_IF_ERROR(op.NameSizes((first ? x : y).shape()).status());
    return first ? x : y;
  }
  node.deciding_input = 0;
  node.operands = {condition.id, x.id, y.id};
  node.any_rank = !has_rank || x.rank() != y.rank();
  if (node.any_rank && node.loop != kOmitted)
    return Invalid("in the body of a loop, x and y must have one rank");
  if (node.any_rank) return op.StandIn({dtype, {"..."}});
  Shape agreed = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (agreed[axis] != y.shape()[axis]) agreed[axis] = DimAlgebra::Invalid();
  }
  SG_ASSIGN_OR_RETURN(agreed, op.NameSizes(agreed));
  return op.StandIn({dtype, agreed});
}

absl::StatusOr<Outputs> LowerAssert(Lowering& op) {
  const Expr condition = op.input(0);
  SG_RETURN_IF_ERROR(RequireBool(condition));
  std::string message = op.attr<std::string>("message").value_or("the condition does not hold");
  if (!IsValidName(message)) return Invalid("message must be one line of UTF-8");
  // A guard comes in its turn among the rules about sizes, where a check would come after them all.
  const auto* map = condition.primitive().As<prim::Map>();
  if (map != nullptr && map->fn == MapFn::kEqual && ElementCount(condition.shape()) == 1) {
    const auto sizes = [&](int i) { return Expr{&op, condition.primitive().inputs[i]}.AsDims(); };
    if (const auto a = sizes(0), b = sizes(1); a && b && !condition.is_known()) {
      SG_RETURN_IF_ERROR(op.Require(a->front(), Guard::kEqual, b->front(), message));
      return op.input(1);
    }
  }
  const auto describe = [message](int64_t element, absl::Span<const Tensor> details) {
    const bool has_places = details[0].element_count() > 1;
    return message + (has_places ? PlaceIn("condition", details[0], element) : "");
  };
  SG_RETURN_IF_ERROR(op.Check(condition ^ condition.Like(true), {condition}, describe));
  return op.input(1);
}

constexpr OpDef kIf{.name = "If",
                    .inputs = {"condition", "x", "y"},
                    .outputs = {"result"},
                    .attrs = {kSymbolAttr},
                    .lower = LowerIf,
                    .doc =
                        "x if the one condition is true, and else y. [Only that "
                        "side](op-rules.md#branches) is computed, and "
                        "their shapes may differ",
                    .chooses = true};
constexpr OpDef kAssert{
    "Assert",    {"condition", "x"},
    {"result"},  {{"message", AttrKind::kString}},
    LowerAssert, "x; but an error with `message` unless the condition is true everywhere"};

constexpr const OpDef* kOps[] = {&kIf, &kAssert};

}  // namespace

OpRegistry ControlOps() { return kOps; }

}  // namespace internal

Value If(const Operand& condition, const Operand& x, const Operand& y) {
  return Apply(internal::kIf, {&condition, &x, &y})[0];
}

Value Assert(const Operand& condition, const Operand& x, std::string_view message) {
  return Apply(internal::kAssert, {&condition, &x}, {{"message", std::string(message)}})[0];
}

}  // namespace stillgraph
