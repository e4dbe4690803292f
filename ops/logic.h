// Element-wise logic and bits. Operands broadcast as in NumPy, and have one dtype.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// For bools.
Value LogicalAnd(const Operand& x, const Operand& y);
Value LogicalOr(const Operand& x, const Operand& y);
Value LogicalXor(const Operand& x, const Operand& y);
Value LogicalNot(const Operand& x);

// For integers and bools.
Value BitwiseAnd(const Operand& x, const Operand& y);
Value BitwiseOr(const Operand& x, const Operand& y);
Value BitwiseXor(const Operand& x, const Operand& y);
Value BitwiseInvert(const Operand& x);

// For integers. A count that is negative, or the width or more, shifts every bit out. A right shift
// keeps the sign.
Value BitwiseLeftShift(const Operand& x, const Operand& y);
Value BitwiseRightShift(const Operand& x, const Operand& y);

inline Value operator&(const Operand& x, const Operand& y) { return BitwiseAnd(x, y); }
inline Value operator|(const Operand& x, const Operand& y) { return BitwiseOr(x, y); }
inline Value operator^(const Operand& x, const Operand& y) { return BitwiseXor(x, y); }
inline Value operator~(const Operand& x) { return BitwiseInvert(x); }
inline Value operator<<(const Operand& x, const Operand& y) { return BitwiseLeftShift(x, y); }
inline Value operator>>(const Operand& x, const Operand& y) { return BitwiseRightShift(x, y); }
inline Value operator!(const Operand& x) { return LogicalNot(x); }

inline Value& operator&=(Value& x, const Operand& y) { return x = y.Beside(x) & y; }
inline Value& operator|=(Value& x, const Operand& y) { return x = y.Beside(x) | y; }
inline Value& operator^=(Value& x, const Operand& y) { return x = y.Beside(x) ^ y; }
inline Value& operator<<=(Value& x, const Operand& y) { return x = y.Beside(x) << y; }
inline Value& operator>>=(Value& x, const Operand& y) { return x = y.Beside(x) >> y; }

}  // namespace stillgraph
