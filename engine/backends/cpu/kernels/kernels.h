// The CPU's inner loops. Each is compiled for several instruction sets, and each lookup here
// returns the best one for this processor. None allocates, fails or starts a thread.
#pragma once

#include <cstddef>
#include <cstdint>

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

// ---- Chains of element-wise f32 functions

// One instruction of a chain. A chain is run by an accumulator machine whose one value, a few
// vectors long, stays in processor registers.
struct Link {
  // In the comments, v is that value and x the operand.
  enum Code : uint8_t {
    kLoad,  // v = x
    kKeep,  // x = v
    kAdd,
    kSubtract,
    kSubtractFrom,  // v = x - v
    kMultiply,
    kDivide,
    kDivideInto,  // v = x / v
    kMinimum,
    kMaximum,
    kAtMost,  // The same two, for a literal that is neither NaN nor a zero.
    kAtLeast,
    kRelu,
    kFiniteOrZero,
    kSquare,
    kNegate,
    kAbs,
    kSqrt,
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
  };

  Code code;
  Operand x, y;
};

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
ChainKernel FindChainKernel();

// ---- Moving elements of one width

inline constexpr int kMaxBundle = 4;

struct MoveKernels {
  // Strides count elements.
  void (*copy_line)(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                    int64_t count);
  // These convert between a contiguous matrix of 2 to kMaxBundle columns, and an array for each
  // column. With `stream`, the matrix may be written with non-temporal stores.
  void (*deinterleave)(const void* from, void* const* to, int columns, int64_t rows);
  void (*interleave)(const void* const* from, void* to, int columns, int64_t rows, bool stream);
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

// The same arrays as M2 uses them. Distances are measured from the first element seen, so no
// precision is lost however far from zero the elements are.
struct Moments {
  explicit Moments(const Accumulators& arrays)
      : squares(static_cast<double*>(arrays.low)),
        sums(static_cast<double*>(arrays.high)),
        origins(reinterpret_cast<double*>(arrays.low_at)),
        counts(arrays.high_at) {}

  double *squares, *sums, *origins;
  int64_t* counts;
};

// Both take a contiguous matrix, whose reduced axis begins at position `first`.
struct ReduceKernels {
  using Kernel = void (*)(const void* matrix, int64_t rows, int64_t columns, int64_t first,
                          const Accumulators& into);
  Kernel each_row;
  Kernel each_column;
  int64_t block;  // each_column is fastest on a multiple of this many columns.
};

ReduceKernels FindSumKernels(DType dtype);
// Sums of the squares of u8 elements.
ReduceKernels FindByteSquareSumKernels();
ReduceKernels FindProductKernels(DType dtype);
ReduceKernels FindM2Kernels();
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
// columns, each a contiguous matrix padded with zeros. Strides count elements. Every result is one
// chain of multiply-adds in the order of k, so no blocking changes its bits.
struct MatMulBlock {
  const void* left;
  int64_t left_stride;
  const void* panels;
  int64_t panel_stride;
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
  int64_t panel_columns;
  void (*pack)(const void* matrix, int64_t row_stride, int64_t column_stride, int64_t depth,
               int64_t columns, void* panels, int64_t panel_stride);
  void (*multiply)(const MatMulBlock& block);
};

// The microkernel's height, mr. `multiply` is fastest on a multiple of this many rows.
inline constexpr int64_t kMatMulRows = 6;

// `dtype` is that of the right operand. With a 16-bit float, the rest is f32.
MatMulKernels FindMatMulKernels(DType dtype);

// One pixel of an f32 depthwise convolution. Each tap points to the channels of a pixel of x, and
// the weights are panels with a row for each tap.
using DepthwiseKernel = void (*)(const float* const* taps, int64_t depth, const float* panels,
                                 int64_t channels, float* result);

DepthwiseKernel FindDepthwiseKernel();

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

// ---- The loops of the row-wise composites, each on a contiguous part of one row

struct RowKernels {
  // The maximum, which may ignore a NaN.
  float (*largest)(const float* x, int64_t count);
  // Writes e^(x - shift), and gives the sum of that.
  double (*exponentials)(const float* x, int64_t count, float shift, float* result);
  double (*sum)(const float* x, int64_t count);
  // The sum of squared distances from `centre`: computed in f64, or with each distance and its
  // square rounded to f32.
  double (*squares)(double centre, const float* x, int64_t count);
  double (*rounded_squares)(double centre, const float* x, int64_t count);
  // These write (x - shift) * factor, and (x - shift) / divisor.
  void (*shift_and_scale)(const float* x, int64_t count, float shift, float factor, float* result);
  void (*shift_and_divide)(const float* x, int64_t count, float shift, float divisor,
                           float* result);
};

RowKernels FindRowKernels();

}  // namespace stillgraph::internal
