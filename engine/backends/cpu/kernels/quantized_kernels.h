// The inner loops of products by weights of 8 or 4 bits. Their integer sums are exact, so every
// instruction set gives the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillgraph::internal {

// How a panel holds its weights. A panel has one, two or four vectors of columns, and each column
// is an i32 lane. It is a list of blocks along the depth. Each block begins with a header, of one
// or two numbers for each column, and then has a word of four bytes for each column and step.
enum class WeightFormat : uint8_t {
  // One block of i8, for rows of u8 and sums in i32. The header has each column's sum of weights
  // less their zero point, and then that zero point. For split rows, the weights have 128 added.
  kInteger,
  // The same panel, but each column reads its own channel of a row, which has one tap after
  // another.
  kDepthwise,
  // Blocks of unsigned weights, for rows of i8 and results in f32. The header has the scales, and
  // perhaps 1 - zero point / middle, where the middle is 128 or 8.
  kBytes,
  kNibbles,  // Likewise, with eight weights in a word, from the lowest bits on.
};

// The contiguous parts of a row of bytes, which all rows have at the same offsets.
struct Runs {
  const int64_t* offsets;
  int64_t count, length;
};

// A row for kInteger or kDepthwise.
struct IntegerRow {
  const std::byte* first;
  int32_t sum, zero_point;
};

// Without an instruction for dot products, x86's fastest way to multiply bytes adds four products
// in 16 bits. With unsigned weights that is exact if the four elements of x have positive parts
// that sum to 127 at most, and negative parts to -128 at least. Nearly all activations do, once a
// number near their mean is taken off. The others are split into 8 * high + low, of which both
// parts do.
//
// So rows for kInteger are copied into tiles. A step of a tile has eight elements of each row. The
// tile begins with its IntegerRows, whose sums and zero points have that number taken off too.
struct SplitTile {
  static constexpr int64_t kRows = 4, kDepth = 8, kStepBytes = kRows * kDepth;
  static constexpr int64_t kStepsAt = kRows * sizeof(IntegerRow);

  // After all the steps come the high parts of those that are split, and then the index of each of
  // those steps as an i32, in a list that ends with -1.
  int64_t highs_at() const { return kStepsAt + steps * kStepBytes; }
  int64_t indices_at() const { return highs_at() + steps * kStepBytes; }
  int64_t bytes() const { return (indices_at() + 4 * steps + 64) / 64 * 64; }

  int64_t steps;
};

// One block of a row for a scaled format.
struct BlockTerms {
  int32_t sum;  // That of its elements, times minus the middle.
  float scale;
};

struct PanelLayout {
  int64_t DepthOfWord() const { return format == WeightFormat::kNibbles ? 8 : 4; }
  bool is_scaled() const { return format >= WeightFormat::kBytes; }
  int64_t header_words() const { return !is_scaled() || has_zero_points ? 2 : 1; }
  int64_t BytesOfColumn() const { return blocks * (header_words() + block_words) * 4; }

  WeightFormat format;
  int64_t blocks, block_words;
  bool has_zero_points;  // Whether those of the weights can be other than 0, or the middle.
};

struct PanelProduct {
  PanelLayout layout;
  const std::byte* panel;
  int64_t columns;  // The width of the panel.
  int64_t rows;

  // For a scaled format, each row has its BlockTerms, and its elements from `elements_at` on. For
  // the others these are IntegerRows or SplitTiles.
  const std::byte* prepared;
  int64_t row_bytes, elements_at;

  // For IntegerRows. A depthwise run is one tap, in which the panel begins at `channel`.
  Runs runs;
  int64_t channel;
  bool rows_are_alike;  // Whether the rows share a zero point, and their sums are not needed.

  // It is written in whole vectors, a row after another. A scaled format adds to it.
  void* result;
  int64_t result_stride;
};

// Rounds (sums + integer_bias) * scale + bias to bytes. With a residual, it adds the two as floats
// and rounds that sum over `divisor`. Each float operation rounds, as it would alone.
struct Requantization {
  // Four bytes for each column, or for them all. Null if there are none.
  struct Columns {
    const void* first = nullptr;
    bool varies = false;
  };
  struct Rounding {
    float zero_point;
    bool is_signed, relu;  // Both roundings and the residual have one signedness.
  };

  const int32_t* sums;  // They are read in whole vectors.
  int64_t stride, rows, columns;
  Columns integer_bias, scale, bias;
  Rounding first, second;
  // All are finite, and no product overflows. Zero points are whole, and the divisor is positive.
  float own_scale, residual_zero, residual_scale, divisor;
  const std::byte* residual_bytes;  // Null, or laid out like the result.
  std::byte* result;
  int64_t pitch;
};

struct OperandKernels {
  // Copies bytes, with their top bits flipped if `flips`.
  void (*convert_bytes)(const std::byte* from, int64_t count, bool flips, std::byte* to);
  int64_t (*sum_runs)(const std::byte* row, const Runs& runs);
  // Writes SplitTiles. Each run is read and padded to whole steps.
  void (*split_rows)(const IntegerRow* rows, int64_t count, const Runs& runs, std::byte* to);
  // Makes a row for a scaled format: each block becomes i8, in steps of a 127th of its largest
  // magnitude. Up to a vector after the row is overwritten.
  void (*quantize_row)(const float* from, int64_t depth, int64_t block, const PanelLayout& layout,
                       BlockTerms* terms, std::byte* to);

  // Packs four rows of bytes for each word, which are `columns` long, and adds them to `sums`.
  void (*pack_bytes)(const std::byte* rows, int64_t words, int64_t columns, bool flips,
                     bool for_split_rows, std::byte* to, int32_t* sums);
  // Writes some words of a block of a scaled format as rows of f32, which are `columns` long.
  void (*dequantize)(const PanelLayout& layout, const std::byte* block, int64_t columns,
                     int64_t first_word, int64_t words, float* to);
};

OperandKernels FindOperandKernels();

struct QuantizedKernels : OperandKernels {
  int64_t lanes, panel_columns;
  bool splits_rows;  // Whether kInteger takes SplitTiles.

  void (*multiply)(const PanelProduct& product);
};

QuantizedKernels FindQuantizedKernels();

// It returns false, and does nothing, if a scale or a bias is not finite.
using RequantizeKernel = bool (*)(const Requantization& call);
RequantizeKernel FindRequantizeKernel();

// With false, later lookups do without the instructions for dot products. This is for tests.
void AllowDotProducts(bool allowed);

}  // namespace stillgraph::internal
