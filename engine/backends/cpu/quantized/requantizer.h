// Nearly every layer of a statically quantized network has the same epilogue: it scales and rounds
// its sums to bytes, and perhaps adds a residual and rounds again. Interpreting that costs as much
// as a shallow product does, so it has one kernel, which gives the same bits.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"
#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"

namespace stillgraph::internal {

class Requantizer {
 public:
  // Nothing if the epilogue has another form.
  static std::optional<Requantizer> Match(const Region& epilogue);

  void Bind(Sizer& size_of);
  // The residual has the layout of the result, whose rows are `pitch` apart.
  // Returns false if it leaves the block to the general epilogue.
  bool Run(const RunState& state, const Block& block, const int32_t* sums, int64_t stride,
           std::byte* result, int64_t pitch) const;

 private:
  friend class RequantizerMatch;

  // An operand that has a number for each column, or one for them all.
  struct Operand {
    const Access* access = nullptr;
    int64_t offset = 0;
  };

  Requantization numbers_ = {};
  Operand integer_bias_, scale_, bias_, residual_;
  RequantizeKernel kernel_ = FindRequantizeKernel();
};

}  // namespace stillgraph::internal
