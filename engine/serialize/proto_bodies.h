// Keeps what the body of a custom op made in a file, so that the graph opens where the op is
// unknown.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {

using TensorWriter =
    absl::FunctionRef<absl::Status(const std::string& name, const Tensor&, proto::Tensor&)>;

class BodyWriter {
 public:
  // The symbols that the bodies' attributes use are added to `symbols`.
  BodyWriter(const GraphData& graph, TensorWriter write, std::vector<std::string>& symbols)
      : graph_(graph), write_(write), symbols_(symbols) {}

  // `entry` is the node's, and has its inputs and outputs already.
  absl::Status Write(const Node& node, proto::Node& entry);

 private:
  using NameList = std::vector<std::string>;

  // Gives the names of the results, which are those `wanted` where a node of the body makes them.
  absl::StatusOr<NameList> Append(const CustomBody& body, NameList inputs, const NameList& wanted,
                                  proto::Body& out);
  absl::StatusOr<std::string> AddConstant(const std::optional<Scalar>& scalar, const Tensor& tensor,
                                          proto::Body& out);
  std::string NewName();

  const GraphData& graph_;
  TensorWriter write_;
  std::vector<std::string>& symbols_;
  int serial_ = 0;
};

// An op with the name and the signature that this node gives it. It needs a BodyMaker.
std::shared_ptr<const OpDef> OpOfSavedBody(const proto::Node& node, std::vector<Attr> attrs);

// Calls `visit` with each tensor that a BodyWriter would write for the node.
void ForEachBodyTensor(const Node& node, absl::FunctionRef<void(const Tensor&)> visit);

}  // namespace stillgraph::internal
