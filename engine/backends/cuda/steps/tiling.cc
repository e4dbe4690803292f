#include "stillgraph/engine/backends/cuda/steps/tiling.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::cuda {
namespace {

// Runs are cut into parts until there are this many threads, or each has only a few packs.
constexpr int64_t kEnoughThreads = 1 << 20, kFewPacks = 16;
// The sum of this many 16-bit terms fits a 32-bit Partial.
constexpr int64_t kMaxPacks = 1 << 15;
// A band of whole cache lines, and room in the block for several rows of it.
constexpr int64_t kMaxAcross = 32, kMinDown = kBlock / kMaxAcross;

// A few columns, such as an image's channels, are taken several rows at a time, so that every pack
// is full and aligned.
int64_t PeriodOf(const ReducedSpace& space) {
  if (space.ends_reduced) return space.lanes;
  if (space.columns > kMaxAcross * space.lanes) return space.columns;
  const int64_t period = std::lcm(space.columns, space.lanes);
  const bool is_long = space.reduced * space.columns >= 64 * period;
  const bool fits = space.runs <= kEnoughThreads / kMinDown * space.lanes / period;
  return is_long && fits ? period : space.columns;
}

}  // namespace

TiledSpace Tile(const ReducedSpace& space) {
  if (space.runs == 0 || space.columns == 0) {
    const Divider one = DivideBy(1);
    return {{.parts = one,
             .bands = one,
             .columns = one,
             .across = one,
             .group = one,
             .down = 1,
             .groups = kBlock},
            1};
  }
  const int64_t length = space.reduced * space.columns, period = PeriodOf(space);
  const int64_t rows = std::max<int64_t>(DivideUp(length, period), 1);
  const int64_t packs = DivideUp(period, space.lanes), bands = DivideUp(packs, kMaxAcross);
  const int64_t across = DivideUp(packs, bands);
  int64_t down = std::min(kBlock / across, DivideUp(rows, 4));
  if (space.ends_reduced) {
    // With rows enough to fill the GPU, a warp for each needs no barrier.
    const bool by_warps = space.runs >= kEnoughThreads / 128 && rows <= kMaxPacks;
    down = std::bit_ceil<uint64_t>(std::min<int64_t>(DivideUp(rows, 2), by_warps ? kWarp : kBlock));
  }

  const int64_t wanted = kEnoughThreads / space.runs / bands / (across * down);
  const int64_t cuts =
      std::max({std::min(wanted, rows / (down * kFewPacks)), DivideUp(rows, down * kMaxPacks)});
  const int64_t part_rows = RoundUp(DivideUp(rows, cuts), down), parts = DivideUp(rows, part_rows);
  const int64_t elements = space.runs * length;
  // A part, or a period, stands for 64 rows or more. And there are parts only until there are
  // enough threads, or to keep within kMaxPacks.
  const int64_t for_threads =
      space.ends_reduced ? kEnoughThreads / kWarp : kEnoughThreads / kMinDown * space.lanes;
  return {
      .tiling = {.tiles = space.runs * parts * bands,
                 .parts = DivideBy(parts),
                 .bands = DivideBy(bands),
                 .run_length = length,
                 .part_length = part_rows * period,
                 .period = period,
                 .columns = DivideBy(space.columns),
                 .across = DivideBy(across),
                 .group = DivideBy(across * down),
                 .down = down,
                 .groups = kBlock / (across * down)},
      .partials = space.ends_reduced ? parts : parts * (period / space.columns),
      .max_states = std::min(elements / 32, for_threads + elements / kMaxPacks),
  };
}

}  // namespace stillgraph::internal::cuda
