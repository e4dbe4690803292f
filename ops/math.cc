#include "stillgraph/ops/math.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

template <MapFn kFn>
absl::StatusOr<Outputs> LowerUnary(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireNumeric(op.input(0).dtype()));
  return MapInputs(op, kFn, QuotientDType(op.input(0).dtype()));
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerBinary(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, ArithmeticDType(op));
  return MapInputs(op, kFn, QuotientDType(dtype));
}

absl::StatusOr<Outputs> LowerRelu(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireNumeric(op.input(0).dtype()));
  const Expr x = ForCompute(op.input(0));
  return Map(MapFn::kMaximum, {x, x.Like(0)}).Cast(op.input(0).dtype());
}

absl::StatusOr<Outputs> LowerGelu(Lowering& op) {
  return op.flag("tanh") ? LowerUnary<MapFn::kGeluTanh>(op) : LowerUnary<MapFn::kGelu>(op);
}

constexpr OpDef kSqrt =
    UnaryOp("Sqrt", LowerUnary<MapFn::kSqrt>, "The square root, correctly rounded");
constexpr OpDef kExp = UnaryOp("Exp", LowerUnary<MapFn::kExp>, "e^x");
constexpr OpDef kExpm1 = UnaryOp("Expm1", LowerUnary<MapFn::kExpm1>, "e^x - 1, accurate near 0");
constexpr OpDef kLog = UnaryOp("Log", LowerUnary<MapFn::kLog>, "The natural logarithm");
constexpr OpDef kLog1p = UnaryOp("Log1p", LowerUnary<MapFn::kLog1p>, "log(1 + x), accurate near 0");
constexpr OpDef kLog2 = UnaryOp("Log2", LowerUnary<MapFn::kLog2>, "The logarithm to base 2");
constexpr OpDef kLog10 = UnaryOp("Log10", LowerUnary<MapFn::kLog10>, "The logarithm to base 10");
constexpr OpDef kSin = UnaryOp("Sin", LowerUnary<MapFn::kSin>, "Of radians");
constexpr OpDef kCos = UnaryOp("Cos", LowerUnary<MapFn::kCos>, "Of radians");
constexpr OpDef kTan = UnaryOp("Tan", LowerUnary<MapFn::kTan>, "Of radians");
constexpr OpDef kAsin = UnaryOp("Asin", LowerUnary<MapFn::kAsin>, "From -pi/2 to pi/2");
constexpr OpDef kAcos = UnaryOp("Acos", LowerUnary<MapFn::kAcos>, "From 0 to pi");
constexpr OpDef kAtan = UnaryOp("Atan", LowerUnary<MapFn::kAtan>, "From -pi/2 to pi/2");
constexpr OpDef kSinh = UnaryOp("Sinh", LowerUnary<MapFn::kSinh>, "The hyperbolic sine");
constexpr OpDef kCosh = UnaryOp("Cosh", LowerUnary<MapFn::kCosh>, "The hyperbolic cosine");
constexpr OpDef kTanh = UnaryOp("Tanh", LowerUnary<MapFn::kTanh>, "The hyperbolic tangent");
constexpr OpDef kAsinh = UnaryOp("Asinh", LowerUnary<MapFn::kAsinh>, "The inverse of Sinh");
constexpr OpDef kAcosh = UnaryOp("Acosh", LowerUnary<MapFn::kAcosh>, "The inverse of Cosh");
constexpr OpDef kAtanh = UnaryOp("Atanh", LowerUnary<MapFn::kAtanh>, "The inverse of Tanh");
constexpr OpDef kErf = UnaryOp("Erf", LowerUnary<MapFn::kErf>, "The error function");
constexpr OpDef kSigmoid = UnaryOp("Sigmoid", LowerUnary<MapFn::kSigmoid>, "1 / (1 + e^-x)");
constexpr OpDef kAtan2 = BinaryOp("Atan2", LowerBinary<MapFn::kAtan2>,
                                  "The angle whose tangent is x / y, from -pi to pi");
