// A list of primitives with inputs and outputs: what passes rewrite, and what a back end compiles.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

// Primitives in an order in which inputs come first. A Check has only its condition here.
struct Program {
  const Primitive& operator[](PrimitiveId id) const { return primitives[id]; }
  PrimitiveId size() const { return static_cast<PrimitiveId>(primitives.size()); }

  PrimitiveId Append(Primitive primitive) {
    primitives.push_back(std::move(primitive));
    return size() - 1;
  }

  std::vector<Primitive> primitives;
  std::vector<PrimitiveId> inputs;   // A prim::Input for each feed, used or not.
  std::vector<PrimitiveId> outputs;  // May repeat, and may be inputs or constants.
  // For each output, the feed whose memory it extends, or -1. Empty if there are none.
  std::vector<int> grown_from;
};

// Replaces the primitives, one at a time. `rewrite` is given a primitive's old id, and the
// primitive with its inputs renumbered for `result`. It appends what it likes to `result`, and
// returns the id that stands for the value from then on.
using Rewriter = absl::FunctionRef<PrimitiveId(PrimitiveId old_id, Primitive, Program& result)>;
void Rewrite(Program& program, Rewriter rewrite);

// Drops what no output or effect needs.
void Prune(Program& program);

// For each primitive, how many inputs of others and outputs of the program it is.
std::vector<int> UseCounts(const Program& program);

// The ids of the program's Checks, in order.
std::vector<PrimitiveId> ChecksOf(const Program& program);

// Copies parts of one program into others.
class ProgramCutter {
 public:
  explicit ProgramCutter(const Program& whole) : whole_(whole), copies_(whole.size(), -1) {}

  // All that `roots` need, back to the values that `is_given` picks. Those become the part's
  // inputs, and are listed in `given`. The part has no outputs yet.
  Program Cut(absl::Span<const PrimitiveId> roots, absl::FunctionRef<bool(PrimitiveId)> is_given,
              std::vector<PrimitiveId>& given);
  // The id of a primitive's copy in the part that was cut last.
  PrimitiveId CopyOf(PrimitiveId id) const { return copies_[id]; }

 private:
  const Program& whole_;
  std::vector<PrimitiveId> copies_;
  std::vector<PrimitiveId> members_;
};

}  // namespace stillgraph::internal
