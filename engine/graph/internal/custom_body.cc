// An op with a body is lowered by running that in a builder of its own, and moving the primitives,
// guards and checks that come of it to the op's node.
#include <iterator>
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
  op.synonyms = body.synonyms;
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

// Leaves out the sizes of the graph around it, of which each body would otherwise hold a copy.
GraphData OwnPartOf(const GraphData& body) {
  GraphData own{.values = body.values, .nodes = body.nodes, .primitives = body.primitives};
  for (const auto& entry : body.symbols) {
    if (entry.second.node >= 0) own.symbols.insert(entry);
  }
  std::vector<std::string> used;
  for (const Node& node : body.nodes)
    std::ranges::move(SymbolsOf(node.attrs), std::back_inserter(used));
  for (const int index : body.derived.NeededFor(std::move(used)))
    own.derived.Add(body.derived.entries()[index].symbol, body.derived.entries()[index].meaning);
  return own;
}

absl::StatusOr<std::vector<ValueId>> CallBody(const Lowering& op, CustomOp::Call call,
                                              const CustomOp::Definition& definition) {
  const std::shared_ptr<Assembler>& body = ValueAccess::AssemblerOf(call.builder);
  for (ValueId input = 0; input < op.input_count(); ++input)
    call.inputs.push_back(ValueAccess::Make(body, input));
  SG_ASSIGN_OR_RETURN(const std::vector<Value> results,
                      Catching("the body", [&] { return definition.body(call); }));
  std::vector<ValueId> ids(results.size());
  for (size_t i = 0; i < ids.size(); ++i)
    ids[i] = ValueAccess::IdIn(*body, results[i], "", "an output");
  return ids;
}

}  // namespace

absl::StatusOr<Outputs> LowerBody(Lowering& op, CustomOp::Attributes attributes) {
  const CustomOp::Definition& definition = DefinitionOf(*op.node().op);
  Builder builder;
  const std::shared_ptr<Assembler> body = ValueAccess::AssemblerOf(builder);
  body->BeginBody(op.graph());
  for (const ValueId input : op.node().inputs) body->Import(op.graph(), input);
  body->ImportIterations(op.graph(), op.node().loop);
  const auto first_own = static_cast<ValueId>(body->data().values.size());

  SG_ASSIGN_OR_RETURN(std::vector<ValueId> ids,
                      op.make_body
                          ? op.make_body(*body)
                          : CallBody(op, {builder, {}, std::move(attributes)}, definition));
  if (const absl::Status status = body->status(); !status.ok()) {
    return Invalid("(", absl::StrReplaceAll(status.message(), {{"\n", ") ("}}), ")");
  }
  if (std::ranges::count(ids, kPoisoned) > 0) return Invalid("the body has no result");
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
      std::make_shared<CustomBody>(CustomBody{OwnPartOf(body->data()), first_own, std::move(ids)});
  return outputs;
}

}  // namespace stillgraph::internal
