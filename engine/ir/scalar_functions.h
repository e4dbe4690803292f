// The scalar functions that a prim::Map can apply, and the one table of their properties.
#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "stillgraph/engine/core/dtype.h"

namespace stillgraph::internal {

// Each has a row in the table below. Operands share one dtype, but for Select's condition.
enum class MapFn : uint8_t {
  kAdd,  // Integer arithmetic wraps around.
  kSubtract,
  kMultiply,
  kDivide,   // Integer division truncates, and treats a divisor of 0 as 1.
  kMinimum,  // Smaller and Larger in element.h define these two.
  kMaximum,
  kAbs,
  kPow,  // An integer exponent is read as unsigned.

  kFloorDivide,
  kShiftLeft,  // The count is read as unsigned. Shifting by the width or more gives 0, or the sign.
  kShiftRight,
  kAnd,
  kOr,
  kXor,

  kNegate,
  kFloor,
  kCeil,
  kTruncate,
  kRoundEven,
  kSqrt,
  kCopySign,
  kRemainder,  // The result has the sign of the divisor.

  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kLog2,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kAtan2,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kHypot,
  kErf,
  kSigmoid,
  kGelu,
  kGeluTanh,

  kIsNan,
  kIsInf,
  kIsFinite,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,

  kSelect,   // The operands are the condition, the value if true, and the value if false.
  kCast,     // Convert in element.h defines it.
  kBitCast,  // Reinterprets the bits as another dtype of the same width.
};

struct ScalarFunction {
  // Classes of dtypes, as bits.
  enum Domain : uint8_t {
    kBools = 1,
    kIntegers = 2,
    kFloats = 4,  // f32 and f64.
    kHalves = 8,  // f16 and bf16. Lowerings widen these to f32 before any arithmetic.
  };
  enum Kind : uint8_t {
    kExact,           // Every back end gives the same bits.
    kPredicate,       // Likewise, and the result is a bool.
    kTranscendental,  // On floats, a back end may be off by the few ULP in docs/numerics.md.
  };

  bool Accepts(DType dtype) const;
  // Whether `unary` or `binary` defines it on floats. The other functions are single instructions.
  bool has_formula() const { return unary != nullptr || binary != nullptr; }
  // Applies that formula. For f32, the caller rounds the result.
  double operator()(double x, double y) const { return unary != nullptr ? unary(x) : binary(x, y); }

