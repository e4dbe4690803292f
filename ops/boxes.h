// Choosing among the boxes that a detector proposes.
#pragma once

#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// Both have rank 0.
struct SuppressionOptions {
  Operand above = std::nullopt;  // Only boxes with a higher score are considered.
  Operand most = std::nullopt;   // The most boxes to keep in each row.
};

// Which boxes to keep, as bools in the shape of `scores`, [..., n]. From the highest score down,
// a box is kept unless its intersection over union with one that was kept is above `threshold`.
// The boxes broadcast to [..., n, 4]; each is two opposite corners, and is measured in f32.
Value NonMaxSuppression(const Operand& boxes, const Operand& scores, const Operand& threshold,
                        const SuppressionOptions& options = {});

}  // namespace stillgraph
