// An op with a body is lowered by running that in a builder of its own, and moving the primitives,
// guards and checks that come of it to the op's node.
#include <utility>

#include "absl/strings/str_replace.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph::internal {
namespace {

// The first primitives of `body` stand for the op's inputs, and for the iterations of the loops
// that it is in. Returns where each primitive now is.
std::vector<PrimitiveId> Splice(const GraphData& body, Lowering& op) {
  op.graph().derived = body.derived;
  std::vector<PrimitiveId> moved(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) moved[i] = op.input(i).id;
  for (const Expr& iteration : op.Iterations()) moved.push_back(iteration.id);
  for (size_t id = moved.size(); id < body.primitives.size(); ++id) {
    Primitive primitive = body.primitives[id];
    for (PrimitiveId& input : primitive.inputs) input = moved[input];
    moved.push_back(op.Append(std::move(primitive)).id);
  }
  for (const Node& node : body.nodes) {
    for (Guard guard : node.guards) {
      guard.rule = absl::StrCat(node.op->name, ": ", guard.rule);
      op.node().guards.push_back(std::move(guard));
    }
    for (const std::string& symbol : node.symbols) {
      if (op.graph().symbols.contains(symbol)) op.node().symbols.push_back(symbol);
    }
    op.node().seeds.insert(op.node().seeds.end(), node.seeds.begin(), node.seeds.end());
    for (const PrimitiveId effect : node.effects) op.node().effects.push_back(moved[effect]);
  }
  return moved;
}

CustomBody KeptForSaving(const GraphData& body, int inputs, std::vector<ValueId> results) {
  CustomBody kept{inputs, {}, body.nodes, std::move(results)};
  for (const ValueData& value : body.values)
    kept.values.push_back(
        {value.scalar, value.node < 0 ? body.primitives[value.primitive].known : Tensor()});
  return kept;
}

}  // namespace

absl::StatusOr<Outputs> LowerBody(Lowering& op, CustomOp::Attributes attributes) {
  const CustomOp::Definition& definition = DefinitionOf(*op.node().op);
  Builder builder;
  const std::shared_ptr<Assembler> body = ValueAccess::AssemblerOf(builder);
  body->BeginBody(op.graph());
  CustomOp::Call call{builder, {}, std::move(attributes)};
  for (const ValueId input : op.node().inputs) {
    call.inputs.push_back(ValueAccess::Make(body, body->Import(op.graph(), input)));
  }
  body->ImportIterations(op.graph(), op.node().loop);

  SG_ASSIGN_OR_RETURN(const std::vector<Value> results,
                      Catching("the body", [&] { return definition.body(call); }));
  std::vector<ValueId> ids(results.size());
  for (size_t i = 0; i < ids.size(); ++i)
    ids[i] = ValueAccess::IdIn(*body, results[i], "", "an output");
  if (const absl::Status status = body->status(); !status.ok()) {
    return Invalid("(", absl::StrReplaceAll(status.message(), {{"\n", ") ("}}), ")");
  }
  if (!body->data().placeholders.empty()) return Invalid("the body cannot add a placeholder");
  if (!body->data().fetches.empty())
    return Invalid("the body cannot add a fetch; return it as an output");
  if (std::ranges::any_of(body->data().nodes, &Node::is_control)) {
    return Invalid("the body cannot have a loop, or a branch that depends on values that are fed");
  }
  if (ids.size() != definition.outputs.size()) {
    return Invalid("the body gave ", Counted(ids.size(), "output"), ", not ",
                   definition.outputs.size());
  }
  const std::vector<PrimitiveId> moved = Splice(body->data(), op);
  Outputs outputs;
  for (const ValueId id : ids) outputs.push_back({&op, moved[body->data().values[id].primitive]});
  op.node().body =
      std::make_shared<CustomBody>(KeptForSaving(body->data(), op.input_count(), std::move(ids)));
  return outputs;
}

}  // namespace stillgraph::internal