  MapFn fn;
  std::string_view name;  // As plans show it. The CUDA function's name is this in CamelCase.
  int arity;
  int domains;
  Kind kind = kExact;
  double (*unary)(double) = nullptr;
  double (*binary)(double, double) = nullptr;
};

namespace scalar_table {

double FlooredRemainder(double x, double y);
double Sigmoid(double x);
double Gelu(double x);
double GeluTanh(double x);

using enum MapFn;
using enum ScalarFunction::Domain;
using enum ScalarFunction::Kind;

inline constexpr int kNumbers = kIntegers | kFloats, kAny = kBools | kNumbers | kHalves;

// The formulas are the C library's and not the back ends' polynomials, so that the reference is an
// independent judge of those.
inline constexpr ScalarFunction kTable[] = {
    {kAdd, "add", 2, kNumbers},
    {kSubtract, "subtract", 2, kNumbers},
    {kMultiply, "multiply", 2, kNumbers},
    {kDivide, "divide", 2, kNumbers},
    {kMinimum, "minimum", 2, kNumbers | kBools},
    {kMaximum, "maximum", 2, kNumbers | kBools},
    {kAbs, "abs", 1, kNumbers},
    {kPow, "pow", 2, kNumbers, kTranscendental, nullptr, std::pow},
    {kFloorDivide, "floor_divide", 2, kIntegers},
    {kShiftLeft, "shift_left", 2, kIntegers},
    {kShiftRight, "shift_right", 2, kIntegers},
    {kAnd, "and", 2, kIntegers | kBools},
    {kOr, "or", 2, kIntegers | kBools},
    {kXor, "xor", 2, kIntegers | kBools},
    {kNegate, "negate", 1, kFloats},
    {kFloor, "floor", 1, kFloats},
    {kCeil, "ceil", 1, kFloats},
    {kTruncate, "trunc", 1, kFloats},
    {kRoundEven, "round", 1, kFloats},
    {kSqrt, "sqrt", 1, kFloats},
    {kCopySign, "copysign", 2, kFloats},
    {kRemainder, "remainder", 2, kFloats, kExact, nullptr, FlooredRemainder},
    {kExp, "exp", 1, kFloats, kTranscendental, std::exp},
    {kExpm1, "expm1", 1, kFloats, kTranscendental, std::expm1},
    {kLog, "log", 1, kFloats, kTranscendental, std::log},
    {kLog1p, "log1p", 1, kFloats, kTranscendental, std::log1p},
    {kLog2, "log2", 1, kFloats, kTranscendental, std::log2},
    {kLog10, "log10", 1, kFloats, kTranscendental, std::log10},
    {kSin, "sin", 1, kFloats, kTranscendental, std::sin},
    {kCos, "cos", 1, kFloats, kTranscendental, std::cos},
    {kTan, "tan", 1, kFloats, kTranscendental, std::tan},
    {kAsin, "asin", 1, kFloats, kTranscendental, std::asin},
    {kAcos, "acos", 1, kFloats, kTranscendental, std::acos},
    {kAtan, "atan", 1, kFloats, kTranscendental, std::atan},
    {kAtan2, "atan2", 2, kFloats, kTranscendental, nullptr, std::atan2},
    {kSinh, "sinh", 1, kFloats, kTranscendental, std::sinh},
    {kCosh, "cosh", 1, kFloats, kTranscendental, std::cosh},
    {kTanh, "tanh", 1, kFloats, kTranscendental, std::tanh},
    {kAsinh, "asinh", 1, kFloats, kTranscendental, std::asinh},
    {kAcosh, "acosh", 1, kFloats, kTranscendental, std::acosh},
    {kAtanh, "atanh", 1, kFloats, kTranscendental, std::atanh},
    {kHypot, "hypot", 2, kFloats, kTranscendental, nullptr, std::hypot},
    {kErf, "erf", 1, kFloats, kTranscendental, std::erf},
    {kSigmoid, "sigmoid", 1, kFloats, kTranscendental, Sigmoid},
    {kGelu, "gelu", 1, kFloats, kTranscendental, Gelu},
    {kGeluTanh, "gelu_tanh", 1, kFloats, kTranscendental, GeluTanh},
    {kIsNan, "is_nan", 1, kFloats | kHalves, kPredicate},
    {kIsInf, "is_inf", 1, kFloats | kHalves, kPredicate},
    {kIsFinite, "is_finite", 1, kFloats | kHalves, kPredicate},
    {kEqual, "equal", 2, kNumbers | kBools, kPredicate},
    {kNotEqual, "not_equal", 2, kNumbers | kBools, kPredicate},
    {kLess, "less", 2, kNumbers | kBools, kPredicate},
    {kLessEqual, "less_equal", 2, kNumbers | kBools, kPredicate},
    {kSelect, "select", 3, kAny},
    {kCast, "cast", 1, kAny},
    {kBitCast, "bit_cast", 1, kNumbers | kHalves},
};

constexpr bool HasEachRowInOrder() {
  for (size_t i = 0; i < std::size(kTable); ++i) {
    if (static_cast<size_t>(kTable[i].fn) != i) return false;
  }
  return std::end(kTable)[-1].fn == kBitCast;
}
static_assert(HasEachRowInOrder(), "each MapFn needs a row, in the order of the enum");

}  // namespace scalar_table

constexpr const ScalarFunction& Lookup(MapFn fn) {
  return scalar_table::kTable[static_cast<int>(fn)];
}

constexpr std::string_view NameOf(MapFn fn) { return Lookup(fn).name; }
constexpr bool IsPredicate(MapFn fn) { return Lookup(fn).kind == ScalarFunction::kPredicate; }
constexpr bool IsTranscendental(MapFn fn) {
  return Lookup(fn).kind == ScalarFunction::kTranscendental;
}

}  // namespace stillgraph::internal
