#include "stillgraph/ops/onnx/import/node_order.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace stillgraph::importer {
namespace {

// Lists the names that the node reads, including those that its subgraphs use.
void ListNeeds(const proto::onnx::NodeProto& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const proto::onnx::AttributeProto& attribute : node.attribute()) {
    for (const proto::onnx::NodeProto& inner : attribute.g().node()) ListNeeds(inner, names);
    for (const proto::onnx::ValueInfoProto& output : attribute.g().output())
      names.push_back(output.name());
  }
}

}  // namespace

std::vector<int> InOrder(const google::protobuf::RepeatedPtrField<proto::onnx::NodeProto>& nodes) {
  absl::flat_hash_map<std::string_view, int> makers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (!name.empty()) makers.emplace(name, i);
    }
  }
  // Depth first, on a stack of our own.
  std::vector<std::pair<int, std::vector<std::string_view>>> path;
  std::vector<bool> seen(nodes.size());
  const auto visit = [&](int node) {
    if (seen[node]) return;
    seen[node] = true;
    ListNeeds(nodes[node], path.emplace_back(node, std::vector<std::string_view>()).second);
  };
  std::vector<int> order;
  for (int root = 0; root < nodes.size(); ++root) {
    for (visit(root); !path.empty();) {
      auto& [node, needs] = path.back();
      if (needs.empty()) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const auto maker = makers.find(needs.back());
      needs.pop_back();
      if (maker != makers.end()) visit(maker->second);
    }
  }
  return order;
}

}  // namespace stillgraph::importer
