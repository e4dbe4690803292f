// Ensembles of decision trees, such as boosted trees and random forests.
#pragma once

#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// Each is a constant. A root or a child is the number of a split, or -1 - n for leaf n. Every split
// and every leaf is in exactly one tree.
struct Forest {
  Operand roots = std::nullopt;  // Integers [trees].
  // Integers [splits, 4]: the feature, the left child, the right child, and 1 if a NaN goes left.
  Operand splits = std::nullopt;
  Operand thresholds = std::nullopt;  // Floats [splits]. A feature that is not above it goes left.
  Operand values = std::nullopt;      // Floats [leaves] or [leaves, width].
  // Optional, numbers [pairs, 2]: a split, and a value that goes left at it. A split that is listed
  // sends all other values right.
  Operand categories = std::nullopt;
  // Optional, integers [trees]: the group that each tree adds to, such as its class.
  Operand groups = std::nullopt;
};

struct TreeEnsembleResult {
  Value sums;    // f64 [..., groups * width], added up in the order of the trees.
  Value leaves;  // i32 [..., trees].
};

// Takes each row of x, floats [..., features], through the trees. Comparisons are exact, whatever
// the dtypes.
TreeEnsembleResult TreeEnsemble(const Operand& x, const Forest& forest);

}  // namespace stillgraph
