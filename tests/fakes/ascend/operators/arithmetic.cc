// Elementwise arithmetic. A double holds enough bits that one operation on narrower floats,
// rounded to their type, is correctly rounded.
#include <cmath>
#include <cstdlib>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"

namespace stillgraph::test::ascend {
namespace {

enum DivisionMode { kTrue = 0, kTruncate = 1, kFloor = 2 };

// The type in which the device works on a float.
double RoundForWork(aclDataType dtype, double value) {
  return dtype == ACL_DOUBLE ? value : static_cast<float>(value);
}

// The way back from a computation in f32.
int64_t ToInteger(float value, aclDataType dtype) {
  const DtypeFacts facts = Facts(Facts(dtype).size < 4 ? ACL_INT32 : dtype);
  if (std::isnan(value)) return 0;
  if (value >= static_cast<float>(facts.max)) return facts.max;
  return value <= static_cast<float>(facts.min) ? facts.min : static_cast<int64_t>(value);
}

// Whether the quotient is undefined.
bool CheckDivision(int64_t x, int64_t y, aclDataType dtype, const Quirks& quirks) {
  const bool undefined = y == 0 || (y == -1 && x == Facts(dtype).min);
  Require(!undefined || !quirks.contrary, kCoreException, "it divides the integer ", x, " by ", y);
  return undefined;
}

Kernel PlanSum(Plan& plan, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
               const aclTensor* out, int sign) {
  const aclDataType dtype = PlanBinary(plan, self, other, out, kUsual);
  const Scalar& scalar = plan.Attribute<Scalar>(alpha);
  Check(IsFloat(dtype) || !IsFloat(scalar.dtype), "a float alpha does not convert to ",
        Facts(dtype).name);
  if (IsFloat(dtype)) {
    const double factor = sign * RoundForWork(dtype, scalar.real);
    return [=](Operands operands, const Quirks& quirks) {
      MapBinary<double>(operands, quirks,
                        [=](double x, double y) { return x + RoundForWork(dtype, factor * y); });
    };
  }
  const uint64_t factor = sign * static_cast<uint64_t>(scalar.integer);
  return [=](Operands operands, const Quirks& quirks) {
    const IntegerArithmetic integers(dtype, quirks);
    MapBinary<int64_t>(operands, quirks,
                       [=](int64_t x, int64_t y) { return integers.Add(x, factor * y); });
  };
}

void Multiply(Operands operands, const Quirks& quirks) {
  if (IsFloat(operands[0].dtype)) return MapBinary<double>(operands, quirks, std::multiplies<>());
  const IntegerArithmetic integers(operands[0].dtype, quirks);
  MapBinary<int64_t>(operands, quirks,
                     [=](int64_t x, int64_t y) { return integers.Multiply(x, y); });
}

void DivideFloats(int mode, Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[0].dtype;
  if (mode == kTrue && IsFloat(dtype)) return MapBinary<double>(operands, quirks, std::divides<>());
  MapBinary<double>(operands, quirks, [=](double x, double y) -> double {
    if (mode == kFloor) return std::floor(RoundForWork(dtype, x / y));
    const float quotient = static_cast<float>(x) / static_cast<float>(y);
    return mode == kTruncate ? std::trunc(quotient) : quotient;
  });
}

// Every other division of integers goes through f32.
bool FloorsOnAiCpu(int mode, aclDataType dtype) {
  return mode == kFloor && In(dtype, kI64 | Only(ACL_INT16));
}

void DivideIntegers(int mode, Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[0].dtype;
  MapBinary<int64_t>(operands, quirks, [&](int64_t x, int64_t y) -> int64_t {
    if (CheckDivision(x, y, dtype, quirks)) return y == 0 ? -1 : x;
    if (FloorsOnAiCpu(mode, dtype)) return x / y - (x % y != 0 && (x < 0) != (y < 0));
    const float quotient = static_cast<float>(x) / static_cast<float>(y);
    return ToInteger(mode == kFloor ? std::floor(quotient) : quotient, dtype);
  });
}

Kernel PlanDivision(Plan& plan, const aclTensor* self, const aclTensor* other, int mode,
                    const aclTensor* out) {
  Check(mode >= kTrue && mode <= kFloor, "the mode must be 0, 1 or 2");
  const aclDataType dtype =
      PlanBinary(plan, self, other, out, kUsual, mode == kTrue ? kFloats : kAsInput);
  if (FloorsOnAiCpu(mode, dtype)) plan.ForbidRepeating();
  return std::bind_front(IsFloat(dtype) || mode == kTrue ? DivideFloats : DivideIntegers, mode);
}

// Only the AI CPU's remainder is known to be exact. The page gives a formula with a quotient.
void Remainder(Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[0].dtype;
  const bool by_formula = quirks.contrary && !In(dtype, kF64 | kI64);
  const auto formula = [](float x, float y) { return x - std::trunc(x / y) * y; };
  if (IsFloat(dtype)) {
    return MapBinary<double>(operands, quirks, [&](double x, double y) -> double {
      return by_formula ? formula(x, y) : std::fmod(x, y);
    });
  }
  MapBinary<int64_t>(operands, quirks, [&](int64_t x, int64_t y) -> int64_t {
    if (CheckDivision(x, y, dtype, quirks)) return y == 0 ? -1 : 0;
    return by_formula ? ToInteger(formula(x, y), dtype) : x % y;
  });
}

Kernel PlanRemainder(Plan& plan, const aclTensor* self, const aclTensor* other,
                     const aclTensor* out) {
  const Dtypes dtypes = kFloats | (kIntegers & ~Only(ACL_INT16));
  if (PlanBinary(plan, self, other, out, dtypes) == ACL_INT64) plan.ForbidRepeating();
  return Remainder;
}

int64_t WrappingPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) power *= square;
  }
  return power;
}

