#include "stillgraph/engine/graph/internal/apply.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph::internal {
namespace {

// The assembler of the first valid Value, or else of the first poisoned one.
std::shared_ptr<Assembler> AssemblerOf(absl::Span<const Operand* const> operands) {
  std::shared_ptr<Assembler> found;
  for (const Operand* operand : operands) {
    const auto* value = std::get_if<Value>(&ValueAccess::Held(*operand));
    if (value && value->ok()) return ValueAccess::AssemblerOf(*value);
    if (value && found == nullptr) found = ValueAccess::AssemblerOf(*value);
  }
  return found;
}

ValueId AddOperand(Assembler& assembler, const Node& node, const Operand& operand) {
  const auto& held = ValueAccess::Held(operand);
  if (const auto* value = std::get_if<Value>(&held)) {
    return ValueAccess::IdIn(assembler, *value, node.place, node.op->name);
  }
  if (const auto* scalar = std::get_if<Scalar>(&held)) return assembler.AddScalar(*scalar);
  if (const auto* tensor = std::get_if<absl::StatusOr<Tensor>>(&held)) {
    return assembler.AddConstant(*tensor, absl::StrCat(node.place, ": ", node.op->name));
  }
  return kOmitted;
}

std::vector<Value> AddNode(std::shared_ptr<Assembler> assembler, Node node,
                           absl::Span<const Operand* const> operands) {
  if (assembler == nullptr) {
    // The error travels with the results, to whichever builder or Eval meets them.
    assembler = std::make_shared<Assembler>();
    assembler->Fail(node.place, Invalid(node.op->name, ": at least one operand must be a Value ",
                                        "from a Builder; Builder::Constant makes one"));
    return std::vector(node.op->OutputCount(node.attrs), ValueAccess::Make(assembler, kPoisoned));
  }
  for (const Operand* operand : operands) {
    node.inputs.push_back(AddOperand(*assembler, node, *operand));
  }
  const size_t required = node.op->input_names().size() - node.op->optional_inputs;
  while (!node.op->variadic && node.inputs.size() > required && node.inputs.back() == kOmitted) {
    node.inputs.pop_back();
  }
  std::vector<Value> outputs;
  for (const ValueId id : assembler->AddNode(std::move(node))) {
    outputs.push_back(ValueAccess::Make(assembler, id));
  }
  return outputs;
}

// Copies what the body of a custom op makes of constants, and returns the copy of each value. All
// that depends on a fed input, or on a symbol of the graph around it, comes out as kPoisoned.
std::vector<ValueId> CopyConstantPart(const GraphData& body, Assembler& copy) {
  std::vector<ValueId> copies(body.values.size(), kPoisoned);
  for (ValueId id = 0; id < copies.size(); ++id) {
    const ValueData& value = body.values[id];
    if (value.node >= 0 && body.nodes[value.node].outputs[0] == id) {
      const Node& node = body.nodes[value.node];
      std::ranges::copy(copy.AddNode(CopyOf(node, copies)), copies.begin() + id);
    }
    // This includes what has folded although it has a fed input, such as a fixed shape.
    const Tensor& known = body.primitives[value.primitive].known;
    if (copies[id] == kPoisoned && !known.is_null()) {
      copies[id] = value.scalar ? copy.AddScalar(*value.scalar) : copy.AddConstant(known, "");
    }
  }
  return copies;
}

}  // namespace

std::vector<Value> Apply(const OpDef& op, absl::Span<const Operand* const> operands,
                         std::vector<Attr> attrs) {
  return AddNode(AssemblerOf(operands),
                 {.op = &op, .attrs = std::move(attrs), .place = ValueAccess::Place(*operands[0])},
                 operands);
}

std::vector<Value> ApplyToAll(const OpDef& op, const Operands& operands, std::vector<Attr> attrs) {
  std::vector<const Operand*> each;
  for (const Operand& operand : ValueAccess::ListOf(operands)) each.push_back(&operand);
  return AddNode(AssemblerOf(each),
                 {.op = &op, .attrs = std::move(attrs), .place = ValueAccess::Place(operands)},
                 each);
}

std::vector<Value> ApplyAllIn(Builder& builder, const std::source_location& where, const OpDef& op,
                              std::vector<Attr> attrs, absl::Span<const Operand* const> operands) {
  return AddNode(ValueAccess::AssemblerOf(builder),
                 {.op = &op, .attrs = std::move(attrs), .place = PlaceOf(where)}, operands);
}

Value ApplyIn(Builder& builder, const std::source_location& where, const OpDef& op,
              std::vector<Attr> attrs, absl::Span<const Operand* const> operands) {
  return ApplyAllIn(builder, where, op, std::move(attrs), operands)[0];
}

absl::StatusOr<std::pair<Graph, std::string>> GraphOf(const Value& value) {
  const std::shared_ptr<Assembler>& assembler = ValueAccess::AssemblerOf(value);
  if (assembler == nullptr) return Invalid("the Value was never assigned");
  if (!value.ok()) return assembler->status();
  Assembler copy;
  ValueId id = ValueAccess::IdOf(value);
  if (assembler->is_body()) id = CopyConstantPart(assembler->data(), copy)[id];
  if (id == kPoisoned) {
    return Invalid("in the body of a custom op, Eval takes only what is made of constants; this ",
                   "Value depends on an input or a size that is not known until the graph runs");
  }
  const Graph graph = (assembler->is_body() ? copy : *assembler).Snapshot();
  return std::pair(graph, GraphAccess::Data(graph)->values[id].name);
}

}  // namespace stillgraph::internal
