// The CPU's inner loops. Each is compiled for several instruction sets, and each lookup here
// returns the best one for this processor. None allocates, fails or starts a thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/graph/primitive.h"

namespace stillgraph::internal {

// No target that we build for has longer vectors.
inline constexpr int64_t kMaxVectorBytes = 64;

// The instruction set that lookups now choose, as one of Highway's target bits.
int64_t DispatchedTarget();

// ---- Element-wise

struct MapCall {
  const void* data[3];
  // ANDed with each index. All ones for an array; zero for one vector that stands for all, which
  // only kernels of several operands accept.
  size_t mask[3];
  void* result;
  // Kernels have no loop for a tail: so many of the narrower of the result's elements and the last
  // operand's must fill whole longest vectors.
  size_t count;
  // Write the result, which is then aligned, past the caches. Casts do not.
  bool stream;
};

using MapKernel = void (*)(const MapCall& call);

// `dtype` is that of the last operand.
MapKernel FindMapKernel(MapFn fn, DType dtype);
// For operands x, y and z: z + x * y, or z - x * y. Floats round after each operation.
MapKernel FindMultiplyAddKernel(bool subtract, DType dtype);
MapKernel FindCastKernel(DType from, DType to);

// ---- Moving elements of one width

inline constexpr int kMaxBundle = 4;

struct MoveKernels {
  // Strides count elements.
  void (*copy_line)(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                    int64_t count);
  // Between a dense matrix of 2 to kMaxBundle columns, and an array for each column. With `stream`,
  // the matrix may be written past the caches.
  void (*deinterleave)(const void* from, void* const* to, int columns, int64_t rows);
  void (*interleave)(const void* const* from, void* to, int columns, int64_t rows, bool stream);
  // Copies bytes past the caches. Other threads may not see them until FlushStreams().
  void (*stream)(const void* from, void* to, int64_t bytes);
};

MoveKernels FindMoveKernels(int width);
void FlushStreams();

// ---- Reductions

// Arrays of running results. A sum has only `low`, as u64 or f64. Extremes have `low` and `high` in
// the input's dtype, and their positions if those are wanted.
struct Accumulators {
  void* low = nullptr;
  void* high = nullptr;
  int64_t* low_at = nullptr;
  int64_t* high_at = nullptr;
};

// Both take a dense matrix, whose reduced axis begins at position `first`.
struct ReduceKernels {
  using Kernel = void (*)(const void* matrix, int64_t rows, int64_t columns, int64_t first,
                          const Accumulators& into);
  Kernel each_row;
  Kernel each_column;
  int64_t block;  // each_column is fastest on a multiple of so many columns.
};

ReduceKernels FindSumKernels(DType dtype);
ReduceKernels FindExtremeKernels(DType dtype);

// ---- Searching

// A sorted table, and maybe sparser and sparser samples of it. A node is a cache line of keys, and
// each level has the last key of every node of the level below, bar the last node.
struct SearchTree {
  static constexpr int64_t kNodeBytes = 64;
  static constexpr int kMaxLevels = 22;  // Nodes of 8 keys, and tables of up to 2^63.

  int levels = 1;
  const void* keys[kMaxLevels];  // Level 0 is the table.
  int64_t sizes[kMaxLevels];
};

// Descends the tree if its top level is a single node, and otherwise bisects the table.
using SearchKernel = void (*)(const SearchTree& tree, const void* values, int64_t count,
                              void* indices, DType index_dtype);

SearchKernel FindSearchKernel(DType dtype, bool right);

}  // namespace stillgraph::internal
