// The inner loops of a tree ensemble. trees/packed_forest.h says what keys and planes are.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/core/dtype.h"

namespace stillgraph::internal {

// A feature that some split tests. Its sorted thresholds are a search tree with nodes of kFanOut,
// in which each level has the last number of each node below. Every level ends in infinities.
struct CutFeature {
  static constexpr int kFanOut = 16;

  uint32_t column, levels;
  uint32_t starts[7];  // Of each level among all the cuts, from the top.
};

// Where the features of some rows are, and where their keys go. Strides count elements.
struct KeyBlock {
  const void* x;
  int64_t rows, x_row_stride, x_column_stride;
  uint32_t* keys;
  int64_t row_stride, key_stride;
};

// The rows that a plane has a byte for.
inline constexpr int64_t kPlaneRows = 256;

// A byte for each row: (key >> shift & mask) - base, clamped to 0 to 255, less 128. Only signed
// bytes compare in one instruction everywhere.
struct KeyPlane {
  uint32_t key, shift, mask, base;
};

// A split of a tree whose leaves are numbered from left to right, and whose splits each come before
// their children. A row that is at leaf `first` moves to leaf `middle`, the first on the right, if
// its byte in the plane, masked, is above the limit.
struct ByteSplit {
  uint32_t plane;
  uint8_t mask, limit, first, middle;
};

// One ByteSplit of each of several trees.
struct ByteSplits {
  static constexpr int64_t kTrees = 64, kMaxPlanes = 256;

  uint8_t plane[kTrees], mask[kTrees], limit[kTrees], first[kTrees], middle[kTrees];
};

struct TreeKernels {
  // Writes the two keys of each feature. The cuts have the dtype of x.
  void (*find_keys)(absl::Span<const CutFeature> features, const void* cuts, const KeyBlock& block);
  // From kPlaneRows keys.
  void (*fill_plane)(const uint32_t* keys, const KeyPlane& plane, uint8_t* bytes);
  // Takes at least the first `rows` through one tree. Without `masks`, those are taken to be 255.
  void (*select_for_rows)(absl::Span<const ByteSplit> splits, bool masks, const uint8_t* planes,
                          int64_t rows, uint8_t* leaves);
  // Takes one row, which has a byte for each plane, through several trees.
  void (*select_for_trees)(absl::Span<const ByteSplits> splits, const uint8_t* bytes,
                           int64_t planes, uint8_t* leaves);
  int64_t lanes, rows_at_once;
};

// For f32 or f64.
TreeKernels FindTreeKernels(DType dtype);

}  // namespace stillgraph::internal
