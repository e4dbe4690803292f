// What composing decides by names alone: where each placeholder's value comes from, and what
// everything is called afterwards.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::inspect {

// One of the graphs that are joined.
struct Part {
  const internal::GraphData& data() const { return *internal::GraphAccess::Data(graph); }

  std::string path;
  Graph graph;
};

// Where a placeholder's value comes from.
struct Source {
  enum Kind {
    kJoined,  // A value of an earlier part.
    kShared,  // A feed that an earlier part has too.
    kFed,     // A feed of its own.
  };

  Kind kind;
  int part;
  std::string name;  // The value's name in that part.
};

struct PartPlan {
  std::vector<Source> sources;  // For each placeholder.
  // Maps the part's own names to their names in the whole.
  absl::flat_hash_map<std::string, std::string> names;
  // Likewise for its symbols, where no join gives them a size.
  absl::flat_hash_map<std::string, std::string> symbols;
};

// A link is FETCH=FEED.
absl::StatusOr<std::vector<PartPlan>> PlanComposition(absl::Span<const Part> parts,
                                                      absl::Span<const std::string> links);

// Refuses a name that was a part's fetch, but in the whole is a feed.
absl::Status CheckFetchName(absl::Span<const Part> parts, absl::Span<const PartPlan> plans,
                            const std::string& name);

}  // namespace stillgraph::inspect
