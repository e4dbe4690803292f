// What CompileOptions::state asks for, checked and resolved.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/derived_sizes.h"
#include "stillgraph/engine/runtime/executable.h"

namespace stillgraph::internal {

struct StatePlan {
  struct Entry {
    PlaceholderInfo feed;
    TensorType next;       // The type of its fetch.
    int length_axis = -1;  // The axis on which runs make it longer, if there is just one.
    bool grows = false;    // Whether the fetch grows in place.
  };

  // Rewrites the options into those of the compilation, whose first feeds and fetches are the
  // states'.
  static absl::StatusOr<std::shared_ptr<const StatePlan>> Make(const Graph& graph,
                                                               const Device& device,
                                                               CompileOptions& options);

  std::vector<Entry> entries;
  // What the caller's runs take and give.
  std::vector<std::string> feeds, fetches;
  std::vector<PlaceholderInfo> placeholders;
  DerivedSizes derived;  // Those of the user's graph, in which the entries' types are written.
};

}  // namespace stillgraph::internal
