// The random ops on every device, and how runs seed them.
#include <set>

#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

class RandomOps : public OnIeeeDevice {
 protected:
  NamedTensors Run(const Graph& graph, const NamedTensors& feeds, const RunOptions& options = {}) {
    return Must(Executor(device_).Run(graph, feeds, Names::Default(), options));
  }

  Builder b_;
};

// The generator's authors give 6b200159 99ba4efe for a key and a counter of 0.
TEST_P(RandomOps, GiveThePublishedBits) {
  const Value seed = b_.Placeholder("seed", kI64, {});
  b_.Fetch("f64", RandomUniform(b_, {}, {kF64, seed}) * 0x1p53);
  b_.Fetch("f32", RandomUniform(b_, {}, {kF32, seed}) * 0x1p24);
  const NamedTensors fetched = Run(Must(b_.Build()), {{"seed", T("i64 0")}});
  EXPECT_EQ(*fetched["f64"].data<double>(), 0x6b20015999ba4efe >> 11);
  EXPECT_EQ(*fetched["f32"].data<float>(), 0x6b2001);
}

TEST_P(RandomOps, AreThoseOfTheReference) {
  b_.Placeholder("x", kU8, {"n"});
  b_.Fetch("uniform", RandomUniform(b_, {"n", 3}, {kF16, -5}));
  b_.Fetch("normal", RandomNormal(b_, {"n", 3}));
  const Graph graph = Must(b_.Build());
  const NamedTensors feeds = {{"x", Must(Tensor::Empty(kU8, {1001}))}};
  const NamedTensors fetched = Run(graph, feeds, {.seed = 9});
  const Graph loaded = Must(ParseGraph(Must(SerializeGraph(graph, GraphFormat::kText))));
  for (const auto& [name, expected] :
       Must(Executor(Device::Reference()).Run(loaded, feeds, Names::Default(), {.seed = 9}))) {
    EXPECT_TRUE(Same(fetched[name], expected)) << name;
  }
}

TEST_P(RandomOps, WithoutASeedEachNodeIsFreshInEachRun) {
  const auto body = [](const CustomOp::Call& call) -> CustomOp::Result {
    return std::vector{
        Stack({RandomUniform(call.builder, {}, {kF64}), RandomUniform(call.builder, {}, {kF64})})};
  };
  const CustomOp noise({.name = "test.Noise", .inputs = {"x"}, .outputs = {"y"}, .body = body});
  const Value own = RandomUniform(b_, {2}, {kF64});
  b_.Fetch("y", Concat({own, noise({own})[0], noise({own})[0], RandomUniform(b_, {2}, {kF64})}));
  Context context(Must(Compile(Must(b_.Build()), device_)));
  std::set<double> seen;
  Tensor y;
  for (int run = 0; run < 5; ++run) {
    ASSERT_TRUE(context.Run({}, {&y, 1}).ok());
    const Tensor values = Must(y.ToHost());
    seen.insert(values.data<double>(), values.data<double>() + 8);
  }
  EXPECT_EQ(seen.size(), 40);
}

// One variant computes the condition, and another the results.
TEST_P(RandomOps, TheVariantsOfARunSeeTheSameValues) {
  b_.Fetch("before", RandomUniform(b_, {}));
  const Value x = RandomUniform(b_, {});
  b_.Fetch("x", x);
  b_.Fetch("is_low", If(x < 0.5, b_.Constant(T("bool true")), false));
  const Graph graph = Must(b_.Build());
  Executor executor(device_);
  std::set<bool> seen;
  for (int run = 0; run < 60; ++run) {
    const NamedTensors fetched = Must(executor.Run(graph, {}));
    ASSERT_EQ(*fetched["is_low"].data<bool>(), *fetched["x"].data<float>() < 0.5);
    seen.insert(*fetched["is_low"].data<bool>());
  }
  EXPECT_EQ(seen.size(), 2);
}

INSTANTIATE_TEST_SUITE_P(, RandomOps, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST(RandomOpErrors, NameTheirCause) {
  const auto error = [](const Shape& shape, const RandomOptions& options) {
    Builder b;
    RandomNormal(b, shape, options);
    return b.Build().status();
  };
  EXPECT_TRUE(Fails(error({2}, {kI32}), "RandomNormal: dtype must be a float"));
  EXPECT_TRUE(Fails(error({2}, {.seed = 0.5}), "seed must be one integer, of rank 0"));
  EXPECT_TRUE(Fails(error({-2}, {}), "has a negative size"));
  EXPECT_TRUE(Fails(error({"n"}, {}), "no placeholder has the symbol \"n\""));
}

}  // namespace
}  // namespace stillgraph::test
