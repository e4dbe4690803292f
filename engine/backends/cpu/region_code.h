// A region's body, ready to interpret: kernels for its instructions and a slot for each value.
// It does not depend on sizes, and all callers share it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/compiler/plan.h"

namespace stillgraph::internal {

struct RegionCode {
  static absl::StatusOr<RegionCode> Compile(const Region& region);

  struct Load {
    int value;
    bool takes_splat;  // All its users can make do with one vector that stands for the tile.
  };
  // A known number that needs no load.
  struct Literal {
    alignas(kMaxVectorBytes) std::array<std::byte, kMaxVectorBytes> splat;
    int value;
  };
  struct Call {
    enum Kind : uint8_t { kKernel, kChain, kGather };

    Kind kind;
    MapKernel kernel = nullptr;
    // Registers; the last repeats if there are fewer.
    std::array<int, 3> operands = {};
    int result = -1;
    // A chain's links. For a gather, `first` counts the region's.
    int first = 0, last = 0;
  };
  // What one of the region's reductions reads.
  struct Terms {
    int value;
    bool squares_bytes;  // The terms are the squares of that register's u8 elements.
  };
  struct Home {
    int value;
    int slot;
  };

  // One that is not a gather, on `count` elements. The rest is as in ChainCall.
  void Run(const Call& call, std::byte* const* registers, const size_t* masks, size_t count,
           int streamed, bool goes_on) const {
    if (call.kind == Call::kChain) {
      return chain({links.data() + call.first, links.data() + call.last, registers, masks, count,
                    streamed, goes_on});
    }
    const auto [a, b, c] = call.operands;
    call.kernel({.data = {registers[a], registers[b], registers[c]},
                 .mask = {masks[a], masks[b], masks[c]},
                 .result = registers[call.result],
                 .count = count,
                 .stream = call.result == streamed});
  }

  const Region* region;
  // The register that holds each one's value: itself, unless it is a cast that changes no bits.
  std::vector<int> holder;
  std::vector<Load> loads;
  std::vector<Literal> literals;
  std::vector<Call> calls;
  std::vector<Link> links;
  std::vector<Terms> terms;
  ChainKernel chain = nullptr;
  // Of the results that go to memory, those that are stored first. A slot is reused when its value
  // is dead.
  std::vector<Home> homes;
  size_t stored_homes = 0;
  std::vector<int> slot_widths;
  // A register that nothing but one store reads, and whose kernel can stream it; or -1.
  int streamable = -1;
  // Kernels have no tails: they take a multiple of so many elements.
  int64_t granule = 1;
  // An element takes about as long to compute as so many bytes do to move.
  int64_t work = 0;
};

}  // namespace stillgraph::internal
