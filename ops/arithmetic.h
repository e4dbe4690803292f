// Element-wise arithmetic, on every dtype but bool. Operands broadcast as in NumPy. Two tensors
// must have the same dtype; a plain number takes the tensor's. Integers wrap.
#pragma once

#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

Value Add(const Operand& x, const Operand& y);
Value Subtract(const Operand& x, const Operand& y);
Value Multiply(const Operand& x, const Operand& y);
Value Negative(const Operand& x);
Value Abs(const Operand& x);
Value Square(const Operand& x);
// -1, 0 or 1; NaN for NaN.
Value Sign(const Operand& x);
// For integers, a negative `y` is an error.
Value Pow(const Operand& x, const Operand& y);

// To a whole number of the same dtype. Round takes a tie to the even one.
Value Floor(const Operand& x);
Value Ceil(const Operand& x);
Value Trunc(const Operand& x);
Value Round(const Operand& x);

enum class DivideMode {
  kTrue,   // Floats keep their dtype. 8- and 16-bit integers give f32, and wider ones f64.
  kTrunc,  // Keeps the dtype and rounds towards zero.
  kFloor,  // Keeps the dtype and rounds down.
};

struct DivideOptions {
  DivideMode mode = DivideMode::kTrue;
  // Another float dtype for a true division.
  std::optional<DType> dtype{};
};

// Always a real division, never a product with the reciprocal. With kTrunc or kFloor, an integer
// divisor of zero is an error.
Value Divide(const Operand& x, const Operand& y, const DivideOptions& options = {});
Value FloorDivide(const Operand& x, const Operand& y);
Value Reciprocal(const Operand& x);
// Has the sign of `y`, as in Python. An integer divisor of zero is an error.
Value Remainder(const Operand& x, const Operand& y);

inline Value operator-(const Operand& x) { return Negative(x); }
inline Value operator%(const Operand& x, const Operand& y) { return Remainder(x, y); }
inline Value operator+(const Operand& x, const Operand& y) { return Add(x, y); }
inline Value operator-(const Operand& x, const Operand& y) { return Subtract(x, y); }
inline Value operator*(const Operand& x, const Operand& y) { return Multiply(x, y); }
inline Value operator/(const Operand& x, const Operand& y) { return Divide(x, y); }

// These make `x` stand for a new value. Its copies keep the old one.
inline Value& operator+=(Value& x, const Operand& y) { return x = y.Beside(x) + y; }
inline Value& operator-=(Value& x, const Operand& y) { return x = y.Beside(x) - y; }
inline Value& operator*=(Value& x, const Operand& y) { return x = y.Beside(x) * y; }
inline Value& operator/=(Value& x, const Operand& y) { return x = y.Beside(x) / y; }
inline Value& operator%=(Value& x, const Operand& y) { return x = y.Beside(x) % y; }

}  // namespace stillgraph
