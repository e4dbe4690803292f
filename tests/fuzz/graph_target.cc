#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tests/fuzz/graph_promises.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {

bool TryInput(std::string_view bytes) {
  const absl::StatusOr<Graph> graph = ParseGraph(bytes);
  if (!Accepted(graph.status())) return false;
  RequirePromisesOf(*graph);
  return true;
}

}  // namespace stillgraph::fuzz
