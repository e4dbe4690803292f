// A program with an older Abseil, protobuf and Highway of its own, which it uses between our calls.
#include <iostream>
#include <string_view>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wrappers.pb.h"
#include "hwy/targets.h"
#include "stillgraph/c/api.h"

// With this, its Highway finds no target that ours could run.
static void UseOwnLibraries() {
  hwy::DisableTargets(~int64_t{0});
  google::protobuf::Int32Value number;
  google::protobuf::TextFormat::ParseFromString("value: 7", &number);
  std::cout << absl::NotFoundError(number.ShortDebugString()) << "\n";
}

int main(int, char** argv) {
  std::cout << ABSL_LTS_RELEASE_VERSION << " " << GOOGLE_PROTOBUF_VERSION << "\n";
  UseOwnLibraries();
  stillgraph_graph* graph;
  stillgraph_executor* executor;
  if (stillgraph_graph_load(argv[1], &graph) || stillgraph_executor_new("cpu", 0, 0, &executor)) {
    return 1;
  }
  float pixels[] = {0, 255, 255};
  int64_t shape[] = {1, 3};
  const stillgraph_feed feed = {"x", {pixels, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape}};
  DLManagedTensorVersioned* results[2];
  if (stillgraph_executor_run(executor, graph, &feed, 1, nullptr, 2, results)) return 1;
  std::cout << *static_cast<float*>(results[1]->dl_tensor.data) << "\n"
            << stillgraph_error_message(stillgraph_graph_parse("nod {}", 6, &graph)) << "\n";
  UseOwnLibraries();
  // The importers throw and catch, which needs the library's unwind tables.
  const std::string_view model = R"({"learner": {"gradient_booster": 1)";
  std::cout << stillgraph_error_code(stillgraph_graph_parse(model.data(), model.size(), &graph))
            << "\n";
}
