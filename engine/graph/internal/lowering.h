// What an op sees while it is added to a graph.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

class Assembler;

// Adds the nodes of a custom op's body, whose first values are the op's inputs, and gives its
// results.
using BodyMaker = std::function<std::vector<ValueId>(Assembler& body)>;

// The node's inputs have been counted and its attributes checked against the OpDef.
class Lowering : public Emitter {
 public:
  Lowering(GraphData& graph, Node& node)
      : Emitter(graph.primitives, static_cast<int>(graph.nodes.size())),
        graph_(graph),
        node_(node) {}

  bool has_input(int i) const { return i < node_.inputs.size() && node_.inputs[i] != kOmitted; }
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  std::string input_name(int i) const { return node_.op->InputName(i); }
  // An untyped scalar appears here as a rank-0 tensor of Scalar::dtype().
  Expr input(int i) { return {this, graph_.values[node_.inputs[i]].primitive}; }
  const std::optional<Scalar>& scalar(int i) const { return graph_.values[node_.inputs[i]].scalar; }

  template <class T>
  std::optional<T> attr(std::string_view name) const {
    const T* value = FindAttr<T>(node_.attrs, name);
    return value ? std::optional(*value) : std::nullopt;
  }
  bool flag(std::string_view name) const { return attr<bool>(name).value_or(false); }
  // These read attributes of the kinds kFloat, kSize and kDims, in whichever form they were given.
  std::optional<double> number(std::string_view name) const;
  std::optional<Dim> size(std::string_view name) const;
  std::optional<Shape> sizes(std::string_view name) const;
  template <class Enum>
  Enum choice(std::string_view name) const {
    return static_cast<Enum>(ChoiceIndex(name));
  }

  // A rule about sizes. It is judged now if it can be, and otherwise when the sizes are bound.
  absl::Status Require(const Dim& left, Guard::Relation relation, const Dim& right,
                       std::string rule);

  // Requires that all the inputs, or two shapes, broadcast against each other.
  absl::Status RequireBroadcast();
  absl::Status RequireBroadcast(absl::Span<const Dim> a, absl::Span<const Dim> b);
  // Broadcasts `x` to a shape, and requires that it can be.
  absl::StatusOr<Expr> Broadcast(Expr x, const Shape& to, std::string_view name);

  // A rule about values, broken where `failed` is true. It is judged now if the condition and the
  // details are known, and otherwise in each run. The words are the same either way.
  absl::Status Check(Expr failed, absl::Span<const Expr> details, Describe describe);
  // As Check, but it is never evaluated at construction.
  void CheckInRuns(Expr failed, absl::Span<const Expr> details, Describe describe);

  // A size that depends on values: a new symbol, which a run binds to `count`. The attribute
  // "symbol" names it, and is filled in if absent, so that a saved graph keeps the name. A node
  // that measures more than one size gives the others an `ending` for that name.
  absl::StatusOr<Dim> Measure(Expr count, const Dim& most, const std::string& ending = "");

  // An i64 of rank 0, which each run draws anew.
  Expr NewSeed();
  // The iterations of the loops that the node is in.
  std::vector<Expr> Iterations();

  // The sizes of the result, with a new symbol for each invalid one, which the node is to bind. The
  // attribute "symbol" names every size, as in Measure but with the axis after a dot.
  absl::StatusOr<Shape> NameSizes(Shape sizes);
  // The same, where the new symbols are bound to the elements of `values`, an i64 of rank 1.
  absl::StatusOr<Shape> MeasureSizes(const Shape& sizes, Expr values);
  // The attribute "symbol", which is filled in if absent. Each of `endings` makes a symbol of it.
  absl::StatusOr<std::string> NewSymbolName(std::string_view stem,
                                            absl::Span<const std::string> endings);
  // A result of a control node, which the runtime provides.
  Expr StandIn(TensorType type) { return Append({prim::Input{}, std::move(type)}); }
  bool has_any_rank(int i) const { return graph_.values[node_.inputs[i]].any_rank; }

  // For an op that is made of other ops.
  GraphData& graph() { return graph_; }
  Node& node() { return node_; }
  BodyMaker make_body;  // Set if the body comes from a file or from another graph.

  // What the Assembler declares if the node is added: the symbols that a control node binds, and
  // the names of sizes that needed no symbol.
  std::vector<std::string> new_symbols;
  DimMap synonyms;

 private:
  int ChoiceIndex(std::string_view name) const;

  GraphData& graph_;
  Node& node_;
};

}  // namespace stillgraph::internal
