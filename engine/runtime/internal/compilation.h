// A graph compiled for one device and one set of feeds and fetches: the inside of an Executable.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/segments.h"
#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/runtime/backend/backend.h"
#include "stillgraph/engine/runtime/backend/weights.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/engine/runtime/internal/seeds.h"

namespace stillgraph::internal {

struct CompiledPhase : Phase {
  // Primitives with sizes to validate when binding; one for each distinct type.
  std::vector<PrimitiveId> sized_primitives;
  // The entries of the derived sizes that it uses, and the symbols that all its sizes come down to.
  // Those that nodes bind are apart, since they can change while the feeds' sizes do not.
  std::vector<int> derived;
  std::vector<std::string> fed_symbols, measured_symbols;
  int64_t checks = 0;
  std::unique_ptr<Module> module;
};

struct Compilation {
  // Compiles the variant of the graph for what is `known`. If a rank still depends on fed
  // values, the result computes those values instead of the fetches: see variants.h. That is an
  // error unless the options allow recompiling.
  static absl::StatusOr<std::shared_ptr<const Compilation>> Make(const Graph& original,
                                                                 const Device& device,
                                                                 const CompileOptions& options,
                                                                 const Specialisation& known = {});

  // `original` is the user's graph, of which `graph` may be a specialised copy.
  Compilation(const Graph& original, const Graph& graph, const Device& device);

  // About how much host memory it takes, beside its weights.
  int64_t EstimateBytes() const;

  // Extracts a part of the graph. Its inputs are the placeholders `fed`, and then any other values
  // that it cannot compute.
  Program Extract(absl::Span<const int> fed, absl::Span<const PrimitiveId> outputs,
                  absl::Span<const PrimitiveId> effects) const;
  // Runs the compiler's passes. `folded` keeps alive the constants that they compute.
  absl::Status Optimise(Program& program, Weights& folded) const;
  // Compiles and runs a program that no run needs again. Its arena and outputs must fit
  // `max_bytes`. The inputs are on the device, and the outputs on the host.
  struct Outcome {
    std::vector<Tensor> outputs;
    Fault fault;
  };
  absl::StatusOr<Outcome> RunOnce(const Program& program, Bindings bindings, TensorList inputs,
                                  int64_t max_bytes, Interruption& interruption) const;
  // Allocates on the device. The sizes must be valid.
  absl::StatusOr<Tensor> NewTensor(DType dtype, const Sizes& sizes) const;
  bool IsOnDevice(const Tensor& tensor) const {
    return SameMemory(TensorAccess::Where(tensor), device.accelerator().get());
  }
  // "expected a tensor on cuda:0, got one on the host".
  std::string WrongPlace(const Tensor& tensor) const;
  // For a message about a phase: drops the sizes that are yet to be measured, whose bindings are
  // only bounds or left from an earlier run, and works out the derived ones.
  Bindings BoundIn(const CompiledPhase& phase, Bindings bindings) const;
  // What to add to working memory that has been outgrown. Its pages cost nothing until they are
  // used, whereas each new allocation faults all of them in again. Memory that is counted gets
  // none.
  int64_t Headroom(int64_t needed) const;
  // The numbers of the phases as runs take them: each segment after those that it needs.
  std::vector<int> PhasesInOrder() const;
  bool has_control_flow() const { return segments.size() > 1; }
  const PlaceholderInfo& placeholder(size_t input) const {
    return graph->placeholders[placeholders[input]];
  }

  std::shared_ptr<const GraphData> graph;
  // Whether `graph` is a specialised copy, which only this compilation keeps alive.
  bool owns_graph;
  Device device;
  Weights weights;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  // If this variant only computes deciding inputs: for each fetch, the value-dependent node that
  // waits for it. Otherwise empty.
  std::vector<int> questions;
  // The placeholder behind each input of the program: those of `feeds`, then those that take their
  // defaults.
  std::vector<int> placeholders;
  // Whether only the side of an If needs each, so that a run that does not choose it may omit it.
  std::vector<bool> optional;
  std::vector<Tensor> defaults;  // The defaults of those placeholders, on the device.
  // Placeholders of a fixed shape that no run can feed. Their defaults are folded as constants.
  std::vector<int> fixed;
  std::vector<NodeSeed> seeds;
  std::optional<int64_t> memory_limit;
  // The memory of the graph's constants and defaults, which no output may overlap.
  ExtentSet constants;
  std::vector<PrimitiveId> results;  // The graph's primitive for each fetch.
  // For each fetch, the input whose memory it extends, or -1. Empty if there are none.
  std::vector<int> grown_from;
  std::vector<Segment> segments;
  std::vector<CompiledPhase> phases;
};

const std::vector<std::string>& FetchesOf(const Graph& graph, const Names& asked);

// The graph with a placeholder for each of the feeds, which may name other values.
absl::StatusOr<Graph> AsFed(const Graph& graph, const Names& feeds);

// The names of the placeholders that the fetches need, in the graph's order.
absl::StatusOr<std::vector<std::string>> FeedsFor(const Graph& graph,
                                                  absl::Span<const std::string> fetches);

absl::Status MissingFeed(const PlaceholderInfo& placeholder);

}  // namespace stillgraph::internal
