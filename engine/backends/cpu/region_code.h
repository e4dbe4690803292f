// A region's body, ready to interpret: a kernel for each instruction and a slot for each value.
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
  struct Call {
    MapKernel kernel;
    std::array<int, 3> operands;  // Registers; the last repeats if there are fewer.
    int result;
    int slot = -1;
  };

  const Region* region;
  // The register that holds each one's value: itself, unless it is a cast that changes no bits.
  std::vector<int> holder;
  std::vector<Load> loads;
  std::vector<Call> calls;
  // The element width of each slot for results. A slot is reused when its value is dead.
  std::vector<int> slot_widths;
  // A register that nothing but one store reads, and whose kernel can stream it; or -1.
  int streamable = -1;
  // Kernels have no tails: they take a multiple of so many elements.
  int64_t granule = 1;
};

}  // namespace stillgraph::internal
