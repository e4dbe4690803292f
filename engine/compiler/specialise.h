// Specialisation makes a copy of a graph in which defaults, some symbols and the deciding inputs of
// some nodes are constants. A run needs it only for an If whose sides differ in rank.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// Whether a placeholder's default, if it is not fed, can be treated as a constant.
inline bool HasFixedDefault(const PlaceholderInfo& placeholder) {
  return !placeholder.default_value.is_null() &&
         placeholder.default_value.type() == placeholder.type;
}

// What is known of one set of feeds.
struct Specialisation {
  friend bool operator==(const Specialisation&, const Specialisation&) = default;

  // The elements of a value-dependent node's deciding input, by the node's index.
  absl::flat_hash_map<int, Sizes> answers;
  // These two are for the tools that look at one run node by node. The second has the copy ask
  // about every value-dependent node outside the loops.
  Bindings sizes;
  bool asks_all = false;
};

// A value-dependent node of the original graph, and the value that it waits for, which the copy can
// compute.
struct Question {
  int node;
  std::string value;
};

struct Specialised {
  // It has the fetches if there are no questions, and otherwise all that can be built without their
  // answers.
  Graph graph;
  std::vector<Question> questions;
};

// Keeps every placeholder; but where `feeds` are listed, the defaults of the others count as known.
// Fails if a node that the fetches need breaks a rule. Errors on the side of an If that is not
// chosen are ignored.
absl::StatusOr<Specialised> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                       const std::optional<std::vector<std::string>>& feeds,
                                       const Specialisation& known);

}  // namespace stillgraph::internal
