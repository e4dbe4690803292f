// The inside of a Context: binds sizes, provides memory, runs the phases, and puts faults into
// words.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/runtime/feeds.h"
#include "stillgraph/engine/runtime/overlaps.h"
#include "stillgraph/engine/runtime/phase_runner.h"

namespace stillgraph::internal {

class Runner {
 public:
  using SymbolSizes = absl::Span<const std::pair<std::string_view, int64_t>>;

  explicit Runner(std::shared_ptr<const Compilation> compilation);

  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                   Interruption& interruption);
  absl::Status Reserve(SymbolSizes sizes);

  // The bytes that a run of these sizes would need. Nothing is allocated.
  struct Needs {
    int64_t working, outputs;
  };
  absl::StatusOr<Needs> NeedsAt(SymbolSizes sizes);

  // If the last run failed only because a symbolic size turned out to be 1 in a broadcast: the
  // symbols that make up that size. A graph specialised to them gets past that point.
  const Bindings& sizes_to_specialise() const { return sizes_to_specialise_; }

 private:
  struct Fetch {
    int phase, output;
    bool depends_on_values = false;  // Its size does.
    int64_t most_elements = 0;
    bool allocated = false;  // By the current run.
  };

  const Primitive& ValueOf(const Fetch& fetch) const;
  int64_t MostBytes(const Fetch& fetch) const;

  // Binds the first phase, and the others as if every size that depends on values were at its most.
  absl::Status Bind();
  absl::Status BindPhase(PhaseRunner& runner);
  absl::Status CheckGuards(const Phase& phase);
  absl::Status Explain(const Guard& guard);
  void NoteSizesOfOne(const Guard& guard);
  absl::Status CheckLimit() const;
  absl::Status ProvideMemory();

  absl::Status RunPhases(absl::Span<Tensor> outputs, Interruption& interruption);
  absl::Status CheckOutput(size_t index, const Tensor& output) const;
  absl::Status FitOutput(size_t index, Tensor& output);
  absl::Status Describe(const Program& program, const Fault& fault,
                        Interruption& interruption) const;

  std::shared_ptr<const Compilation> compilation_;
  Feeds feeds_;
  OverlapCheck overlaps_;
  std::vector<PhaseRunner> phases_;
  std::vector<int64_t> most_bytes_;  // Of each phase's arena.
  std::vector<Fetch> fetches_;
  Footprint footprint_;  // Of all the phases.
  bool bound_ = false;
  size_t bound_phases_ = 0;  // So many are bound to the sizes that were last measured.
  Bindings bindings_;
  Bindings sizes_to_specialise_;
};

}  // namespace stillgraph::internal
