// The table of the composites that the CPU has kernels for. Any other runs as its decomposition.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// One use of a composite in a plan. The call and the composite outlive the steps made from it.
struct CompositeCall {
  struct Input {
    const Tensor* constant = nullptr;  // The constant that the operand is a view of, if any.
    // A kernel sets this if it has made its own copy, so that the original need not be kept.
    bool packed = false;
  };

  const KernelCall& call;
  const prim::Composite& composite;
  std::shared_ptr<const RegionCode> epilogue;  // Null if there is none.
  const Backend& backend;
  Weights& weights;
  std::vector<Input> inputs;
};

using CompositeKernel = absl::StatusOr<StepMaker>(CompositeCall&);

CompositeKernel CompileConv, CompileConvTranspose, CompilePlanarConv;
CompositeKernel CompileIntegerConv, CompileIntegerMatMul, CompileQuantizedMatMul;
CompositeKernel CompileMaxPool, CompileSumPool, CompileResize, CompileWeightedGather;
CompositeKernel CompileForest, CompileHistogram, CompileIntegral, CompileNms;
CompositeKernel CompileLayerNorm, CompileLayerNormF32, CompileRmsNorm;
CompositeKernel CompileSoftmax, CompileLogSoftmax;

struct CompositeEntry {
  std::string_view name;
  CompositeKernel* compile;
};

// Null if there is no kernel of that name.
inline const CompositeEntry* FindComposite(std::string_view name) {
  static constexpr CompositeEntry kTable[] = {
      {"conv", CompileConv},
      {"conv_integer", CompileIntegerConv},
      {"conv_planar", CompilePlanarConv},
      {"conv_transpose", CompileConvTranspose},
      {"conv_transpose_planar", CompilePlanarConv},
      {"histogram", CompileHistogram},
      {"integral", CompileIntegral},
      {"layer_norm", CompileLayerNorm},
      {"layer_norm_f32", CompileLayerNormF32},
      {"log_softmax", CompileLogSoftmax},
      {"matmul_integer", CompileIntegerMatMul},
      {"matmul_quantized", CompileQuantizedMatMul},
      {"max_pool", CompileMaxPool},
      {"nms", CompileNms},
      {"resize", CompileResize},
      {"rms_norm", CompileRmsNorm},
      {"softmax", CompileSoftmax},
      {"sum_pool", CompileSumPool},
      {"tree_leaves", CompileForest},
      {"tree_sums", CompileForest},
      {"weighted_gather", CompileWeightedGather},
  };
  const CompositeEntry* entry = std::ranges::find(kTable, name, &CompositeEntry::name);
  return entry == std::end(kTable) ? nullptr : entry;
}

}  // namespace stillgraph::internal
