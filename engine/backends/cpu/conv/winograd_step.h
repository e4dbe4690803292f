// Runs a 3x3 Conv by constant weights with 4/9 of the multiplications, by Winograd's F(2x2, 3x3).
// The result is cut into 2x2 tiles, and the products of a few of them are done together.
// On three axes, the taps along the first count as further channels.
//
// Larger tiles would save more, but they mix each result with inputs outside its window, and
// multiply by fractions that round. These use only its own window, and only halve.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {

class WinogradStep : public Step {
 public:
  // The null tensor if the method does not suit the Conv or its weights.
  static absl::StatusOr<Tensor> PackWeights(const ConvForm& form, const Tensor& weights,
                                            const Backend& backend);

  WinogradStep(const KernelCall& call, const ConvForm& form, const float* transformed,
               const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // A 2x2 tile, by the position of its first pixel in the result.
  struct Tile {
    int64_t
        slice;  // Counts the images, or the positions on the first of three axes in all of them.
    int64_t y, x;
  };

  Tile TileAt(int64_t index) const;
  // Moves to the next tile in row-major order.
  void Advance(Tile& tile) const;
  // The slice of x that a tap on the first of three axes meets, or null in the padding.
  const float* SliceAt(const RunState& state, const Tile& tile, int64_t layer) const;
  // Its channels at an offset from the corner of a tile's inputs, or zeros in the padding.
  const float* InputAt(const float* slice, const Tile& tile, int64_t down, int64_t across) const;
  // One of a tile's four pixels, from filter `column` on. Null if it is beyond the result's edge.
  float* ResultAt(float* result, const Tile& tile, int pixel, int64_t column) const;

  void TransformInput(const RunState& state, const Block& block, float* planes) const;
  // Gives whether all the results are finite.
  bool TransformOutput(const RunState& state, const Block& block, const float* planes) const;
  void RecomputeNonFinite(const RunState& state, const Block& block, std::byte* scratch) const;
  void RunEpilogue(const RunState& state, const Block& block) const;
  void RunBlock(int64_t index, const RunState& state, int worker) const;

  BoundOperand x_, result_;
  const ConvForm form_;
  const float* weights_;
  const WinogradKernels kernels_ = FindWinogradKernels();
  EpilogueRunner epilogue_;

  ConvSizes sizes_;
  std::array<int64_t, 2> tiles_each_way_ = {};
  int64_t tiles_ = 0, block_tiles_ = 0, work_ = 0;
  // Offsets in a worker's scratch memory, which begins with the index of the first tile whose
  // transformed input it holds.
  int64_t inputs_at_ = 0, products_at_ = 0, panels_at_ = 0;
  int64_t input_stride_ = 0, product_stride_ = 0;  // The distance from one plane to the next.
};

}  // namespace stillgraph::internal
