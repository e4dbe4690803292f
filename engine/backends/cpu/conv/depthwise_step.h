// Runs a depthwise Conv whose neighbouring windows overlap. Its kernel slides along the rows, and
// so loads each pixel once for all the taps of a row, where the indirect GEMM would for each.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"

namespace stillgraph::internal {

class DepthwiseStep : public Step {
 public:
  static bool Suits(const ConvForm& form);

  // The weights are packed as for ConvStep.
  DepthwiseStep(const KernelCall& call, const ConvForm& form, const float* packed,
                const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // How many positions of x the windows of `count` results span.
  int64_t Span(int axis, int64_t count) const {
    return (count - 1) * form_.stride[axis] + (form_.taps[axis] - 1) * form_.dilation[axis] + 1;
  }
  void RunBlock(BlockIndex index, const RunState& state, std::byte* scratch) const;

  BoundOperand x_, result_;
  const ConvForm form_;
  const ConvPanels panels_;
  const float* packed_;
  EpilogueRunner epilogue_;

  ConvSizes sizes_;
  int64_t block_rows_ = 0, block_columns_ = 0, block_channels_ = 0, blocks_ = 0, work_ = 0;
};

}  // namespace stillgraph::internal
