// How often a loop waits for the NPU.
#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

using Loops = AscendTest;

TEST_F(Loops, DoNotWaitForTheirIndexOrTheirChecks) {
  Builder b;
  b.Fetch("y", SumOfLookUps(b, b.Placeholder("x", DType::kI64, {"n"})));
  const Device npu = Npu();
  Context context(Must(Compile(Must(b.Build()), npu)));
  const Tensor x = Must(Repeated(T("i64 [0, 2, 1]"), 90).ToDevice(npu));
  Restart();
  EXPECT_TRUE(Holds(Must(RunOne(context, x)), "i64 1800"));
  EXPECT_LT(CallsOf("aclrtSynchronizeStream") + CallsOf("aclrtSynchronizeEvent"), 20);
  EXPECT_TRUE(Fails(RunOne(context, On(npu, "i64 [0, 3, 1]")), "in iteration 1"));
}

}  // namespace
}  // namespace stillgraph::test
