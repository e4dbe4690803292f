#include "stillgraph/ops/tree_models/tree_models.h"
#include "stillgraph/tests/fuzz/graph_promises.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {

bool TryInput(std::string_view bytes) {
  absl::StatusOr<Graph> graph = ParseXgboost(bytes);
  if (!Accepted(graph.status())) graph = ParseLightGbm(bytes);
  if (!Accepted(graph.status())) return false;
  RequirePromisesOf(*graph);
  return true;
}

}  // namespace stillgraph::fuzz
