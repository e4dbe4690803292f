// Nodes that stand for a user's own ops.
#pragma once

#include <string_view>
#include <vector>

#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

std::vector<std::string_view> AttributeNamesOf(const CustomOp& op);

// Each attribute is read as the kind of its default. A bool is an integer in the file.
Results ConvertCustom(const CustomOp& op, const NodeContext& call);

}  // namespace stillgraph::importer