constexpr OpDef kHypot =
    BinaryOp("Hypot", LowerBinary<MapFn::kHypot>, "sqrt(x^2 + y^2), without overflow on the way");
constexpr OpDef kCopySign =
    BinaryOp("CopySign", LowerBinary<MapFn::kCopySign>, "The magnitude of x with the sign of y");
constexpr OpDef kRelu = UnaryOp("Relu", LowerRelu, "`Maximum(x, 0)`; integers keep their dtype");
constexpr OpDef kGelu{"Gelu",
                      {"x"},
                      {"result"},
                      {{"tanh", AttrKind::kBool}},
                      LowerGelu,
                      "x times the normal distribution function of x, or with `tanh` the usual "
                      "approximation to that"};

constexpr const OpDef* kOps[] = {&kSqrt,  &kExp,   &kExpm1,    &kLog,   &kLog1p, &kLog2, &kLog10,
                                 &kSin,   &kCos,   &kTan,      &kAsin,  &kAcos,  &kAtan, &kSinh,
                                 &kCosh,  &kTanh,  &kAsinh,    &kAcosh, &kAtanh, &kErf,  &kSigmoid,
                                 &kAtan2, &kHypot, &kCopySign, &kRelu,  &kGelu};

}  // namespace

OpRegistry MathOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Sqrt(const Operand& x) { return Apply(internal::kSqrt, {&x})[0]; }
Value Exp(const Operand& x) { return Apply(internal::kExp, {&x})[0]; }
Value Expm1(const Operand& x) { return Apply(internal::kExpm1, {&x})[0]; }
Value Log(const Operand& x) { return Apply(internal::kLog, {&x})[0]; }
Value Log1p(const Operand& x) { return Apply(internal::kLog1p, {&x})[0]; }
Value Log2(const Operand& x) { return Apply(internal::kLog2, {&x})[0]; }
Value Log10(const Operand& x) { return Apply(internal::kLog10, {&x})[0]; }
Value Sin(const Operand& x) { return Apply(internal::kSin, {&x})[0]; }
Value Cos(const Operand& x) { return Apply(internal::kCos, {&x})[0]; }
Value Tan(const Operand& x) { return Apply(internal::kTan, {&x})[0]; }
Value Asin(const Operand& x) { return Apply(internal::kAsin, {&x})[0]; }
Value Acos(const Operand& x) { return Apply(internal::kAcos, {&x})[0]; }
Value Atan(const Operand& x) { return Apply(internal::kAtan, {&x})[0]; }
Value Sinh(const Operand& x) { return Apply(internal::kSinh, {&x})[0]; }
Value Cosh(const Operand& x) { return Apply(internal::kCosh, {&x})[0]; }
Value Tanh(const Operand& x) { return Apply(internal::kTanh, {&x})[0]; }
Value Asinh(const Operand& x) { return Apply(internal::kAsinh, {&x})[0]; }
Value Acosh(const Operand& x) { return Apply(internal::kAcosh, {&x})[0]; }
Value Atanh(const Operand& x) { return Apply(internal::kAtanh, {&x})[0]; }
Value Erf(const Operand& x) { return Apply(internal::kErf, {&x})[0]; }
Value Sigmoid(const Operand& x) { return Apply(internal::kSigmoid, {&x})[0]; }
Value Atan2(const Operand& x, const Operand& y) { return Apply(internal::kAtan2, {&x, &y})[0]; }
Value Hypot(const Operand& x, const Operand& y) { return Apply(internal::kHypot, {&x, &y})[0]; }
Value CopySign(const Operand& x, const Operand& y) {
  return Apply(internal::kCopySign, {&x, &y})[0];
}
Value Relu(const Operand& x) { return Apply(internal::kRelu, {&x})[0]; }

Value Gelu(const Operand& x, const GeluOptions& options) {
  return Apply(internal::kGelu, {&x}, internal::Flags({{"tanh", options.tanh}}))[0];
}

}  // namespace stillgraph
