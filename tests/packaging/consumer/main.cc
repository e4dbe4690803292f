// A user's program: it builds a graph, passes it through a file's bytes, and runs it.
#include <iostream>

#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

int main() {
  sg::Builder b;
  const sg::Value x = b.Placeholder("x", sg::DType::kF32, {"rows"});
  const sg::Value edges = b.Constant(sg::Tensor::Of<float>({0.25, 0.5, 0.75}));
  b.Fetch("bin", sg::SearchSorted(edges, x / 255, {.right = true}));
  // Each is 0, unless the engine was compiled with fused multiply-adds or with fast math.
  const sg::Value y = b.Placeholder("y", sg::DType::kF32, {});
  b.Fetch("fused", y * y - 0x1.002p0);
  b.Fetch("folded", sg::Where(sg::IsNan((y - y) / (y - y)), y - y, y));

  const absl::StatusOr<std::string> file = sg::SerializeGraph(*b.Build(), sg::GraphFormat::kText);
  const absl::StatusOr<sg::Graph> graph = sg::ParseGraph(*file);
  const sg::NamedTensors feeds{{"x", sg::Tensor::Of<float>({0, 100, 255})},
                               {"y", sg::Tensor::OfScalar(0x1.001p0f)}};
  for (const sg::Device& device : {sg::Device::Cpu(), sg::Device::Reference()}) {
    const absl::StatusOr<sg::NamedTensors> fetched = sg::Executor(device).Run(*graph, feeds);
    for (const auto& [name, tensor] : fetched.value()) std::cout << tensor.ToString() << "\n";
  }
  std::cout << sg::Executor(sg::Device::Cpu()).Run(*graph, feeds, {"bins"}).status() << "\n";
}
