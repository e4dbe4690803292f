// ONNX asks for nodes in order, but some of its own tools do not write them so.
#pragma once

#include <vector>

#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {

// Their indices, with each after those that it needs, and otherwise as they are. A cycle is left
// for the first of its nodes to report.
std::vector<int> InOrder(const google::protobuf::RepeatedPtrField<proto::onnx::NodeProto>& nodes);

}  // namespace stillgraph::importer
