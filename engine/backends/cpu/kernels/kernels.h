// The CPU's inner loops. Each is compiled for several instruction sets, and each lookup here
// returns the best one for this processor. None allocates, fails or starts a thread.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

// No target that we build for has longer vectors.
inline constexpr int64_t kMaxVectorBytes = 64;

// The instruction set that lookups now choose, as one of Highway's target bits.
int64_t DispatchedTarget();

// ---- Element-wise

struct MapCall {
  const void* data[3];
  // Each operand's index is ANDed with its mask. That is all ones for an array, and zero for one
  // splatted vector, which only kernels of several operands accept.
  size_t mask[3];
  void* result;
  // The number of elements. Kernels have no remainder loop, so this many elements of the result and
  // of the last operand must each fill whole vectors of the longest length.
  size_t count;
  // Whether to write the result, which is then aligned, with non-temporal stores. Casts ignore
  // this.
  bool stream;
};

using MapKernel = void (*)(const MapCall& call);

// `dtype` is that of the last operand.
MapKernel FindMapKernel(MapFn fn, DType dtype);
// The same for the functions that have a formula in ir/scalar_functions.h: Pow, Remainder and the
// transcendental ones.
MapKernel FindMathKernel(MapFn fn, DType dtype);
// For operands x, y and z: z + x * y, or z - x * y. Floats round after each operation.
MapKernel FindMultiplyAddKernel(bool subtract, DType dtype);
// For integers: the larger of x and y less the smaller.
MapKernel FindDistanceKernel(DType dtype);
MapKernel FindCastKernel(DType from, DType to);

// ---- Chains of element-wise f32 or f64 functions

// One instruction of a chain. A chain is run by an accumulator machine whose one value, a few
// vectors long, stays in processor registers.
struct Link {
  // In the comments, v is that value and x the operand.
  enum Code : uint8_t {
    kLoad,  // v = x. The next link must be neither a load nor a keep.
    kKeep,  // x = v. Likewise the link before it.
    kHold,  // Copies x to its spare, if it has one.
    // In an f32 chain, kLoad and kKeep with a cast. Their operands are arrays, and never splats.
    kLoadU8,
    kLoadI8,
    kLoadI32,
    kLoadF16,
    kKeepU8,
    kKeepI8,
    kKeepF16,
    // Likewise in an f64 chain.
    kLoadF32,
    kKeepF32,
    kAdd,
    kSubtract,
    kSubtractFrom,  // v = x - v
    kMultiply,
    kMultiplyThenAdd,  // v = v * x + y, which rounds twice. y has no spare.
    kDivide,
    kDivideInto,  // v = x / v
    kMinimum,
    kMaximum,
    kAtMost,  // The same two, for a literal that is neither NaN nor a zero.
    kAtLeast,
    kFiniteOrZero,
    kSquare,
    kNegate,
    kAbs,
    kSqrt,
    kRoundEven,
    // These five are only for f32.
    kExp,
    kSigmoid,
    kTanh,
    kErf,
    kGelu,
    // These leave a mask in v, for the kSelect that follows.
    kIsNan,
    kIsInf,
    kIsFinite,
    kEqual,
    kNotEqual,
    kLess,
    kLessEqual,
    kGreater,
    kGreaterEqual,
    kSelect,  // v = v ? x : y
  };
  struct Operand {
    int32_t value = -1;  // The operand's register, or -1 to use the literal.
    float literal = 0;
    double wide_literal = 0;  // The same number, which an f64 chain reads instead.
    // Which spare may hold the register in place of memory, or -1. A spare is a second value like
    // v.
    int8_t spare = -1;
  };
  static constexpr int kSpares = 2;

  bool keeps() const {
    return code == kKeep || code == kKeepU8 || code == kKeepI8 || code == kKeepF16 ||
           code == kKeepF32;
  }
  bool is_transcendental() const { return code >= kExp && code <= kGelu; }
  bool takes_splats() const { return (code < kLoadU8 || code > kLoadF16) && code != kLoadF32; }

  Code code;
  Operand x, y;
};

// A chain runs all its links on one block of elements before the next. So a register that nothing
// outside the chain reads need only hold one block, and its mask keeps each index within that.
inline constexpr int64_t kMaxChainBlockBytes = 16 * kMaxVectorBytes;

struct ChainCall {
  const Link* begin;
  const Link* end;
  std::byte* const* registers;
  const size_t* masks;  // For each register, as in MapCall.
  size_t count;         // As in MapCall.
  int streamed;         // The register to write with non-temporal stores, or -1.
  bool goes_on;         // Whether what lies beyond the arrays is worth prefetching.
};

using ChainKernel = void (*)(const ChainCall& call);

