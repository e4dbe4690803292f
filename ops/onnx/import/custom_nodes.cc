#include "stillgraph/ops/onnx/import/custom_nodes.h"

#include "absl/functional/overload.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"

namespace stillgraph::importer {

std::vector<std::string_view> AttributeNamesOf(const CustomOp& op) {
  std::vector<std::string_view> names;
  for (const auto& [name, usual] : internal::DefinitionOf(op.op_def()).attributes)
    names.push_back(name);
  return names;
}

Results ConvertCustom(const CustomOp& op, const NodeContext& call) {
  CustomOp::Attributes attributes;
  for (const auto& entry : internal::DefinitionOf(op.op_def()).attributes) {
    const std::string& name = entry.first;
    if (!call.Has(name)) continue;
    const auto fill = [](auto& list, const auto& given) {
      list.assign(given.begin(), given.end());
    };
    std::visit(absl::Overload{[&](bool& value) { value = call.Flag(name); },
                              [&](int64_t& value) { value = call.Int(name); },
                              [&](double& value) { value = call.Real(name); },
                              [&](std::string& value) { value = call.Text(name); },
                              [&](std::vector<int64_t>& list) { fill(list, call.IntList(name)); },
                              [&](std::vector<double>& list) { fill(list, call.RealList(name)); }},
               attributes[name] = entry.second);
  }
  return op(call.AllInputs(), attributes);
}

}  // namespace stillgraph::importer
