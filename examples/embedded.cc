// Runs a graph that was checked and put inside this program when it was built.
#include <iostream>

#include "examples/buckets_graph.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

absl::StatusOr<sg::NamedTensors> BucketsOfAPixel() {
  const absl::StatusOr<sg::Graph> graph = examples::BucketsGraph();
  if (!graph.ok()) return graph.status();
  const absl::StatusOr<sg::Tensor> pixel = sg::Tensor::Of<float>({1, 3}, {0, 100, 255});
  if (!pixel.ok()) return pixel.status();
  return sg::Executor(sg::Device::Cpu()).Run(*graph, {{"x", *pixel}});
}

int main() {
  const absl::StatusOr<sg::NamedTensors> fetched = BucketsOfAPixel();
  if (!fetched.ok()) {
    std::cerr << fetched.status().message() << '\n';
    return 1;
  }
  std::cout << (*fetched)["bin"].ToString() << '\n';
}