// Null where chains would gain nothing.
ChainKernel FindChainKernel(DType dtype, absl::Span<const Link> links = {});

// ---- Moving elements of one width

inline constexpr int kMaxBundle = 4;

// A matrix to copy. Strides count elements.
struct Plane {
  struct Strides {
    int64_t row, column;
  };

  int64_t rows, columns;
  Strides from, to;
  bool stream = false;  // Whether long contiguous rows are to be written with non-temporal stores.
};

struct MoveKernels {
  void (*copy_plane)(const void* from, void* to, const Plane& plane);
  void (*copy_line)(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                    int64_t count);
  // These convert between a contiguous matrix of 2 to kMaxBundle columns, and an array for each
  // column. With `stream`, the matrix may be written with non-temporal stores.
  void (*deinterleave)(const void* from, void* const* to, int columns, int64_t rows);
  void (*interleave)(const void* const* from, void* to, int columns, int64_t rows, bool stream);
  void (*copy_bytes)(const void* from, void* to, int64_t bytes);
  // Copies bytes with non-temporal stores. Other threads may not see them until FlushStreams().
  void (*stream)(const void* from, void* to, int64_t bytes);
};

MoveKernels FindMoveKernels(int width);
void FlushStreams();

// ---- Reductions

// Arrays of running results. A sum or product has only `low`, as u64 or f64. Extremes have `low`
// and `high` in the input's dtype, and their positions if those are wanted.
struct Accumulators {
  void* low = nullptr;
  void* high = nullptr;
  int64_t* low_at = nullptr;
  int64_t* high_at = nullptr;
};

// The same arrays as M2 uses them. Distances are measured from the first element of a chunk, so no
// precision is lost however far from zero the elements are.
struct Moments {
  explicit Moments(const Accumulators& arrays)
      : squares(static_cast<double*>(arrays.low)),
        sums(static_cast<double*>(arrays.high)),
        origins(reinterpret_cast<double*>(arrays.low_at)),
        counts(arrays.high_at) {}

  // Takes in the moments of the next chunk.
  void Merge(int64_t i, const Moments& next) const {
    const double shift = next.origins[i] - origins[i];
    const double sum = next.sums[i] + shift * static_cast<double>(next.counts[i]);
    squares[i] += next.squares[i] + shift * (next.sums[i] + sum);
    sums[i] += sum;
    counts[i] += next.counts[i];
  }
  double M2(int64_t i) const {
    if (counts[i] == 0) return 0;
    const double m2 = squares[i] - sums[i] * sums[i] / static_cast<double>(counts[i]);
    return m2 < 0 ? 0 : m2;
  }

  double *squares, *sums, *origins;
  int64_t* counts;
};

// A matrix with contiguous rows.
struct ReduceCall {
  const void* matrix;
  int64_t rows, columns;
  int64_t stride = columns;  // Only the kernels for columns take another.
  // For ArgMin and ArgMax: the position of the first element on the reduced axis, and for
  // each_column the difference in position between two rows.
  int64_t first = 0, step = 1;
  // Whether the minima are wanted, and the maxima.
  bool low = true, high = true;
};

struct ReduceKernels {
  using Kernel = void (*)(const ReduceCall& call, const Accumulators& into);
  // For float sums and M2, a row is a whole chunk as sum_order.h defines it. M2 overwrites its
  // accumulators, and the others add to theirs.
  Kernel each_row;
  // Takes the rows in order. M2 must be given its origins, and leaves its counts alone.
  Kernel each_column;
  int64_t block;  // each_column is fastest on a multiple of this many columns.
  // Only for float sums: each column is a whole chunk, whose lanes stay in registers.
  Kernel each_whole_column = nullptr;
};

ReduceKernels FindSumKernels(DType dtype);
// Sums of the exact squares of u8 or f32 elements.
ReduceKernels FindSquareSumKernels(DType dtype);
ReduceKernels FindProductKernels(DType dtype);
ReduceKernels FindM2Kernels();
ReduceKernels FindExtremeKernels(DType dtype);

// ---- Running totals

// Goes down the columns of matrices that follow one another, each of `rows` times `stride`
// elements.
struct ScanCall {
  const void* terms;
  void* result;
  int64_t matrices, rows, columns, stride;
  void* totals;    // An f64 or u64 for each column, which is left at the last row's total.
  bool continues;  // Whether a single matrix goes on from those totals.
};

using ScanKernel = void (*)(const ScanCall& call);

ScanKernel FindScanKernel(DType dtype, bool multiplies);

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

struct SearchKernels {
  // Descends the tree if its top level is a single node, and otherwise bisects the table.
  void (*one_table)(const SearchTree& tree, const void* values, int64_t count, void* indices,
                    DType index_dtype);
  // For tables that are not empty, each with only a few values: bisects many of them in step.
  void (*many_tables)(const void* tables, int64_t length, int64_t rows, const void* values,
                      int64_t values_per_row, void* indices, DType index_dtype);
};

