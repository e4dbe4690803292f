// The inside of an Executable.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/runtime/backend.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/engine/runtime/extents.h"

namespace stillgraph::internal {

struct Compilation {
  static absl::StatusOr<std::shared_ptr<const Compilation>> Make(const Graph& graph,
                                                                 const Device& device,
                                                                 const CompileOptions& options);

  std::shared_ptr<const GraphData> graph;
  Device device;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  // Behind each input of the program: those of `feeds`, then those that take their defaults.
  std::vector<int> placeholders;
  std::vector<int> guarded_nodes;
  // Primitives with sizes to validate when binding; one for each distinct type.
  std::vector<PrimitiveId> sized_primitives;
  ExtentSet constants;  // And defaults.
  Program program;
  std::unique_ptr<Module> module;
};

const std::vector<std::string>& FetchesOf(const Graph& graph, const Names& asked);

absl::Status MissingFeed(const PlaceholderInfo& placeholder);

}  // namespace stillgraph::internal
