// Runs a MatMul as a blocked GEMM, over the microkernels in kernels/matmul.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {

// A constant right operand, packed once for all callers.
struct PackedWeights {
  // Gives null if the operand's offset or strides in `constant` depend on symbols, or if it is too
  // thin to need packing.
  static absl::StatusOr<std::shared_ptr<const PackedWeights>> Make(const KernelCall::Operand& right,
                                                                   const Tensor& constant,
                                                                   const Backend& backend,
                                                                   Weights& weights,
                                                                   ThreadPool& pool);

  const std::byte* panels;  // The compilation's Weights keep them alive.
  Sizes strides;            // From one matrix to the next, along the leading axes, in elements.
};

class MatMulStep : public Step {
 public:
  // Without `weights`, each run packs the blocks that it needs.
  MatMulStep(const KernelCall& call, const PackedWeights* weights, const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  void ChooseKernel(bool alone);
  bool CanReadInPlace(int64_t end_of_depth, int64_t end_of_columns) const;
  void RunBlock(int64_t block, const RunState& state, int worker) const;

  BoundOperand left_, right_, result_;
  const PackedWeights* weights_;
  const MatMulKernels kernels_;
  EpilogueRunner epilogue_;

  // The leading axes, merged. The last is that of the rows which share a right operand.
  Sizes batches_, left_strides_, right_strides_, result_strides_;
  int64_t rows_ = 0, depth_ = 0, block_depth_ = 0, panel_columns_ = 0;
  MatMulKernels::Unpacked unpacked_ = nullptr;  // The kernel, if it needs no packing.
  bool in_place_ = false;  // Whether the microkernel is to read a fed right operand where it lies.
  GemmBlocks blocks_;      // The blocking of one matrix of the batch.
  int64_t work_ = 0;
};

}  // namespace stillgraph::internal
