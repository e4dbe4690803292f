// The part of a graph that one set of fetches needs: what a back end is asked to compile.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/graph/primitive.h"

namespace stillgraph::internal {

// Primitives in an order in which inputs come first. A Check has only its condition here.
struct Program {
  const Primitive& operator[](PrimitiveId id) const { return primitives[id]; }
  PrimitiveId size() const { return static_cast<PrimitiveId>(primitives.size()); }

  std::vector<Primitive> primitives;
  std::vector<PrimitiveId> inputs;   // A prim::Input for each feed, used or not.
  std::vector<PrimitiveId> outputs;  // May repeat, and may be inputs or constants.
  // For each output, the input whose memory it extends, or -1. Empty if there are none.
  std::vector<int> grown_from;
};

// Which nodes and placeholders some values depend on, by index.
struct Needed {
  std::vector<bool> nodes;
  std::vector<bool> placeholders;
};

Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values);

// Keeps what the outputs and effects need, and of primitives that compute the same, the first.
// The ids are the graph's. Each Conv is spelled out, unless `composites` asks for it.
Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs, absl::Span<const PrimitiveId> effects,
                       bool composites = false);

// Drops what no output, Check or Measure needs.
void Prune(Program& program);

// In order.
std::vector<PrimitiveId> ChecksOf(const Program& program);

// Copies parts of one program into others.
class ProgramCutter {
 public:
  explicit ProgramCutter(const Program& whole) : whole_(whole), copies_(whole.size(), -1) {}

  // All that `roots` need, back to the values that `is_given` picks. Those become the part's
  // inputs, and are listed in `given`. The part has no outputs yet.
  Program Cut(absl::Span<const PrimitiveId> roots, absl::FunctionRef<bool(PrimitiveId)> is_given,
              std::vector<PrimitiveId>& given);
  // Where a primitive is in the last part.
  PrimitiveId CopyOf(PrimitiveId id) const { return copies_[id]; }

 private:
  const Program& whole_;
  std::vector<PrimitiveId> copies_;
  std::vector<PrimitiveId> members_;
};

}  // namespace stillgraph::internal
