// Runs a Conv as a GEMM by im2col, with a row for each pixel of the result. Only one block's
// windows are copied at a time, so the im2col matrix never leaves the cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {

class ConvStep : public Step {
 public:
  // Packs the panels of each group, one group after another.
  static absl::StatusOr<Tensor> PackWeights(const ConvForm& form, const Tensor& weights,
                                            const Backend& backend);

  // Without `packed`, each run packs the blocks that it needs.
  ConvStep(const KernelCall& call, const ConvForm& form, const float* packed,
           const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // The top left corner of a window, which may be in the padding.
  struct Window {
    int64_t item, y, x;
  };

  void FindWindows(const Block& block, Window* windows) const;
  void CopyWindows(const float* x, absl::Span<const Window> windows, int64_t k, int64_t depth,
                   float* to) const;
  void RunDepthwise(const float* x, absl::Span<const Window> windows,
                    const MatMulBlock& block) const;
  void RunBlock(int64_t index, const RunState& state, int worker) const;

  BoundOperand x_, weights_, result_;
  const ConvForm form_;
  const float* packed_;
  const DepthwiseKernel depthwise_ = FindDepthwiseKernel();
  EpilogueRunner epilogue_;

  ConvSizes sizes_;
  // Whether this is a 1x1 Conv whose windows are just the pixels of x, so that none need be copied.
  bool pointwise_ = false;
  GemmBlocks blocks_;  // The blocking of one group's GEMM.
  int64_t work_ = 0;
  // Offsets in a worker's scratch memory, which begins with the list of windows.
  int64_t rows_at_ = 0, panels_at_ = 0;
};

}  // namespace stillgraph::internal
