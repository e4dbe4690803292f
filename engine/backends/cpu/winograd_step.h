// Runs a 3x3 Conv by constant weights with a quarter to a half of the multiplications. The result
// is cut into square tiles, and the products of a few of them are done together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv_step.h"

namespace stillgraph::internal {

class WinogradStep : public Step {
 public:
  // Null if the method does not suit the Conv.
  static absl::StatusOr<std::shared_ptr<std::byte>> TransformWeights(const ConvForm& form,
                                                                     const float* first,
                                                                     const Sizes& strides,
                                                                     const Backend& backend);

  WinogradStep(const Call& call, const ConvForm& form, const std::byte* transformed,
               const RegionCode* epilogue);

  Demands Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // Its first pixel in the result.
  struct Tile {
    int64_t item, y, x;
  };

  Tile TileAt(int64_t index) const;
  void TransformInput(const RunState& state, int64_t first_tile, int64_t tiles,
                      float* planes) const;
  // These give whether all the results are finite.
  bool TransformOutput(const RunState& state, const Block& block, const float* planes) const;
  bool RunBlock(int64_t index, const RunState& state, int worker) const;

  BoundOperand x_, result_;
  const ConvForm form_;
  const float* weights_;
  const int64_t side_, planes_;
  const WinogradKernels kernels_;
  Finisher finisher_;
  // An infinity would spread NaN over its tile, and a transform can overflow where the sum itself
  // does not. So a run that meets either is done again in the plain way.
  ConvStep plain_;

  ConvSizes sizes_;
  Pair tiles_each_way_ = {};
  int64_t tiles_ = 0, block_tiles_ = 0, work_ = 0;
  // In a worker's scratch, which begins with the first tile whose input it holds.
  int64_t inputs_at_ = 0, products_at_ = 0;
  int64_t input_stride_ = 0, product_stride_ = 0;  // From plane to plane.
};

}  // namespace stillgraph::internal
