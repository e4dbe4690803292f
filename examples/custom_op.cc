// Defines an op from the public ones, saves a graph that uses it, loads that again and runs it.
//
//   custom_op VECTORS.npy GRAPH_TO_SAVE
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/examples/example_main.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;

namespace {

// Each vector of the last axis over its length.
sg::CustomOp::Result NormaliseBody(const sg::CustomOp::Call& call) {
  const sg::Value& x = call.inputs[0];
  if (!sg::IsFloat(x.dtype())) return absl::InvalidArgumentError("x must be a float");
  const sg::Value length = sg::Sqrt(sg::Sum(x * x, {.axes = {-1}, .keepdims = true}));
  return std::vector{x / sg::Maximum(length, std::get<double>(call.attributes.at("least")))};
}

absl::StatusOr<sg::NamedTensors> Run(const example::Paths& paths) {
  const sg::CustomOp normalise({.name = "example.Normalise",
                                .inputs = {"x"},
                                .outputs = {"unit"},
                                .attributes = {{"least", 1e-12}},
                                .body = NormaliseBody});
  sg::Builder b;
  const sg::Value vectors = b.Placeholder("vectors", sg::DType::kF32, {"count", "width"});
  const sg::Value unit = normalise({vectors}, {{"least", 1e-6}})[0];
  b.Fetch("cosines", sg::MatMul(unit, sg::Transpose(unit)));
  const absl::StatusOr<sg::Graph> built = b.Build();
  if (!built.ok()) return built.status();
  if (absl::Status saved = sg::SaveGraph(*built, paths[1]); !saved.ok()) return saved;

  const absl::StatusOr<sg::Graph> loaded = sg::LoadGraph(paths[1], {.custom_ops = {normalise}});
  if (!loaded.ok()) return loaded.status();
  const absl::StatusOr<sg::Tensor> feed = sg::LoadTensor(paths[0]);
  if (!feed.ok()) return feed.status();
  return sg::Executor(sg::Device::Cpu()).Run(*loaded, {{"vectors", *feed}});
}

}  // namespace

int main(int argc, char** argv) {
  return example::Main(argc, argv, {"VECTORS.npy", "GRAPH_TO_SAVE"}, Run);
}
