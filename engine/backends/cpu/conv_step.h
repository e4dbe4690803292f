// Runs a Conv as a matrix product, with a row for each pixel of the result. The windows of one
// block at a time are copied together, and never leave the cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv_form.h"
#include "stillgraph/engine/backends/cpu/product_blocks.h"

namespace stillgraph::internal {

class ConvStep : public Step {
 public:
  // The panels of each group in turn.
  static absl::StatusOr<Tensor> PackWeights(const ConvForm& form, const Tensor& weights,
                                            const Backend& backend);

  // Without `packed`, each run packs the blocks that it needs.
  ConvStep(const Call& call, const ConvForm& form, const float* packed, const RegionCode* epilogue);

  Demands Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // Where a window begins, which may be in the margins.
  struct Window {
    int64_t item, y, x;
  };

  void FindWindows(const Block& block, Window* windows) const;
  void Gather(const float* x, absl::Span<const Window> windows, int64_t k, int64_t depth,
              float* to) const;
  void RunDepthwise(const float* x, absl::Span<const Window> windows,
                    const MatMulBlock& block) const;
  void RunBlock(int64_t index, const RunState& state, int worker) const;

  BoundOperand x_, weights_, result_;
  const ConvForm form_;
  const float* packed_;
  const DepthwiseKernel depthwise_ = FindDepthwiseKernel();
  Finisher finisher_;

  ConvSizes sizes_;
  bool pointwise_ = false;  // Each window is the pixel of x in the same place.
  ProductBlocks blocks_;    // Of one group.
  int64_t work_ = 0;
  int64_t rows_at_ = 0, panels_at_ = 0;  // In a worker's scratch, which begins with the windows.
};

}  // namespace stillgraph::internal
