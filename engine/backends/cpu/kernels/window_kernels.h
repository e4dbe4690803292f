// The inner loops of convolutions and pools, in f32. A tap is one position of a window. Every
// result of a convolution is one chain of multiply-adds, by taps and within each by channels, so
// all these kernels give the same bits.
#pragma once

#include <array>
#include <cstdint>

namespace stillgraph::internal {

// A depth, a height and a width. An image with fewer axes has 1 for the first.
using Triple = std::array<int64_t, 3>;

// The windows of some pixels of a result. Each array has an entry for each pixel.
struct WindowList {
  int64_t count;
  std::array<int64_t*, 3> corners;  // The position of the first tap, which may be in the padding.
  uintptr_t* addresses;             // The address that this position has, or would have.
};

// The arguments of the indirect GEMM, which multiplies windows by one panel of weights without
// copying them. It finds them through a table of addresses, each that of a run: the channels of one
// tap, or of several that lie side by side.
struct ConvBlock {
  enum Kind : uint8_t {
    kDense,      // Every filter of the panel reads the whole run.
    kDepthwise,  // Each filter reads the one channel in its own lane.
    kGrouped,    // One vector holds several groups, and each filter reads those of its own.
  };

  // The height of the tiles of a panel that has one vector. It takes eight sums to keep two
  // pipelines of four stages full.
  static constexpr int kNarrowRows = 8;

  Kind kind;
  const uintptr_t* runs;  // Those of all the pixels for the first run, and so on.
  int64_t pixels, run_count;
  int64_t run_length;  // How many channels of a run each filter reads.
  int64_t channel;     // Where the panel's first filter begins in each run.
  const float* panel;  // It has a row for each run and channel, and these are `pitch` apart.
  int64_t pitch;
  int64_t filters, group_filters;
  float* const* results;  // An address for each pixel, to which `filter` is added.
  int64_t filter;
  bool continues;                   // Whether the results already hold the sums over earlier runs.
  const float* next_panel = panel;  // To prefetch.
};

// A block of a depthwise convolution on the last two axes. Along the last, its stride is 1, or 2
// with no dilation.
struct SlidingBlock {
  // The kernel takes this many results of a row at a time, a dilation apart. It divides the widths
  // of most networks.
  static constexpr int64_t kPixels = 7;

  // The address of the first channel of each pixel that the windows span, up to a whole tile.
  const float* const* pixels;
  int64_t pixel_pitch;
  Triple taps, stride, dilation;
  int64_t rows, columns, channels;
  const float* panels;  // One after another, each of `pitch` channels.
  int64_t pitch;
  float* result;
  int64_t row_stride, column_stride;
};

// A row of results for a few filters, with the vectors along the row. The input is planar, so that
// each term of the sum is a contiguous array.
struct PlanarRow {
  const float* planes;
  const int64_t* offsets;  // Of each term's array.
  const float* weights;    // For each term, those of all the filters.
  int64_t terms, filters, length;
  float* result;
  int64_t result_stride;   // From one filter to the next.
  bool continues = false;  // Whether the results already hold the sums over earlier terms.
};

// A block of the results of one square filter on one plane, with no stride or dilation.
struct PlanarBlock {
  static constexpr int64_t kMinRows = 8;

  const float* plane;
  int64_t pitch;
  const float* weights;
  int64_t side;           // 3, 5 or 7.
  int64_t rows, columns;  // At least kMinRows, and a vector.
  float* result;
  int64_t result_pitch;
};

// Combines up to kMaxTaps matrices element by element, from the first to the last.
struct PoolCall {
  static constexpr int kMaxTaps = 8;

  const float* const* taps;
  int64_t tap_count, rows, columns, stride;
  float* result;  // It may be the first tap, if the others come later in the same matrix.
  int64_t result_stride;
};

struct WindowKernels {
  int64_t lanes;
  // For each window, writes its address plus `bytes` if its corner plus `tap` is within `limits`,
  // and otherwise `outside`.
  void (*find_runs)(const WindowList& windows, const Triple& tap, const Triple& limits,
                    uintptr_t bytes, uintptr_t outside, uintptr_t* runs);
  void (*convolve)(const ConvBlock& block);
  void (*convolve_sliding)(const SlidingBlock& block);
  void (*convolve_planar)(const PlanarRow& row);
  void (*slide_planar)(const PlanarBlock& block);
  void (*max_pool)(const PoolCall& call);
  void (*sum_pool)(const PoolCall& call);
};

WindowKernels FindWindowKernels();

}  // namespace stillgraph::internal
