// Chooses the shape of a region's tiles, and the order of its axes. Ranges in row-major order suit
// most regions. Boxes serve where ranges would use little of each cache line, as in a transpose, or
// little of each vector, as in a reduction over a short axis.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/fused/tile_access.h"
#include "stillgraph/engine/backends/cpu/fused/tiling.h"

namespace stillgraph::internal {

struct TileNeeds {
  Tiling::Limits limits;
  // Whether the tiles must be ranges of the axes as they are given, for positions to be counted.
  bool in_order = false;
  // Rows shorter than this are best reduced with the vectors across them.
  int64_t short_row = 0;
  // A larger limit on the elements of a tile that need not be copied, or 0: one whose columns are
  // reduced where they lie, or without reductions a single row.
  int64_t unbuffered_elements = 0;
};

// It may reorder the strides of `accesses`. The kept axes of a reduction stay in their order, and
// so do the reduced ones.
Tiling ChooseTiling(Sizes sizes, AxisSet reduced, absl::Span<TileAccess* const> accesses,
                    const TileNeeds& needs);

}  // namespace stillgraph::internal
