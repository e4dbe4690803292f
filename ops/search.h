// Finding where values belong in a sorted table.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct SearchOptions {
  // Count the elements that are not above a value, instead of those below it.
  bool right = false;
  // Give i32 instead of i64.
  bool out_int32 = false;
};

// For each value, the number of elements of `sorted` below it. NaN sorts last and equals NaN.
// `sorted` has rank 1, or is a batch of tables with the rank and leading sizes of `values`. If it
// is not sorted, the results are unspecified but in range.
//
// Takes floats and 32- and 64-bit integers. Two dtypes may mix if a third holds both exactly.
Value SearchSorted(const Operand& sorted, const Operand& values, const SearchOptions& options = {});

// SearchSorted(edges, values), for rank-1 edges.
Value Bucketize(const Operand& values, const Operand& edges, const SearchOptions& options = {});

}  // namespace stillgraph
