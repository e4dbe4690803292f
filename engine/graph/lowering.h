// What an op sees while it is added to a graph.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph_data.h"

namespace stillgraph::internal {

// The node's inputs have been counted and its attributes checked against the OpDef.
class Lowering : public Emitter {
 public:
  Lowering(GraphData& graph, Node& node)
      : Emitter(graph.primitives, static_cast<int>(graph.nodes.size())),
        graph_(graph),
        node_(node) {}

  bool has_input(int i) const { return i < node_.inputs.size() && node_.inputs[i] != kOmitted; }
  std::string_view input_name(int i) const { return node_.op->input(i); }
  // An untyped scalar appears here as a rank-0 tensor of Scalar::dtype().
  Expr input(int i) { return {this, graph_.values[node_.inputs[i]].primitive}; }
  const std::optional<Scalar>& scalar(int i) const { return graph_.values[node_.inputs[i]].scalar; }

  template <class T>
  std::optional<T> attr(std::string_view name) const {
    const auto found = std::ranges::find(node_.attrs, name, &Attr::name);
    const T* value = found == node_.attrs.end() ? nullptr : std::get_if<T>(&found->value);
    return value ? std::optional(*value) : std::nullopt;
  }
  bool flag(std::string_view name) const { return attr<bool>(name).value_or(false); }
  template <class Enum>
  Enum choice(std::string_view name) const {
    return static_cast<Enum>(ChoiceIndex(name));
  }

  // A rule about sizes. It is judged now if it can be, and otherwise when the sizes are bound.
  absl::Status Require(const Dim& left, Guard::Relation relation, const Dim& right,
                       std::string rule);

  // Requires that all the inputs broadcast against each other.
  absl::Status RequireBroadcast();

  // A rule about values, broken where `failed` is true. It is judged now if the condition and the
  // details are known, and otherwise in each run. The words are the same either way.
  absl::Status Check(Expr failed, absl::Span<const Expr> details, Describe describe);

 private:
  int ChoiceIndex(std::string_view name) const;

  GraphData& graph_;
  Node& node_;
};

}  // namespace stillgraph::internal
