// A custom op is lowered by running its body in a builder of its own, and moving the primitives,
// guards and checks that come of it to the op's node.
#include "stillgraph/engine/graph/custom_op.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph {
namespace internal {

struct CustomOpData : CustomSignature {
  CustomOp::Definition definition;
  OpDef op;
};

namespace {

AttrValue AsAttrValue(const CustomOp::Attribute& attribute) {
  return std::visit([](const auto& value) { return AttrValue(value); }, attribute);
}

absl::Status CheckDefinition(const CustomOp::Definition& definition) {
  if (!IsValidName(definition.name) || !absl::StrContains(definition.name, '.')) {
    return Invalid("the name of a custom op must have a dot in it, as in \"acme.Swish\"");
  }
  if (definition.outputs.empty() || !definition.body) {
    return Invalid("a custom op needs a body and at least one output");
  }
  return absl::OkStatus();
}

CustomOp::Attributes AttributesOf(const Lowering& op, CustomOp::Attributes defaults) {
  for (auto& [name, attribute] : defaults) {
    const auto take = [&]<class T>(T& value) {
      if constexpr (std::is_same_v<T, double>) {
        value = op.number(name).value_or(value);
      } else {
        value = op.attr<T>(name).value_or(value);
      }
    };
    std::visit(take, attribute);
  }
  return defaults;
}

CustomOp::Result RunBody(const CustomOp::Definition& definition, const CustomOp::Call& call) {
  try {
    return definition.body(call);
  } catch (const std::exception& error) {
    return Invalid("the body threw ", Quoted(error.what()));
  } catch (...) {
    return Invalid("the body threw something that is not a std::exception");
  }
}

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

absl::StatusOr<Outputs> LowerCustom(Lowering& op) {
  const auto& definition = static_cast<const CustomOpData*>(op.node().op->custom)->definition;
  SG_RETURN_IF_ERROR(CheckDefinition(definition));
  Builder builder;
  const std::shared_ptr<Assembler> body = ValueAccess::AssemblerOf(builder);
  body->BeginBody(op.graph());
  CustomOp::Call call{builder, {}, AttributesOf(op, definition.attributes)};
  for (const ValueId input : op.node().inputs) {
    call.inputs.push_back(ValueAccess::Make(body, body->Import(op.graph(), input)));
  }
  body->ImportIterations(op.graph(), op.node().loop);

  SG_ASSIGN_OR_RETURN(const std::vector<Value> results, RunBody(definition, call));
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
  return outputs;
}

}  // namespace
}  // namespace internal

CustomOp::CustomOp(Definition definition) {
  auto data = std::make_shared<internal::CustomOpData>();
  const Definition& kept = data->definition = std::move(definition);
  data->inputs.assign(kept.inputs.begin(), kept.inputs.end());
  data->outputs.assign(kept.outputs.begin(), kept.outputs.end());
  // Even a faulty op gives a Value, to carry its error.
  if (data->outputs.empty()) data->outputs.emplace_back("result");
  for (const auto& [name, value] : kept.attributes) {
    data->attrs.push_back(
        {name, static_cast<internal::AttrKind>(internal::AsAttrValue(value).index())});
  }
  data->op = {.name = kept.name, .lower = internal::LowerCustom, .custom = data.get()};
  data_ = std::move(data);
}

std::vector<Value> CustomOp::operator()(const Operands& inputs,
                                        const Attributes& attributes) const {
  std::vector<internal::Attr> attrs;
  for (const auto& [name, value] : attributes)
    attrs.push_back({name, internal::AsAttrValue(value)});
  return internal::ApplyToAll(data_->op, inputs, std::move(attrs));
}

const internal::OpDef& CustomOp::op_def() const { return data_->op; }

}  // namespace stillgraph
