#include "stillgraph/engine/graph/custom_op.h"

#include <utility>

#include "absl/strings/match.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"

namespace stillgraph {
namespace internal {
namespace {

AttrValue AsAttrValue(const CustomOp::Attribute& attribute) {
  return std::visit([](const auto& value) { return AttrValue(value); }, attribute);
}

absl::Status CheckDefinition(const CustomOp::Definition& definition) {
  if (!IsValidName(definition.name) || !absl::StrContains(definition.name, '.')) {
    return Invalid("the name of a custom op must have a dot in it, as in \"acme.Swish\"");
  }
  const bool has_kernel = definition.host || definition.cuda || definition.ascend;
  if (definition.outputs.empty() || (!definition.body && !has_kernel))
    return Invalid("a custom op needs a body or a kernel, and at least one output");
  if (definition.body && (has_kernel || definition.types))
    return Invalid("a custom op with a body can have no kernel, and no rule for its types");
  if (has_kernel && definition.attributes.contains("symbol"))
    return Invalid("an op with a kernel cannot name an attribute \"symbol\"");
  return absl::OkStatus();
}

CustomOp::Attributes AttributesOf(const Lowering& op, CustomOp::Attributes defaults) {
  for (auto& [name, attribute] : defaults) {
    const auto take = [&]<class T>(T& value) {
      if constexpr (std::is_same_v<T, double>) {
        value = op.number(name).value_or(value);
      } else if constexpr (std::is_same_v<T, std::vector<double>>) {
        value = op.attr<std::vector<int64_t>>(name) ? T() : op.attr<T>(name).value_or(value);
      } else {
        value = op.attr<T>(name).value_or(value);
      }
    };
    std::visit(take, attribute);
  }
  return defaults;
}

absl::StatusOr<Outputs> LowerCustom(Lowering& op) {
  const CustomOp::Definition& definition = DefinitionOf(*op.node().op);
  SG_RETURN_IF_ERROR(CheckDefinition(definition));
  return (definition.body ? LowerBody : LowerKernel)(op, AttributesOf(op, definition.attributes));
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
  // A graph's file keeps the names of the sizes that a kernel decides in this attribute.
  if (!kept.body) data->attrs.push_back({"symbol", internal::AttrKind::kString});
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
