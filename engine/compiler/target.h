// What a back end tells the compiler about itself. The passes consult only this, and never ask
// which back end they serve. The defaults describe one that takes plain primitives, one at a time.
#pragma once

#include <cstdint>
#include <functional>

#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

struct Region;

// The passes take a product with a side no longer than this for a head of attention.
inline constexpr int64_t kMaxHeadDepth = 256;

// How large a region may grow, for a back end that compiles each as a kernel.
struct RegionLimits {
  int instructions;
  int accesses;  // Loads, gathers, stores and checks.
};

struct TargetDescription {
  // Which operands of a MatMul may stay 16-bit floats, so that they need no cast to f32.
  enum class HalfMatMul : uint8_t {
    kNone,
    kWeights,  // A constant right operand. The left operand and the result are f32.
    kAll,      // Both operands together with the result. The sums are still f32.
    // Both operands, with a result of their dtype or f32. Likewise the operands of the composites
    // that are products.
    kOperands,
  };

  // Whether it has a kernel for this composite. It may decline a result of some shapes, for which
  // the decomposition is faster.
  bool (*has_kernel)(const prim::Composite&, const Shape&) = [](const prim::Composite&,
                                                                const Shape&) { return false; };
  // Whether exporters' decompositions of Softmax, LayerNorm, Gelu and attention should be
  // recognised.
  bool raises_patterns = false;
  // Whether its MatMul and composite kernels can run an Epilogue.
  bool runs_epilogues = false;
  // Whether a region loads transposed and sliced operands well enough that a view of a map should
  // become a map of views.
  bool fuses_views = false;
  // Whether a Concat may be written straight into the Concat that it is a piece of. A region may
  // then load from one part of a buffer and store to another.
  bool nests_concats = false;
  HalfMatMul half_matmul = HalfMatMul::kNone;
  // Whether its MatMul of i32 takes two operands of i8.
  bool byte_matmul = false;
  // Whether its convolution wants contiguous weights with their channels last, like the image's.
  bool conv_weights_channels_last = false;
  // Whether its convolution of 16-bit floats should add the bias, as a third operand. This is asked
  // only of a program that has one, since the answer may take loading a library.
  std::function<bool()> half_conv_adds_bias = [] { return false; };

  // The rest applies only to a back end that calls MakePlan.

  // Whether its MatMul can write a result whose leading axes have any strides.
  bool strided_matmul_results = false;
  // Whether its MatMul can read a left operand whose last axis has any stride.
  bool strided_matmul_operands = false;
  // Whether a row-wise composite is an instruction of a region, and no kernel call. This needs
  // `region_limits`.
  bool rows_in_regions = false;
  // For an accelerator, whether it can write an output that grows in place.
  bool grows_outputs = false;
  // Whether a region may store over the elements that it has just loaded.
  bool regions_in_place = false;
  // How many bytes of weights one RowLoop may read. Every block of rows reads them all again, so
  // they must stay in a cache. With 0, the plan has no row loops.
  int64_t row_loop_weight_bytes = 0;
  // If set, larger regions are split.
  RegionLimits (*region_limits)(const Region&) = nullptr;
};

}  // namespace stillgraph::internal
