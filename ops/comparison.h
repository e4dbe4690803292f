// Element-wise questions, whose answers are bool, and the choices that they drive. Operands
// broadcast as in NumPy. Two tensors must have the same dtype; a plain number takes the tensor's.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// An integer that the tensor's dtype cannot hold is compared by its true value.
Value Equal(const Operand& x, const Operand& y);
Value NotEqual(const Operand& x, const Operand& y);
Value Less(const Operand& x, const Operand& y);
Value LessEqual(const Operand& x, const Operand& y);
Value Greater(const Operand& x, const Operand& y);
Value GreaterEqual(const Operand& x, const Operand& y);

// For every dtype. Integers and bools are always finite.
Value IsNan(const Operand& x);
Value IsInf(const Operand& x);
Value IsFinite(const Operand& x);
// True for -0.0 too.
Value SignBit(const Operand& x);

// NaN propagates, and -0 is below +0.
Value Minimum(const Operand& x, const Operand& y);
Value Maximum(const Operand& x, const Operand& y);
// Minimum(Maximum(x, min), max). Either bound may be std::nullopt.
Value Clip(const Operand& x, const Operand& min, const Operand& max);

// `x` where the bool `condition` is true, and `y` elsewhere.
Value Where(const Operand& condition, const Operand& x, const Operand& y);

inline Value operator==(const Operand& x, const Operand& y) { return Equal(x, y); }
inline Value operator!=(const Operand& x, const Operand& y) { return NotEqual(x, y); }
inline Value operator<(const Operand& x, const Operand& y) { return Less(x, y); }
inline Value operator<=(const Operand& x, const Operand& y) { return LessEqual(x, y); }
inline Value operator>(const Operand& x, const Operand& y) { return Greater(x, y); }
inline Value operator>=(const Operand& x, const Operand& y) { return GreaterEqual(x, y); }

}  // namespace stillgraph