void Power(Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[0].dtype;
  if (IsFloat(dtype)) {
    return MapBinary<double>(operands, quirks, [](double x, double y) { return std::pow(x, y); });
  }
  const IntegerArithmetic integers(dtype, quirks);
  MapBinary<int64_t>(operands, quirks, [&](int64_t x, int64_t y) -> int64_t {
    if (!quirks.contrary) return WrappingPower(x, y);
    const double power = std::pow(RoundTo(ACL_FLOAT, x), RoundTo(ACL_FLOAT, y));
    return integers.Limit(ToInteger(static_cast<float>(power), dtype));
  });
}

Kernel PlanExtreme(Plan& plan, const aclTensor* self, const aclTensor* other, const aclTensor* out,
                   bool larger) {
  const aclDataType dtype = PlanBinary(plan, self, other, out, kUsual);
  if (!larger && dtype == ACL_BOOL && plan.chip.is_310p && TheState().settings.believe_pages) {
    Decline(kOperatorParamInvalid, "this chip does not have the operator for bool");
  }
  return [=](Operands operands, const Quirks& quirks) {
    const auto pick = [&](auto x, auto y) { return Extreme(larger, x, y, quirks.contrary); };
    if (IsFloat(dtype)) return MapBinary<double>(operands, quirks, pick);
    MapBinary<int64_t>(operands, quirks, pick);
  };
}

Kernel PlanAbs(Plan& plan, const aclTensor* self, const aclTensor* out) {
  const Tensor& input = plan.Input("self", self, kUsual);
  plan.Output("out", out, Only(input.dtype), input.dims);
  return [](Operands operands, const Quirks& quirks) {
    if (IsFloat(operands[0].dtype)) {
      return MapUnary<double>(operands, quirks, [](double x) { return std::fabs(x); });
    }
    const IntegerArithmetic integers(operands[0].dtype, quirks);
    MapUnary<int64_t>(operands, quirks,
                      [=](int64_t x) { return integers.Multiply(x, x < 0 ? -1 : 1); });
  };
}

Kernel PlanSameDtype(Plan& plan, const aclTensor* self, const aclTensor* other,
                     const aclTensor* out, Dtypes dtypes, Kernel kernel) {
  PlanBinary(plan, self, other, out, dtypes);
  return kernel;
}

template <class Function>
void Bitwise(Operands operands, const Quirks& quirks) {
  MapBinary<int64_t>(operands, quirks, Function());
}

constexpr Dtypes kBits = kIntegers | kBool;

}  // namespace

SG_OPERATOR(Add,
            (const aclTensor* self, const aclTensor* other, const aclScalar* alpha, aclTensor* out),
            PlanSum(plan, self, other, alpha, out, 1))
SG_OPERATOR(Sub,
            (const aclTensor* self, const aclTensor* other, const aclScalar* alpha, aclTensor* out),
            PlanSum(plan, self, other, alpha, out, -1))
SG_BINARY(Mul, PlanSameDtype(plan, self, other, out, kUsual, Multiply))
SG_BINARY(Div, PlanDivision(plan, self, other, kTrue, out))
SG_OPERATOR(DivMod, (const aclTensor* self, const aclTensor* other, int mode, aclTensor* out),
            PlanDivision(plan, self, other, mode, out))
SG_BINARY(FmodTensor, PlanRemainder(plan, self, other, out))
SG_BINARY(PowTensorTensor, PlanSameDtype(plan, self, other, out, kFloats | kIntegers, Power))
SG_BINARY(Maximum, PlanExtreme(plan, self, other, out, true))
SG_BINARY(Minimum, PlanExtreme(plan, self, other, out, false))
SG_UNARY(Abs, PlanAbs(plan, self, out))
SG_BINARY(BitwiseAndTensor,
          PlanSameDtype(plan, self, other, out, kBits | kWideUnsigned, Bitwise<std::bit_and<>>))
SG_BINARY(BitwiseOrTensor,
          PlanSameDtype(plan, self, other, out, kBits | kWideUnsigned, Bitwise<std::bit_or<>>))
SG_BINARY(BitwiseXorTensor, PlanSameDtype(plan, self, other, out, kBits, Bitwise<std::bit_xor<>>))

}  // namespace stillgraph::test::ascend
