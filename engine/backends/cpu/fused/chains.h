// Translates runs of a region's float instructions into links for the chain kernel.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

class ChainWriter {
 public:
  // `uses` counts the readers of each register, and `holder` is as in RegionCode.
  ChainWriter(const Region& region, absl::Span<const int> uses, absl::Span<const int> holder)
      : region_(region), uses_(uses), holder_(holder) {}

  // The dtype of a chain that has this instruction.
  DType DTypeOf(int instruction) const;

  // Whether an instruction can be part of a chain. A Select can if its condition is a comparison in
  // its own dtype that nothing else reads, which then joins the chain too.
  bool CanLink(int instruction) const;

  // Appends the links of instructions of one dtype that can all be linked.
  void Write(absl::Span<const int> instructions, std::vector<Link>& links) const;
  // Returns the registers that these links keep only for themselves, and offers spares to as many
  // of them as it can.
  std::vector<int> PlaceTemporaries(absl::Span<const int> instructions,
                                    absl::Span<Link> links) const;

 private:
  // The code of a cast to or from f32, if it has one.
  std::optional<Link::Code> CastCode(const Region::Instruction& instruction) const;
  Link::Operand OperandFor(int value) const;
  // The link for an instruction whose operand number `in_hand` is the chain's current value.
  Link LinkFor(const Region::Instruction& instruction, int in_hand) const;

  const Region& region_;
  absl::Span<const int> uses_, holder_;
};

}  // namespace stillgraph::internal
