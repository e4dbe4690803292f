// The inside of an Executable.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/phases.h"
#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/extents.h"
#include "stillgraph/engine/core/tensor_access.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/runtime/backend.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/engine/runtime/weights.h"

namespace stillgraph::internal {

struct CompiledPhase : Phase {
  // Primitives with sizes to validate when binding; one for each distinct type.
  std::vector<PrimitiveId> sized_primitives;
  int64_t checks = 0;
  std::unique_ptr<Module> module;
};

struct Compilation {
  static absl::StatusOr<std::shared_ptr<const Compilation>> Make(const Graph& graph,
                                                                 const Device& device,
                                                                 const CompileOptions& options);
  // For a caller that will try again. If the graph leaves questions, this computes their answers in
  // place of the fetches.
  static absl::StatusOr<std::shared_ptr<const Compilation>> MakeFor(const Specialisation& known,
                                                                    const Graph& graph,
                                                                    const Device& device,
                                                                    const CompileOptions& options);

  // `original` is the user's graph, of which `graph` may be a specialised copy.
  Compilation(const Graph& original, const Graph& graph, const Device& device);

  // About how much host memory it takes, beside its weights.
  int64_t EstimateBytes() const;

  // Folds and fuses a part of the graph. `folded` keeps the values that this makes.
  absl::Status Optimise(Program& program, Weights& folded) const;
  // Compiles and runs a program that no run needs again. Its arena and outputs must fit
  // `most_bytes`. The inputs are on the device, and the outputs on the host.
  struct Outcome {
    std::vector<Tensor> outputs;
    Fault fault;
  };
  absl::StatusOr<Outcome> RunOnce(const Program& program, Bindings bindings, TensorList inputs,
                                  int64_t most_bytes, Interruption& interruption) const;
  // On the device. Its sizes must be valid.
  absl::StatusOr<Tensor> NewTensor(DType dtype, const Sizes& sizes) const;
  bool IsOnDevice(const Tensor& tensor) const {
    return SameMemory(TensorAccess::Where(tensor), device.accelerator().get());
  }
  // "expected a tensor on cuda:0, got one on the host".
  std::string WrongPlace(const Tensor& tensor) const;
  const std::vector<int>& grown_from() const { return phases[0].program.grown_from; }
  const PlaceholderInfo& placeholder(size_t input) const {
    return graph->placeholders[placeholders[input]];
  }
  // A part of the graph, whose inputs are `placeholders`.
  Program Extract(absl::Span<const PrimitiveId> outputs,
                  absl::Span<const PrimitiveId> effects) const;

  std::shared_ptr<const GraphData> graph;
  bool owns_graph;  // It is a specialised copy.
  Device device;
  Weights weights;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<int> questions;  // For each fetch, the open node that it is to decide; or none.
  // Behind each input of the program: those of `feeds`, then those that take their defaults.
  std::vector<int> placeholders;
  std::vector<Tensor> defaults;  // Of those, on the device.
  // Placeholders of a fixed shape that no run can feed. Their defaults are folded as constants.
  std::vector<int> fixed;
  std::optional<int64_t> memory_limit;
  ExtentSet constants;  // And defaults.
  std::vector<CompiledPhase> phases;
};

const std::vector<std::string>& FetchesOf(const Graph& graph, const Names& asked);

absl::Status MissingFeed(const PlaceholderInfo& placeholder);

}  // namespace stillgraph::internal
