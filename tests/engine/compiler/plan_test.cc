#include "stillgraph/engine/compiler/plan.h"

#include "stillgraph/engine/runtime/compilation.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

internal::Plan PlanOf(const Builder& builder) {
  return MakePlan(
      Must(internal::Compilation::Make(Must(builder.Build()), Device::Reference(), {}))->program);
}

TEST(Plan, AChainAndItsReductionsAreOnePassWithNoArena) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n", 3});
  const Value y = Abs(x * T("i32 [1, 2, 3]") - 7);
  b.Fetch("y", y);
  b.Fetch("sum", Sum(y, {.axes = {0}, .keepdims = true}));
  b.Fetch("max", Max(Where(y > 5, y, 0), {.axes = {0}}));
  const internal::Plan plan = PlanOf(b);
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, ALongChainReusesItsSlots) {
  Builder b;
  Value x = b.Placeholder("x", kI32, {"n"});
  for (int i = 0; i < 50; ++i) x = x - Max(x);
  b.Fetch("y", x);
  EXPECT_LE(PlanOf(b).slots.size(), 4);
}

TEST(Plan, NodesThatNoFetchNeedsAreLeftOut) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Name("unused", Bucketize(x, T("f32 [1]")));
  b.Fetch("y", x + 1);
  EXPECT_EQ(PlanOf(b).steps.size(), 1);
}

}  // namespace
}  // namespace stillgraph::test
