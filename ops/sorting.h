// Sorting, for every dtype. NaN is largest and the two zeros tie. In either direction, elements
// that tie keep their order.
#pragma once

#include <cstdint>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct SortOptions {
  int64_t axis = -1;
  bool descending = false;
};

Value Sort(const Operand& x, const SortOptions& options = {});
// The i64 positions that Sort takes its values from.
Value ArgSort(const Operand& x, const SortOptions& options = {});

struct TopKOptions {
  int64_t axis = -1;
  bool smallest = false;
  // An axis shorter than k then gives all its elements, and is no error.
  bool at_most = false;
};

struct TopKResult {
  Value values;
  Value indices;
};

// The k largest, largest first.
TopKResult TopK(const Operand& x, const Dim& k, const TopKOptions& options = {});

}  // namespace stillgraph
