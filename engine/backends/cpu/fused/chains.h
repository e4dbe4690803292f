// Translates runs of a region's f32 instructions into links for the chain kernel.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

class ChainWriter {
 public:
  // `uses` counts the readers of each register.
  ChainWriter(const Region& region, absl::Span<const int> uses) : region_(region), uses_(uses) {}

  // Whether an instruction can be part of a chain. A Select can if its condition is a comparison of
  // f32 that nothing else reads, which then joins the chain too.
  bool CanLink(int instruction) const;

  // Appends the links of instructions that can all be linked.
  void Write(absl::Span<const int> instructions, std::vector<Link>& links) const;

 private:
  Link::Operand OperandFor(int value) const;
  // The link for an instruction whose operand number `in_hand` is the chain's current value.
  Link LinkFor(const Region::Instruction& instruction, int in_hand) const;

  const Region& region_;
  absl::Span<const int> uses_;
};

}  // namespace stillgraph::internal
