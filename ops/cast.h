// Changing a tensor's dtype.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

enum class Rounding { kTrunc, kNearestEven };

struct CastOptions {
  // From a float to an integer. Either way the result saturates, and NaN becomes 0.
  Rounding rounding = Rounding::kTrunc;
  // From an integer to an integer: clamp to the new range instead of wrapping.
  bool saturate = false;
};

// A cast to a float rounds once, to nearest even. In a cast to bool, all but zero is true.
Value Cast(const Operand& x, DType dtype, const CastOptions& options = {});

// The same bits, read as another dtype of the same width. The result cannot be bool.
Value BitCast(const Operand& x, DType dtype);

}  // namespace stillgraph
