// What the host passes to each kernel. Both sides compile this text, so it includes nothing.
#pragma once

namespace stillgraph::internal::cuda {

using i64 = long long;           // NOLINT(google-runtime-int)
using u64 = unsigned long long;  // NOLINT(google-runtime-int)

inline constexpr int kBlock = 256;  // The number of threads in a block, for every launch.
inline constexpr int kWarp = 32;

// Divides numbers below 2^63 by a multiplication and a shift.
struct Divider {
  i64 by;
  u64 magic;
  i64 shift;
};

// Maps a linear index to a tensor's element, with the tensor's axes merged where the strides allow.
// A Walk of a lower rank is a prefix of one of a higher rank in memory.
template <int kRank>
struct Walk {
  struct Axis {
    Divider size;
    i64 stride;
  };

  void* first;
  i64 outer_stride;
  i64 inner_axes;
  Axis inner[kRank - 1];  // The innermost first.
};
using AnyWalk = Walk<32>;

// How a region that reduces some of its axes is shared out. Its elements are runs of
// [reduced, columns], each cut into parts. A part is taken as rows of `period` elements, a multiple
// of `columns`, and these are cut into bands. A group of threads takes one band of one part.
struct Tiling {
  i64 tiles;
  Divider parts, bands;
  i64 run_length, part_length, period;
  Divider columns;
  Divider across, group;  // Threads along a row, and in a group.
  i64 down, groups;       // Threads down a band, and groups in a block.
};

struct Reduced {
  void* result;
  void* partial;  // States for a second stage, or null if there is none.
};

struct Table {
  i64 size, stride;
};

// How a region with a row instruction is shared out: a group of threads takes each row.
struct Rows {
  i64 count, length;
  int group;  // A power of two, up to a block.
  // Where each block keeps its row, if that is too long for shared memory. The stride is in packs.
  void* spill;
  i64 spill_stride;
};
inline constexpr int kKeptByThread = 24;  // The elements of a row, in shared memory.

struct RegionSizes {
  i64 elements;
  u64* record;
  Tiling tiling;
  Rows rows;
};

// Each array has one entry more than is used, since none may be empty.
template <int kRank, int kWalks, int kTables, int kReductions, int kChecks>
struct RegionArguments {
  RegionSizes sizes;
  Reduced reduced[kReductions + 1];
  Table tables[kTables + 1];
  i64 checks[kChecks + 1];  // Each check's index in the error record.
  Walk<kRank> walks[kWalks];
};

// States [outputs / columns, count, columns] become results.
struct FinishArguments {
  Reduced reduced;
  i64 outputs, count;
  Divider columns;
  int group;  // Threads for each output: a power of two.
};

struct TransposeArguments {
  AnyWalk from, to;  // The walks over the batch axes.
  i64 tiles, rows, columns;
  // The source's stride along the columns, and the target's along the rows. Their other strides are
  // 1.
  i64 from_stride, to_stride;
  Divider tiles_across, tiles_down;
};
inline constexpr int kTransposeTile = 32;

// The first values are given; beyond them each is its own position.
struct FillArguments {
  static constexpr int kMaxGiven = 64;

