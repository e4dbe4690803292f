// Roots, exponentials and their kin: the C library's, in double, rounded to the output's type.
#include <algorithm>
#include <cmath>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

using Function = double (*)(double);

constexpr Dtypes kFewIntegers = kFloats | kI64 | kBool;

struct Taken {
  const Tensor &self, &out;
};

Taken Take(Plan& plan, const aclTensor* self, const aclTensor* out, Dtypes inputs,
           Dtypes outputs = kFloats) {
  const Tensor& input = plan.Input("self", self, inputs);
  return {input, plan.Output("out", out, outputs, input.dims)};
}

// An argument beyond `limit` gets the value at the limit. Only f64 is worked on in f64.
Kernel Apply(Function function, double limit = INFINITY) {
  return [=](Operands operands, const Quirks& quirks) {
    const bool wide = operands[0].dtype == ACL_DOUBLE;
    const bool rounds_first = operands[1].dtype == ACL_DOUBLE && !wide;
    MapUnary<double>(operands, quirks, [=](double x) -> double {
      if (wide) return function(x);
      if (std::isfinite(x)) x = std::clamp<double>(static_cast<float>(x), -limit, limit);
      return rounds_first ? static_cast<float>(function(x)) : function(x);
    });
  };
}

Kernel PlanFunction(Plan& plan, const aclTensor* self, const aclTensor* out, Function function,
                    Dtypes inputs = kUsual, Dtypes outputs = kFloats) {
  Take(plan, self, out, inputs, outputs);
  return Apply(function);
}

// The pages promise accuracy only so far.
Kernel PlanPeriodic(Plan& plan, const aclTensor* self, const aclTensor* out, Function function,
                    double limit) {
  Take(plan, self, out, kUsual);
  return Apply(function, plan.chip.is_old ? 65504 : limit);
}

// No page bounds its error, and one chip's kernel is known to cancel.
Kernel PlanExpm1(Plan& plan, const aclTensor* self, const aclTensor* out) {
  Take(plan, self, out, kFewIntegers & ~kF64);
  return [](Operands operands, const Quirks& quirks) {
    const Function cancelling = [](double x) { return RoundTo(ACL_FLOAT, std::exp(x)) - 1; };
    Apply(quirks.contrary ? cancelling : Function{std::expm1})(operands, quirks);
  };
}

Kernel PlanLog2(Plan& plan, const aclTensor* self, const aclTensor* out) {
  const Taken taken = Take(plan, self, out, kUsual);
  Check(taken.self.rank() > 0, "self must have an axis");
  Check(IsDense(taken.out), "out must be contiguous");
  return Apply(std::log2);
}

Kernel PlanLog10(Plan& plan, const aclTensor* self, const aclTensor* out) {
  const Taken taken = Take(plan, self, out, kUsual);
  Check(taken.out.dtype == (IsFloat(taken.self.dtype) ? taken.self.dtype : ACL_FLOAT),
        "out cannot be ", Facts(taken.out.dtype).name);
  return Apply(std::log10);
}

// It sizes its result by the storage of an input that it need not copy. No page says what follows.
Kernel PlanCosh(Plan& plan, const aclTensor* self, const aclTensor* out) {
  const Tensor& input = Take(plan, self, out, kUsual).self;
  if (IsDense(input)) plan.NeedWorkspace(StorageBytes(input));
  return Apply(std::cosh);
}

Kernel PlanAtan2(Plan& plan, const aclTensor* self, const aclTensor* other, const aclTensor* out) {
  PlanBinary(plan, self, other, out, kUsual, kFloats);
  return [](Operands operands, const Quirks& quirks) {
    MapBinary<double>(operands, quirks, [](double y, double x) { return std::atan2(y, x); });
  };
}

double Sigmoid(double x) {
  return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x));
}

}  // namespace

SG_UNARY(Sqrt, PlanFunction(plan, self, out, std::sqrt))
SG_UNARY(Exp, PlanFunction(plan, self, out, std::exp, kFewIntegers))
SG_UNARY(Expm1, PlanExpm1(plan, self, out))
SG_UNARY(Log, PlanFunction(plan, self, out, std::log))
SG_UNARY(Log1p, PlanFunction(plan, self, out, std::log1p))
SG_OPERATOR(Log2, (const aclTensor* self, const aclTensor* out), PlanLog2(plan, self, out))
SG_UNARY(Log10, PlanLog10(plan, self, out))
SG_UNARY(Sin, PlanPeriodic(plan, self, out, std::sin, 1e7))
SG_UNARY(Cos, PlanPeriodic(plan, self, out, std::cos, 1e7))
SG_UNARY(Tan, PlanPeriodic(plan, self, out, std::tan, 65504))
SG_UNARY(Asin, PlanFunction(plan, self, out, std::asin))
SG_UNARY(Acos, PlanFunction(plan, self, out, std::acos))
SG_UNARY(Atan, PlanFunction(plan, self, out, std::atan))
SG_BINARY(Atan2, PlanAtan2(plan, self, other, out))
SG_UNARY(Sinh, PlanFunction(plan, self, out, std::sinh))
SG_UNARY(Cosh, PlanCosh(plan, self, out))
SG_UNARY(Tanh, PlanFunction(plan, self, out, std::tanh, kUsual & ~kF64, kCoreFloats))
SG_UNARY(Asinh, PlanFunction(plan, self, out, std::asinh))
SG_UNARY(Acosh, PlanFunction(plan, self, out, std::acosh))
SG_UNARY(Atanh, PlanFunction(plan, self, out, std::atanh))
SG_UNARY(Erf, PlanFunction(plan, self, out, std::erf, kFewIntegers))
SG_UNARY(Erfc, PlanFunction(plan, self, out, std::erfc, kFewIntegers))
SG_UNARY(Sigmoid, PlanFunction(plan, self, out, Sigmoid))

}  // namespace stillgraph::test::ascend
