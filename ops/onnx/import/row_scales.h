// Decides what OnnxOptions::row_scales means for each node. A scale for each row is right only if
// it reaches the sums of that same row, so any other use of a DynamicQuantizeLinear is refused.
#pragma once

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {

class RowScales {
 public:
  explicit RowScales(const pb::GraphProto& graph) { NoteUses(graph); }

  OwnScales For(const pb::NodeProto& node) const;

 private:
  struct Use {
    const pb::NodeProto* node;  // Null for an output of a graph.
    int input;
    bool Is(std::string_view op) const { return node != nullptr && node->op_type() == op; }
  };

  void NoteUses(const pb::GraphProto& graph);
  absl::Span<const Use> UsesOf(const pb::NodeProto& node, int output = 0) const;

  absl::flat_hash_map<std::string_view, std::vector<Use>> uses_;  // By name.
};

}  // namespace stillgraph::importer
