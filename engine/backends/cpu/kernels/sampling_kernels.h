// The inner loops of weighted gathers, such as a resize, and of non-maximum suppression.
#pragma once

#include <cstdint>

#include "stillgraph/engine/core/dtype.h"
#include "stillgraph/engine/ir/boxes.h"

namespace stillgraph::internal {

// Each row of the result is a sum of some rows of a table, each times its weight: one chain of
// multiply-adds in f32.
struct WeightedRows {
  struct Term {
    int64_t offset;  // In the table's elements.
    float weight;
  };

  const void* table;
  const Term* terms;
  const int64_t* ends;  // For each row of the result, the index of the term after its last.
  int64_t rows, length;
  float* result;
  int64_t result_stride;
};

using WeightedRowsKernel = void (*)(const WeightedRows& call);

// The table is u8, u16 or f32.
WeightedRowsKernel FindWeightedRowsKernel(DType dtype);

// The same sums along rows whose pixels have few channels. Each vector of a result is made from a
// few vectors of its row, by shuffling those.
struct ShuffledRows {
  static constexpr int64_t kRows = 4, kMaxLanes = 16;
  struct Shuffle {
    int32_t lanes[kMaxLanes];
    float weights[kMaxLanes];  // A lane with no weight takes nothing.
    int64_t offset;            // That of the vector in the row.
  };

  const float* table;  // It has room for kRows rows.
  int64_t table_stride;
  const Shuffle* shuffles;
  const int64_t* ends;  // For each vector of a result, the index of the shuffle after its last.
  int64_t rows, length;
  float* result;
};

struct ShuffleKernels {
  int64_t lanes;
  void (*blend)(const ShuffledRows& call);
};

ShuffleKernels FindShuffleKernels();

// Rounds to the nearest u8 or u16, which saturates. Null for any other dtype.
using RoundKernel = void (*)(const float* from, int64_t count, void* to);

RoundKernel FindRoundKernel(DType dtype);

// Boxes, with an array for each bound. Unused entries must be zeros, which overlap nothing.
struct BoxGroup {
  static constexpr int kSize = 16;

  float low[2][kSize], high[2][kSize];
};

// Whether `box` overlaps any in the groups, as ir/boxes.h defines that.
using OverlapKernel = bool (*)(const BoxGroup* groups, int64_t count, const Box& box,
                               float threshold);

OverlapKernel FindOverlapKernel();

}  // namespace stillgraph::internal
