// Element-wise functions of real numbers. Floats keep their dtype; 8- and 16-bit integers give f32,
// and wider ones f64. Outside a function's domain the result is NaN. docs/numerics.md states the
// error of each.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

Value Sqrt(const Operand& x);
Value Exp(const Operand& x);
Value Expm1(const Operand& x);
Value Log(const Operand& x);
Value Log1p(const Operand& x);
Value Log2(const Operand& x);
Value Log10(const Operand& x);

Value Sin(const Operand& x);
Value Cos(const Operand& x);
Value Tan(const Operand& x);
Value Asin(const Operand& x);
Value Acos(const Operand& x);
Value Atan(const Operand& x);

Value Sinh(const Operand& x);
Value Cosh(const Operand& x);
Value Tanh(const Operand& x);
Value Asinh(const Operand& x);
Value Acosh(const Operand& x);
Value Atanh(const Operand& x);

// The angle whose tangent is x / y.
Value Atan2(const Operand& x, const Operand& y);
Value Hypot(const Operand& x, const Operand& y);
// The magnitude of `x` with the sign of `y`.
Value CopySign(const Operand& x, const Operand& y);

Value Erf(const Operand& x);
Value Sigmoid(const Operand& x);
// Maximum(x, 0). Integers keep their dtype.
Value Relu(const Operand& x);

struct GeluOptions {
  // The approximation by Tanh that GPT-2 was trained with.
  bool tanh = false;
};

Value Gelu(const Operand& x, const GeluOptions& options = {});

}  // namespace stillgraph
