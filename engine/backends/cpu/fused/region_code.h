// A region's body, ready to interpret: kernels for its instructions and a slot for each value.
// It does not depend on sizes, and all callers share it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/fused/folds.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

struct RegionCode {
  static absl::StatusOr<RegionCode> Compile(const Region& region);

  struct Load {
    int value;
    bool takes_splat;  // Whether all its users accept one splatted vector in place of a whole tile.
    bool has_one_reader;
  };
  // A known number that needs no load.
  struct Literal {
    alignas(kMaxVectorBytes) std::array<std::byte, kMaxVectorBytes> splat;
    int value;
  };
  struct Operation {
    enum Kind : uint8_t { kKernel, kChain, kFold, kGather };

    Kind kind;
    MapKernel kernel = nullptr;
    // The operands' registers. If there are fewer than three, the last is repeated.
    std::array<int, 3> operands = {};
    int result = -1;
    // For a chain, its range in `links`. For a fold or a gather, `first` indexes `folds` or
    // the region's gathers.
    int first = 0, last = 0;
    ChainKernel chain = nullptr;
  };
  // What one of the region's reductions reads.
  struct Terms {
    int value;
    bool squares;  // The terms are the exact squares of that register's elements.
  };
  struct SlotUse {
    int value;
    int slot;
  };

  // Runs an operation other than a gather on `count` elements. ChainCall describes the other
  // parameters.
  void Run(const Operation& call, std::byte* const* registers, const size_t* masks, size_t count,
           int streamed, bool goes_on) const {
    if (call.kind == Operation::kChain) {
      return call.chain({links.data() + call.first, links.data() + call.last, registers, masks,
                         count, streamed, goes_on});
    }
    if (call.kind == Operation::kFold) {
      const auto& [kernel, start, shift, list] = folds[call.first];
      return kernel({list.data(), list.data() + list.size(), start, shift, registers,
                     registers[call.result], count});
    }
    const auto [a, b, c] = call.operands;
    call.kernel({.data = {registers[a], registers[b], registers[c]},
                 .mask = {masks[a], masks[b], masks[c]},
                 .result = registers[call.result],
                 .count = count,
                 .stream = call.result == streamed});
  }

  const Region* region;
  // For each register, the register that holds its value. That is itself, unless it is a cast that
  // changes no bits.
  std::vector<int> holder;
  std::vector<Load> loads;
  std::vector<Literal> literals;
  std::vector<Operation> calls;
  std::vector<Link> links;
  std::vector<Fold> folds;
  int64_t folded_bytes = 0;  // The bytes that the folds read for each element.
  // For each gather, the dtype of its indices as it reads them.
  std::vector<DType> index_dtypes;
  std::vector<Terms> terms;
  // The slot of each computed register, which is reused once its value is dead. The first
  // `stored_uses` are registers that the region stores. They are pointed at their slots anew for
  // each tile, since TileStores::Redirect may have moved them.
  std::vector<SlotUse> slot_uses;
  size_t stored_uses = 0;
  // The bytes for each element of a tile. 0 marks a slot that holds only one block of a chain.
  std::vector<int> slot_widths;
  // For each register, its MapCall::mask. Every load is taken to be an array here; binding clears
  // the masks of those that turn out to be splats.
  std::vector<size_t> masks;
  // A register that only one store reads, and whose kernel can write it with non-temporal stores;
  // or -1.
  int streamable = -1;
  // The kernels have no remainder loops, so they need a multiple of this many elements.
  int64_t granule = 1;
  // The cost of computing one element, as the number of bytes that could be moved in that time.
  int64_t work = 0;
};

}  // namespace stillgraph::internal
