// The inside of a Graph: the nodes as they were written, and the primitives that they lowered to.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/internal/derived_sizes.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::internal {

using ValueId = int32_t;
inline constexpr ValueId kOmitted = -1;   // An optional input that is not given.
inline constexpr ValueId kPoisoned = -2;  // What a failed step leaves in place of its result.

// A rule about sizes that could not be proved at construction, and is checked when they are bound.
struct Guard {
  enum Relation : uint8_t {
    kEqual,
    kAtMost,
    kBroadcast,  // The sides are equal, or one of them is 1.
    kStretches,  // The sides are equal, or the left is 1.
  };

  bool Holds(const Bindings& bindings) const;

  Dim left;
  Relation relation;
  Dim right;
  std::string rule;
};

// A placeholder, a constant, or an output of a node.
struct ValueData {
  PrimitiveId primitive;
  int placeholder = -1;
  int node = -1;
  std::optional<Scalar> scalar;  // Set if it is an untyped constant.
  std::string name;              // Its first name.
  std::string name_hint;         // The name that it gets if it has none and no other takes that.
  bool any_rank = false;         // Its rank depends on a branch, so its shape means nothing.
  bool is_merged = false;        // An importer may have had its readers read its node's inputs.
  int labels = -1;               // An index into GraphData::labels.
};

struct CustomBody;

struct Node {
  // The shape or the branch of a value-dependent node is decided by values that only a run knows,
  // as with a Reshape to a fed shape. Its result has new symbols for the sizes that are in doubt.
  bool is_value_dependent() const { return deciding_input >= 0; }
  // Whether the runtime runs it, and no back end: a loop, or an If whose condition is not known.
  bool is_control() const { return !operands.empty(); }
  size_t OutputCount() const;

  const OpDef* op;
  std::vector<ValueId> inputs;
  std::vector<Attr> attrs;
  std::string place;        // Where the node was written, such as "model.cc:41".
  ValueId loop = kOmitted;  // The iteration of the innermost loop in whose body it lies.
  std::vector<ValueId> outputs;
  // For a control node, the primitive that it takes for each input, or kOmitted.
  std::vector<PrimitiveId> operands;
  std::vector<Guard> guards;
  std::vector<PrimitiveId> effects;  // Its Checks and Measures.
  // The symbols that its attributes come down to, which none of its inputs need have.
  std::vector<std::string> symbols;
  std::vector<std::string> seeds;  // The symbols that each run binds to new random numbers.
  // In a specialised copy: the results whose sizes were substituted into its attributes. Those
  // sizes hold only if the results' guards do.
  std::vector<ValueId> relies_on;
  int deciding_input = -1;  // The index of the input whose value decides the output's shape, or -1.
  // For an If whose condition is known, the index of the input that is not chosen; or -1.
  int unused = -1;
  bool any_rank = false;  // Whether the rank of its result depends on a branch.
  bool from_file = false;
  bool is_anonymous = false;  // The user never sees its name, so messages leave that out.
  std::shared_ptr<const void> keeps_op_alive;
  std::shared_ptr<const CustomBody> body;  // Set if its op is a custom one with a body.
};

// What binds a symbol that is not derived: the first placeholder that has it, or else a node.
struct SymbolSource {
  int placeholder = -1;
  int node = -1;
};

// Every list is in the order of construction, so whatever an entry refers to comes before it.
struct GraphData {
  const TensorType& TypeOf(ValueId value) const { return primitives[values[value].primitive].type; }

  // The NotFound error suggests a spelling, and calls the name a `role` such as "fetch".
  absl::StatusOr<ValueId> Find(std::string_view name, std::string_view role) const;
  // The same, and it refuses a value in the body of a loop.
  absl::StatusOr<ValueId> FindFetch(std::string_view name) const;
  absl::StatusOr<int> FindPlaceholder(std::string_view name) const;

  // Whether some symbol of it is bound by a node, and not by the feeds.
  bool DependsOnValues(const Dim& dim) const;
  std::vector<std::string> RootsOf(const Dim& dim) const { return derived.RootsOf(SymbolsOf(dim)); }
  // A derived symbol for a size, which must not be negative.
  Dim Named(const Dim& size);
  Dim Shortened(const Dim& size) { return IsLong(size) ? Named(size) : size; }

  // The iteration of the innermost loop whose body has the value, or kOmitted.
  ValueId LoopOf(ValueId value) const;
  ValueId LoopAround(ValueId loop) const { return nodes[values[loop].node].loop; }
  // Whether `inner` is the loop `outer`, or lies within it. All lie within kOmitted.
  bool IsWithin(ValueId inner, ValueId outer) const;

  // The whole message for a broken rule: "place: Op: rule; x is f32[2], y is f32[3]".
  absl::Status Blame(const Node& node, const absl::Status& rule, std::string_view node_name,
                     const Bindings& bindings) const;
  absl::Status Blame(int node, const absl::Status& rule, const Bindings& bindings) const;

  std::vector<PlaceholderInfo> placeholders;
  std::vector<ValueId> placeholder_values;
  std::vector<ValueData> values;
  std::vector<Node> nodes;
  std::deque<Primitive> primitives;
  absl::flat_hash_map<std::string, ValueId> by_name;
  std::vector<std::string> aliases;  // Names that are not their value's first.
  std::vector<std::string> fetches;
  std::vector<Labels> labels;
  absl::flat_hash_map<std::string, SymbolSource> symbols;
  DerivedSizes derived;
  DimMap synonyms;  // Names that attributes may use for sizes that have no symbol of their own.
  // In the body of a custom op: the iterations of the loops that the op is in.
  std::vector<ValueId> outer_iterations;
};

// What the body of a custom op made for one node. Files and copies of the graph have this, and not
// what the body would make if it ran again.
struct CustomBody {
  // Its first values stand for the node's inputs. It has only the symbols that its nodes bind, and
  // the derived sizes that their attributes use.
  GraphData graph;
  ValueId first_own;  // The first value that the body added.
  std::vector<ValueId> results;
};

// Lives as long as the user's last copy of a Graph, and then tells its observers. The GraphData
// cannot do that, since whatever was compiled from it keeps it alive.
struct GraphLifetime {
  struct Observer {
    virtual ~Observer() = default;
    virtual void OnDrop(const GraphData* graph) = 0;
  };

  explicit GraphLifetime(const GraphData* graph) : graph(graph) {}
  GraphLifetime(const GraphLifetime&) = delete;
  ~GraphLifetime();

  const GraphData* graph;
  std::vector<std::weak_ptr<Observer>> observers;
};

struct GraphAccess {
  static Graph Make(std::shared_ptr<const GraphData> data) { return Graph(std::move(data)); }
  static const std::shared_ptr<const GraphData>& Data(const Graph& graph) { return graph.data_; }
  static GraphLifetime& Lifetime(const Graph& graph) { return *graph.lifetime_; }
};

}  // namespace stillgraph::internal
