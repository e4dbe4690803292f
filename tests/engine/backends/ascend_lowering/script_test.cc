// What a script costs, and the sizes at which none can be written.
#include <algorithm>

#include "stillgraph/tests/engine/backends/ascend_lowering/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Strings = std::vector<std::string>;

class Scripts : public OnChip {
 protected:
  Strings OperatorsOf(const Op& op, const std::vector<Tensor>& inputs) {
    Become({});
    EXPECT_TRUE(Agrees(op, inputs));
    Strings names;
    for (const std::string& call : AscendDouble().Calls()) {
      if (call.starts_with("aclnn") && !call.ends_with("Size")) names.push_back(call.substr(5));
    }
    return names;
  }
};

TEST_F(Scripts, UseAStockOperatorAloneWhereItIsRight) {
  const std::vector<Tensor> inputs = {Small(kF32, {4, 4})};
  EXPECT_EQ(OperatorsOf(OP(x[0] / 255), inputs), Strings{"Div"});
  EXPECT_EQ(OperatorsOf(OP(IsInf(x[0])), inputs), Strings{"IsInf"});
  EXPECT_EQ(OperatorsOf(OP(MatMul(x[0], Transpose(x[0]))), inputs), Strings{"Matmul"});
  EXPECT_EQ(OperatorsOf(OP(Relu(x[0])), inputs), (Strings{"LeTensor", "SWhere"}));
  EXPECT_EQ(OperatorsOf(OP(ChannelSum(x[0])), {Small(kU8, {5, 6, 3})}), Strings{"ReduceSum"});
  EXPECT_EQ(OperatorsOf(OP(SearchSorted(x[0], x[0])), {T("i32 [1, 5]")}), Strings{"SearchSorted"});
}

TEST_F(Scripts, ReuseTheMemoryOfValuesThatAreDone) {
  constexpr int64_t kBytes = 40000;
  const Op chain = [](In x) {
    Value value = x[0];
    for (int i = 0; i < 100; ++i) value = value * 3 + i;
    return value;
  };
  const std::vector<Tensor> inputs = {Small(kI32, {kBytes / 4})};
  const Graph graph = Must(BuildCase(chain, inputs, Inputs::kStatic));
  // Two temporaries, the output, and 64 bytes for each number.
  const auto run = [&](int64_t limit) {
    return Executor(device_, {.memory_limit = limit}).Run(graph, {{"x0", inputs[0]}}).status();
  };
  EXPECT_EQ(run(3 * kBytes + 7000), absl::OkStatus());
  EXPECT_TRUE(absl::IsResourceExhausted(run(3 * kBytes)));
}

TEST_F(Scripts, NeedNoMemoryForAViewOfAnySize) {
  const Op corner = OP(Slice(Slice(BroadcastTo(x[0], {1'000'000'000, 1'000'000'000}), {.end = 1}),
                             {.axis = 1, .end = 2}));
  EXPECT_TRUE(AllSame(Run(corner, {T("f32 [7]")}), {T("f32 [[7, 7]]")}));
}

TEST_F(Scripts, AreNotWrittenForSizesThatNoMemoryHolds) {
  const auto reserve = [&](const Op& op, DType dtype, int64_t size) {
    Builder b;
    b.Fetch("y", op({b.Placeholder("x", dtype, {"n"})})[0]);
    return Context(Must(Compile(Must(b.Build()), device_))).Reserve({{"n", size}});
  };
  const Op outer = OP(MatMul(BroadcastTo(x[0], {"n", "n"}), BroadcastTo(x[0], {"n", "n"})));
  for (const int64_t size : {int64_t{1} << 40, int64_t{1} << 55, int64_t{1} << 59}) {
    for (const Op& op : {Op(OP(ArgMax(x[0] + 1))), Op(OP(Flip(x[0], {0}) * 3)), Op(OP(Prod(x[0])))})
      EXPECT_TRUE(absl::IsResourceExhausted(reserve(op, kU8, size))) << reserve(op, kU8, size);
  }
  EXPECT_TRUE(absl::IsResourceExhausted(reserve(outer, kI32, 1 << 27)));
  EXPECT_TRUE(Fails(reserve(OP(Sort(x[0])), kU8, int64_t{1} << 31),
                    "Sort: the Ascend 910B cannot run this in u8: aclnnSort counts positions"));
}

}  // namespace
}  // namespace stillgraph::test
