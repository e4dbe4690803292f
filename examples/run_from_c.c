// Runs buckets.txtpb through the C API.
#include <stdio.h>
#include <stdlib.h>

#include "stillgraph/c/api.h"

static void check(stillgraph_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", stillgraph_error_message(error));
  stillgraph_error_free(error);
  exit(1);
}

int main(int argc, char** argv) {
  stillgraph_graph* graph;
  stillgraph_executor* executor;
  check(stillgraph_graph_load(argc > 1 ? argv[1] : "buckets.txtpb", &graph));
  check(stillgraph_executor_new("cpu", 0, 0, &executor));

  float pixels[] = {0, 100, 255};
  int64_t shape[] = {1, 3};
  const stillgraph_feed feed = {"x", {pixels, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0}};
  const char* fetch = "bin";
  DLManagedTensorVersioned* result;
  check(stillgraph_executor_run(executor, graph, &feed, 1, &fetch, 1, &result));

  const int64_t* bin = (const int64_t*)result->dl_tensor.data;
  printf("%d %d %d\n", (int)bin[0], (int)bin[1], (int)bin[2]);  // 0 1 3

  result->deleter(result);
  stillgraph_executor_free(executor);
  stillgraph_graph_free(graph);
  return 0;
}
