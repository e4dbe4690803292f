// Comparisons, logic and tests of floats.
#include <algorithm>
#include <cmath>
#include <functional>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

// The AI Core has no f64, so Equal and NotEqual go to a kernel of the AI CPU, which has a relative
// tolerance. By it an infinity equals every finite number, and not itself.
bool IsEqualOnAiCpu(double x, double y) {
  return std::fabs(x - y) <= 1e-9 * std::max(std::fabs(x), std::fabs(y));
}

template <class Predicate>
Kernel PlanRelation(Plan& plan, const aclTensor* self, const aclTensor* other, const aclTensor* out,
                    Dtypes dtypes = kUsual) {
  const aclDataType dtype = PlanBinary(plan, self, other, out, dtypes, dtypes);
  return [=](Operands operands, const Quirks& quirks) {
    if (IsFloat(dtype) && quirks.is_310p && quirks.contrary) {
      // That chip compares by arithmetic, which has no NaN.
      return MapBinary<double>(operands, quirks, [](double x, double y) {
        return Predicate()(x, y) != (std::isnan(x) || std::isnan(y));
      });
    }
    if (IsFloat(dtype)) return MapBinary<double>(operands, quirks, Predicate());
    if (std::is_same_v<Predicate, std::greater<>> && dtype == ACL_INT32 && quirks.is_310p) {
      // That chip takes the sign of a difference, which may have overflowed.
      return MapBinary<int64_t>(
          operands, quirks, [](int64_t x, int64_t y) { return static_cast<int32_t>(x - y) > 0; });
    }
    // Flipping the top bit turns the order of u64 into that of i64.
    const int64_t flip = dtype == ACL_UINT64 ? INT64_MIN : 0;
    MapBinary<int64_t>(operands, quirks,
                       [=](int64_t x, int64_t y) { return Predicate()(x ^ flip, y ^ flip); });
  };
}

template <class Predicate>
Kernel PlanEquality(Plan& plan, const aclTensor* self, const aclTensor* other,
                    const aclTensor* out) {
  return [exact = PlanRelation<Predicate>(plan, self, other, out)](Operands operands,
                                                                   const Quirks& quirks) {
    if (operands[0].dtype != ACL_DOUBLE) return exact(operands, quirks);
    MapBinary<double>(operands, quirks,
                      [](double x, double y) { return Predicate()(IsEqualOnAiCpu(x, y), true); });
  };
}

Kernel Test(bool (*predicate)(double)) {
  return [=](Operands operands, const Quirks& quirks) {
    MapUnary<double>(operands, quirks, predicate);
  };
}

Kernel PlanNot(Plan& plan, const aclTensor* self, const aclTensor* out) {
  plan.Output("out", out, kUsual, plan.Input("self", self, kUsual).dims);
  return Test([](double x) { return x == 0; });
}

Kernel PlanIsInf(Plan& plan, const aclTensor* self, const aclTensor* out) {
  const Tensor& input = plan.Input("self", self, kCoreFloats);
  Check(IsDense(plan.Output("out", out, kBool, input.dims)), "out must be contiguous");
  return Test([](double x) { return std::isinf(x); });
}

Kernel PlanIsFinite(Plan& plan, const aclTensor* self, const aclTensor* out) {
  plan.Output("out", out, kBool, plan.Input("self", self, kUsual).dims);
  return Test([](double x) { return std::isfinite(x); });
}

}  // namespace

SG_BINARY(EqTensor, PlanEquality<std::equal_to<>>(plan, self, other, out))
SG_BINARY(NeTensor, PlanEquality<std::not_equal_to<>>(plan, self, other, out))
SG_BINARY(GtTensor, PlanRelation<std::greater<>>(plan, self, other, out, kAll))
SG_BINARY(LeTensor,
          PlanRelation<std::less_equal<>>(plan, self, other, out, kUsual | Only(ACL_UINT16)))
SG_BINARY(LogicalAnd, PlanRelation<std::logical_and<>>(plan, self, other, out))
SG_BINARY(LogicalOr, PlanRelation<std::logical_or<>>(plan, self, other, out))
SG_UNARY(LogicalNot, PlanNot(plan, self, out))
SG_OPERATOR(IsInf, (const aclTensor* self, const aclTensor* out), PlanIsInf(plan, self, out))
SG_UNARY(IsFinite, PlanIsFinite(plan, self, out))

}  // namespace stillgraph::test::ascend
