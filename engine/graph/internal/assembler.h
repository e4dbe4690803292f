// The one validator. The Builder, the file loader and specialisation all make graphs through it.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/engine/graph/internal/match_type.h"

namespace stillgraph::internal {

// A step that fails records its error, prefixed by `place`, and gives kPoisoned. A step that is
// given kPoisoned passes it on in silence, so one mistake makes one error.
class Assembler {
 public:
  ValueId AddPlaceholder(const PlaceholderInfo& placeholder, std::string_view place);
  ValueId AddConstant(const absl::StatusOr<Tensor>& value, std::string_view place);
  ValueId AddScalar(const Scalar& value);
  // For the body of a custom op: a value of the graph that the op is in, and that graph's symbols.
  ValueId Import(const GraphData& graph, ValueId id);
  void ImportIterations(const GraphData& graph, ValueId loop);
  void BeginBody(const GraphData& graph);
  // A body's inputs and symbols are not its own, so its Snapshot can be neither run nor saved.
  bool is_body() const { return is_body_; }
  // Whether a node is being added, as it is while the body of a custom op runs.
  bool is_lowering() const { return is_lowering_; }
  // Gives a value for each of the op's outputs. `name` is only for messages. For a custom op,
  // `make_body` takes the place of its own body.
  std::vector<ValueId> AddNode(Node node, std::string_view name = "",
                               const BodyMaker& make_body = nullptr);

  // Returns whether `value` now has that name.
  bool AddName(std::string_view name, ValueId value, std::string_view place);
  void HintName(ValueId value, std::string name) {
    if (value >= 0) data_.values[value].name_hint = std::move(name);
  }
  void MarkMerged(ValueId value) { data_.values[value].is_merged = true; }
  void AddFetch(std::string_view name, std::string_view place = "");
  // The values share one copy, also in a file.
  void AddLabels(absl::Span<const ValueId> values, const Labels& labels, std::string_view place);
  // For each value of another graph, `copies` has its copy here or a negative number.
  void CopyLabels(const GraphData& source, absl::Span<const ValueId> copies,
                  std::string_view place);

  // Nodes that name no loop go into the body of this one. It returns the one before.
  ValueId EnterLoop(ValueId iteration) { return std::exchange(open_loop_, iteration); }

  // Adds a node of another graph, whose inputs and loop are already this graph's. `meanings` says
  // what that graph's symbols stand for here, and learns those that the node binds.
  std::vector<ValueId> AddCopy(Node copy, const GraphData& source, const Node& original,
                               DimMap& meanings);
  // Rewrites the sizes among attributes that come from a graph or a file with those derived sizes.
  void Adopt(std::vector<Attr>& attrs, const DerivedSizes& derived, DimMap& meanings);

  ValueId Fail(std::string_view place, const absl::Status& error);
  bool has_errors() const { return !errors_.empty(); }

  // Sets the source location of all that follows, for an importer, whose own lines of C++ would
  // mean nothing to the user.
  void OverridePlace(std::string place) { place_ = std::move(place); }

  // For a caller that reports errors on the spot and goes on. If one of `steps` fails, what they
  // added is taken back, and the errors are returned and not kept. Only the last may add a name.
  std::vector<absl::Status> Attempt(absl::FunctionRef<void()> steps);

  // Every error so far, one to a line, with the code of the first.
  absl::Status status() const;

  // A copy of the graph so far, in which every value has a name.
  Graph Snapshot() const;

  const GraphData& data() const { return data_; }

 private:
  ValueId AddValue(ValueData value);
  absl::Status CheckSignature(const Node& node) const;
  absl::Status CheckScope(const Node& node) const;
  absl::StatusOr<std::vector<PrimitiveId>> Lower(Node& node, const BodyMaker& make_body);
  Dim WithoutSynonyms(const Dim& dim) const;

  GraphData data_;
  absl::flat_hash_set<std::string> fetched_;
  std::vector<absl::Status> errors_;
  std::string place_;
  ValueId open_loop_ = kOmitted;
  bool gave_up_ = false;  // A limit was passed, so further steps are ignored.
  bool is_body_ = false;
  bool is_lowering_ = false;
};

// What a copy of a node begins as: its inputs and its loop are looked up in `copies`.
Node CopyOf(const Node& node, absl::Span<const ValueId> copies);

}  // namespace stillgraph::internal
