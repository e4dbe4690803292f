// The one validator. The Builder, the file loader and specialisation all make graphs through it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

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
  void BeginBody(const GraphData& graph);
  // A body's inputs and symbols are not its own, so its Snapshot can be neither run nor saved.
  bool is_body() const { return is_body_; }
  // Gives a value for each of the op's outputs. `name` is only for messages.
  std::vector<ValueId> AddNode(Node node, std::string_view name = "");

  // Returns whether `value` now has that name.
  bool AddName(std::string_view name, ValueId value, std::string_view place);
  void AddFetch(std::string_view name);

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
  absl::StatusOr<std::vector<PrimitiveId>> Lower(Node& node);

  GraphData data_;
  absl::flat_hash_set<std::string> fetched_;
  std::vector<absl::Status> errors_;
  std::string place_;
  bool gave_up_ = false;  // A limit was passed, so further steps are ignored.
  bool is_body_ = false;
  bool is_lowering_ = false;
};

// Checks that a tensor can stand for a placeholder, and binds the symbols that are not yet bound.
absl::Status MatchType(const TensorType& type, const Tensor& tensor, Bindings& bindings);

}  // namespace stillgraph::internal
