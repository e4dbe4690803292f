// Specialisation, for what symbols cannot express: makes a copy of a graph in which some symbols
// are numbers, and in which value-dependent nodes are lowered with their deciding inputs as
// constants.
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

// The sizes and values that earlier runs have revealed for one set of feeds.
struct Specialisation {
  friend bool operator==(const Specialisation&, const Specialisation&) = default;

  bool empty() const { return sizes.empty() && answers.empty(); }

  Bindings sizes;
  // The elements of each value-dependent node's deciding input, by the node's index.
  absl::flat_hash_map<int, Sizes> answers;
  // The nodes whose answers are only guesses, in the order in which they were asked. The copy
  // confirms each before it does anything that the guess does not need, and fails if it is wrong.
  std::vector<int> guessed;
};

// A value-dependent node of the original graph, and the value that it waits for, which the copy can
// compute.
struct Question {
  int node;
  std::string value;
};

struct Specialised {
  // No node of this graph is value-dependent. It has the fetches if there are no questions, and
  // otherwise all that can be built without their answers.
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