SearchKernels FindSearchKernels(DType dtype, bool right);

// ---- Matrix products

// The arguments of the GEMM microkernel. The right operand is packed: cut into panels of a few
// columns, each a matrix whose rows are `pitch` apart. A matrix with contiguous rows can
// pass for that. Strides count elements. Every result is one chain of multiply-adds in the order of
// k, so no blocking changes its bits.
struct MatMulBlock {
  const void* left;
  int64_t left_stride;
  const void* panels;
  int64_t panel_stride, pitch;
  void* result;
  int64_t result_stride;
  int64_t rows, depth, columns;
  bool continues;  // Whether the result already holds the sums over an earlier part of the depth.
  // Whether the next block continues these same panels, which are then worth prefetching.
  bool goes_on = false;
  // Memory that is laid out like the result and should be prefetched, or null.
  const void* read_next = nullptr;
};

struct MatMulKernels {
  // A matrix that has only one panel may have a narrower one, which takes less of the cache.
  int64_t PanelColumnsFor(int64_t columns) const {
    return std::min(panel_columns, (columns + min_panel_columns - 1) & -min_panel_columns);
  }
  int64_t panel_columns, min_panel_columns;
  void (*pack)(const void* matrix, int64_t row_stride, int64_t column_stride, int64_t depth,
               int64_t columns, void* panels, int64_t panel_stride, int64_t panel_columns);
  void (*multiply)(const MatMulBlock& block);

  // A few columns would leave most of each vector empty. For those, `multiply_thin` puts the
  // vectors across the rows instead, and takes the right operand unpacked in `panels`.
  bool IsThin(int64_t depth, int64_t columns) const {
    // It writes several columns an element at a time, which only a longer sum repays.
    return columns <= max_thin_columns && (columns == 1 || depth >= 4 * columns);
  }
  int64_t max_thin_columns = 0;
  using Unpacked = void (*)(const MatMulBlock& block, int64_t row_stride, int64_t column_stride);
  Unpacked multiply_thin = nullptr;

  // This few rows would not repay packing the right operand. `multiply_flat` takes it unpacked too,
  // if its rows are contiguous. If its columns are, it takes up to max_thin_columns rows.
  static constexpr int64_t kMaxFlatRows = 3;
  Unpacked multiply_flat = nullptr;
};

// The microkernel's height, mr. `multiply` is fastest on a multiple of this many rows.
inline constexpr int64_t kMatMulRows = 6;

// `dtype` is that of the right operand. With a 16-bit float, the rest is f32.
MatMulKernels FindMatMulKernels(DType dtype);

// ---- Winograd's transforms, for 3x3 convolutions

// A 2x2 tile of results needs a 4x4 square of x. Transformed, each place in that square is a
// plane of its own, in which the convolution is a matrix product. Every count fills whole longest
// vectors.
struct WinogradKernels {
  // Transforms weights that are given as nine arrays, end to end. Returns whether all the results
  // are finite.
  bool (*weights)(const float* taps, int64_t count, float* planes, int64_t plane_stride);
  void (*input)(const float* const* pixels, int64_t channels, float* planes, int64_t plane_stride);
  // Gives whether all are finite.
  bool (*output)(const float* planes, int64_t plane_stride, int64_t filters, float* const* pixels);
};

WinogradKernels FindWinogradKernels();

// ---- The loops of the row-wise composites

// A contiguous matrix, and where to write one like it. The two may be the same.
struct Rows {
  const float* x;
  float* result;
  int64_t rows, length;
};

// The other arrays have an element for each row. For a sum, a row is a whole chunk as sum_order.h
// defines it.
struct RowKernels {
  // Raises `maxima` to those of x, but may ignore a NaN.
  void (*largest)(const Rows& rows, float* maxima);
  // Writes e^(x - shift), and adds it to `totals`.
  void (*exponentials)(const Rows& rows, const float* shifts, double* totals);
  // Adds e^(x - shift) to `totals` for each x other than the shift, and counts those equal to it in
  // `ties`. Writes no result.
  void (*lesser_exponentials)(const Rows& rows, const float* shifts, double* totals, int64_t* ties);
  // Adds (x - shift)^2 to `totals`, with the difference and its square rounded to f32.
  void (*squares)(const Rows& rows, const float* shifts, double* totals);
  // These write (x - shift) * number, (x - shift) / number and (x - shift) - number.
  using Finish = void (*)(const Rows& rows, const float* shifts, const float* numbers);
  Finish multiply, divide, subtract;
};

RowKernels FindRowKernels();

}  // namespace stillgraph::internal