  i64* to;
  i64 count, given;
  i64 values[kMaxGiven];
};

struct SearchArguments {
  const void* table;
  const void* values;
  void* result;
  i64 rows, length;
  Divider count;   // The number of values to search for in each row.
  Divider slices;  // Blocks for each row.
  i64 step;        // Between the entries that a block keeps in shared memory.
};
inline constexpr int kMaxSearchSamples = 4096;

// Lines of [outer, length, inner], each cut into parts for a warp.
struct ScanArguments {
  const void* from;
  void* to;
  u64* totals;  // The total of each part.
  i64 lines, length, part_length;
  Divider inner, parts;
  i64 room;  // For NonZero, how many positions the result has room for.
};

struct SortEntry {
  u64 key;
  i64 position;
};
inline constexpr int kSortTile = 1024;
inline constexpr int kMergedByThread = 8;

struct SortArguments {
  const void* from;
  SortEntry* to;
  i64* result;  // If not null, this pass is the last.
  i64 rows, length, kept;
  i64 run;         // The length of the runs that are made, or that are merged: a power of two.
  Divider pieces;  // The number of pieces of work in a row.
  i64 wrap;        // This is added to a negative index.
  bool descending;
};

struct ScatterArguments {
  void* base;
  const i64* indices;
  const void* updates;
  const i64* order;  // The order that sorts the indices.
  i64 outer, size;
  Divider count, inner;
  i64 strides[3];  // The strides of the updates.
};

struct SuppressArguments {
  const void* boxes;
  const bool* candidates;
  const void* threshold;
  const i64* most;
  bool* kept;
  i64 rows, length;
};

struct ComponentArguments {
  const i64* links;
  u64* parents;
  i64 link_count, nodes;
};

struct Matrices {
  AnyWalk batch;  // The walk to the start of each.
  i64 row_stride, column_stride;
};

// The address of each matrix of a batch, in the GPU's memory.
struct MatrixLists {
  void **x, **y, **result;
};

// [m, k] by [k, n]. A piece is an element of the result, a tile of it, or a matrix to be listed.
struct MatMulArguments {
  Matrices x, y, result;
  i64 m, k, n;
  i64 pieces;
  Divider across, down;  // The pieces of one matrix.
  MatrixLists lists;
};
inline constexpr int kMatMulTile = 64;

// A number for each block of each column.
struct BlockTable {
  const void* first;
  i64 column_stride, block_stride;
};

// [rows, depth] by packed weights. A piece is a band of rows and a line, or a word to unpack.
struct PackedArguments {
  const float* x;
  const void* weights;
  i64 line_stride, block_stride, byte_stride;  // Of the weights' first, middle and last axes.
  BlockTable scales, zeros;
  float* to;
  i64 rows, depth, columns;
  Divider block, words_in_block;
  i64 pieces;
  Divider lines, positions;  // The latter are the words in a line.
  i64 first_line, leading;   // For unpacking.
};
inline constexpr int kPackedBand = 4;

struct ConvAxis {
  Divider results, taps;
  i64 size, stride, dilation, before;
};

inline constexpr int kMaxConvAxes = 3;

struct ConvArguments {
  const void* image;
  const void* weights;
  const void* bias;  // Null if there is none.
  i64 bias_stride;
  void* to;
  i64 count;  // The elements or words to write.
  i64 first_pixel;
  ConvAxis axes[kMaxConvAxes];
  i64 taps;           // In a whole window.
  int padding_value;  // It is 0 unless the image is of bytes.
  Divider groups;
  Divider channels, filters;  // In each group.
};

// What a query has gathered from one part of the keys, beside its sums of values.
struct AttentionState {
  float largest, total;
  float unit;  // What the weights in those sums were scaled by.
  bool seen;
};

// A piece is one part of the keys for one band of queries and one slice of the result's columns, or
// when merging an element of the result.
struct AttentionArguments {
  Matrices query, key, value, result;
  Matrices mask, choice;  // Floats to add to the scores, and bools that say which to replace.
  i64 queries, keys;
  i64 reach;  // Query i sees the keys before i + reach.
  int depth;
  Divider columns;      // Of the value.
  float scale, filler;  // A score whose choice is `replaces_if` becomes the filler.
  bool replaces_if;
  // These serve "exported_attention", and compiler/passes/raise_attention.h explains them.
  bool is_exported, zeroes_nans, replaces_last;
  bool rounds_product, rounds_scaled, rounds_masked, rounds_filler;
  i64 pieces, part_length;
  Divider bands, parts, slices;
  AttentionState* states;
  float* sums;
};
inline constexpr int kQueriesInBlock = kBlock / kWarp * 16;
// A tile of keys has as many as fit this many bytes in each column: 64 of f16, or 32 of f32.
inline constexpr int kTileColumnBytes = 128;

}  // namespace stillgraph::internal::cuda
