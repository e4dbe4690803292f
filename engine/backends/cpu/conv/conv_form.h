// The sizes of a Conv or a ConvTranspose as numbers, and the panels that its filters are cut into.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/kernels/window_kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// A list of up to three numbers, with `missing` before them.
Triple TripleOf(absl::Span<const int64_t> list, int64_t missing);

// What is known before sizes are bound.
struct ConvForm {
  explicit ConvForm(const prim::Composite& conv);

  int64_t tap_count() const { return taps[0] * taps[1] * taps[2]; }
  int64_t depth() const { return tap_count() * channels; }
  Triple TapAt(int64_t index) const {
    return {index / taps[2] / taps[1], index / taps[2] % taps[1], index % taps[2]};
  }
  // The offset of a tap in weights that have `strides`.
  int64_t OffsetOfTap(int64_t index, const Sizes& strides) const;
  // Packs the weights of `count` filters of a Conv as a panel, which has a row for each tap and
  // channel, in that order.
  void Pack(const float* first, const Sizes& strides, int64_t count, float* panel,
            int64_t pitch) const;
  // The same from a constant, which may be mapped.
  absl::Status PackConstant(const Tensor& weights, int64_t filter, int64_t count, float* panel,
                            int64_t pitch) const;

  int axes;
  Triple taps, stride, dilation, before;
  int64_t groups, channels, filters;  // `channels` and `filters` are counted per group.
  bool is_square_on_one_plane;
  MatMulKernels gemm = FindMatMulKernels(DType::kF32);
  WindowKernels kernels = FindWindowKernels();
};

// A panel has some filters of one group, or all those of several small groups.
class ConvPanels {
 public:
  struct Panel {
    int64_t filter, filters;
    int64_t channel;  // The first that its first filter reads.
  };

  // `filters` replaces the form's own count for each group.
  ConvPanels(const ConvForm& form, int64_t filters);

  Panel operator[](int64_t index) const;
  // Sets the fields of a block that depend only on the panel.
  void Describe(int64_t index, ConvBlock& block) const;

  ConvBlock::Kind kind;
  int64_t count, pitch;

 private:
  int64_t groups_, channels_, filters_;
  int64_t width_;  // The most filters that a panel has.
  int64_t panels_per_group_ = 1;
};

// The sizes of x and the result, which are contiguous and have their channels last.
struct ConvSizes {
  ConvSizes() = default;
  ConvSizes(const BoundOperand& x, const BoundOperand& result);

  bool Inside(int axis, int64_t position) const { return position >= 0 && position < from[axis]; }
  // In pixels. For a position in the padding it may wrap around.
  uint64_t PixelAt(uint64_t item, uint64_t z, uint64_t y, uint64_t x) const {
    return ((item * from[0] + z) * from[1] + y) * from[2] + x;
  }

  int64_t batch = 0, channels = 0, filters = 0;
  Triple from = {}, to = {};
};

}  // namespace stillgraph::internal
