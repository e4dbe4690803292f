// For what symbols cannot express: a copy of a graph in which some of them are numbers, and whose
// open nodes are closed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/dim_algebra.h"
#include "stillgraph/engine/graph/graph_data.h"

namespace stillgraph::internal {

// Whether its default, if it is not fed, is as good as a constant.
inline bool HasFixedDefault(const PlaceholderInfo& placeholder) {
  return !placeholder.default_value.is_null() &&
         placeholder.default_value.type() == placeholder.type;
}

// What earlier runs have shown of one set of feeds.
struct Specialisation {
  friend bool operator==(const Specialisation&, const Specialisation&) = default;

  bool empty() const { return sizes.empty() && answers.empty(); }
  void Add(const Specialisation& more) {
    sizes.insert(more.sizes.begin(), more.sizes.end());
    answers.insert(more.answers.begin(), more.answers.end());
  }

  Bindings sizes;
  absl::flat_hash_map<int, Sizes> answers;  // The deciding input of open nodes, by their index.
};

// An open node of the original, which waits for a value that the copy can compute.
struct Question {
  int node;
  std::string value;
};

struct Specialised {
  // No node of it is open. It has the fetches if there are no questions, and else all that can be
  // built without their answers.
  Graph graph;
  std::vector<Question> questions;
};

// Keeps every placeholder; but where `feeds` are listed, the defaults of the others count as known.
// Fails if a node that the fetches need breaks a rule. The side of an If that is not chosen may.
absl::StatusOr<Specialised> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                       const std::optional<std::vector<std::string>>& feeds,
                                       const Specialisation& known);

}  // namespace stillgraph::internal
