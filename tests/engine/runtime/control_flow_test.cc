// Loops and Ifs, and sizes that only turn out to be 1, on every device.
#include <chrono>

#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

class ControlFlow : public OnIeeeDevice {
 protected:
  // By way of a file, and on one Context that cannot recompile. The feeds are in the graph's order.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<std::string_view>& texts,
                                          const RunOptions& options = {}) {
    if (!context_) {
      const Graph graph =
          Must(ParseGraph(Must(SerializeGraph(Must(b_.Build()), GraphFormat::kText))));
      fetches_ = graph.fetches().size();
      context_.emplace(Must(Compile(graph, device_, {.memory_limit = 1 << 22})));
    }
    std::vector<Tensor> feeds, outputs(fetches_);
    for (const std::string_view text : texts) feeds.push_back(Must(T(text).ToDevice(device_)));
    absl::Status status = context_->Run(feeds, absl::MakeSpan(outputs), options);
    if (!status.ok()) return status;
    for (Tensor& output : outputs) output = Must(output.ToHost());
    return outputs;
  }

  AssertionResult Gives(const std::vector<std::string_view>& feeds,
                        const std::vector<std::string_view>& expected) {
    const std::vector<Tensor> outputs = Must(Run(feeds));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (AssertionResult same = Same(outputs[i], T(expected.at(i))); !same)
        return same << " in fetch " << i;
    }
    return ::testing::AssertionSuccess();
  }

  Builder b_;

 private:
  size_t fetches_ = 0;
  std::optional<Context> context_;
};

TEST_P(ControlFlow, ALoopCarriesSlicesAndStacks) {
  const Value x = b_.Placeholder("x", kI32, {"n", 2}), scale = b_.Placeholder("scale", kI32, {});
  const LoopResults loop =
      Loop(b_, {.state = {T("i32 [0, 0]")}, .sliced = {x}}, [&](const Iteration& now) {
        const Value total = now.state[0] + now.slices[0] * scale;
        return LoopStep{.state = {total}, .stacked = {total, now.index}};
      });
  EXPECT_EQ(loop.stacked[0].type().ToString(), "i32[n,2]");
  b_.Fetch("last", loop.state[0]);
  b_.Fetch("all", loop.stacked[0]);
  b_.Fetch("indices", loop.stacked[1]);
  EXPECT_TRUE(Gives({"i32 [[1, 2], [3, 4], [5, 6]]", "i32 10"},
                    {"i32 [90, 120]", "i32 [[10, 20], [40, 60], [90, 120]]", "i64 [0, 1, 2]"}));
  EXPECT_TRUE(Gives({"i32[0,2]", "i32 10"}, {"i32 [0, 0]", "i32[0,2]", "i64[0]"}));
  EXPECT_TRUE(Gives({"i32 [[1, 2]]", "i32 2"}, {"i32 [2, 4]", "i32 [[2, 4]]", "i64 [0]"}));
}

TEST_P(ControlFlow, StatesMaySwapAndStay) {
  const Value count = b_.Placeholder("count", kI32, {});
  const LoopResults loop =
      Loop(b_, {.count = count, .state = {T("i64 0"), T("i64 1"), T("f32 7")}},
           [](const Iteration& now) {
             return LoopStep{.state = {now.state[1], now.state[0] + now.state[1], now.state[2]}};
           });
  b_.Fetch("fibonacci", loop.state[0]);
  b_.Fetch("same", loop.state[2]);
  EXPECT_TRUE(Gives({"i32 10"}, {"i64 55", "f32 7"}));
  EXPECT_TRUE(Gives({"i32 -3"}, {"i64 0", "f32 7"}));
}

TEST_P(ControlFlow, AConditionEndsALoopThatHasAnIfInIt) {
  const Value start = b_.Placeholder("start", kI32, {});
  const LoopResults loop =
      Loop(b_, {.condition = start > 1, .state = {start}}, [](const Iteration& now) {
        const Value x = now.state[0], half = FloorDivide(x, 2);
        const Value next = If(half * 2 == x, half, x * 3 + 1);
        return LoopStep{.state = {next}, .stacked = {next}, .condition = next > 1};
      });
  b_.Fetch("collatz", loop.stacked[0]);
  EXPECT_TRUE(Gives({"i32 6"}, {"i32 [3, 10, 5, 16, 8, 4, 2, 1]"}));
  EXPECT_TRUE(Gives({"i32 1"}, {"i32[0]"}));
}

TEST_P(ControlFlow, AStateMayGrowAndPiecesMayDiffer) {
  const Value x = b_.Placeholder("x", kI32, {"n"});
  const LoopResults loop = Loop(
      b_, {.state = {T("i32[0]")}, .sliced = {x}, .varying = {{0, 0}}}, [](const Iteration& now) {
        const Value longer = Concat({ExpandDims(now.slices[0], 0), now.state[0]});
        return LoopStep{.state = {longer}, .joined = {longer}};
      });
  b_.Fetch("reversed", loop.state[0] * 2);
  b_.Fetch("all", loop.joined[0]);
  EXPECT_TRUE(Gives({"i32 [1, 2, 3]"}, {"i32 [6, 4, 2]", "i32 [1, 2, 1, 3, 2, 1]"}));
  EXPECT_TRUE(Gives({"i32[0]"}, {"i32[0]", "i32[0]"}));
}

TEST_P(ControlFlow, AnErrorNamesTheNodeAndEachIteration) {
  const Value x = b_.Placeholder("x", kI32, {"n", "m"});
  const LoopResults rows = Loop(b_, {.sliced = {x}}, [&](const Iteration& row) {
    const LoopResults cells = Loop(b_, {.sliced = {row.slices[0]}}, [&](const Iteration& cell) {
      return LoopStep{.stacked = {b_.Name("share", FloorDivide(12, cell.slices[0]))}};
    });
    return LoopStep{.stacked = {cells.stacked[0]}};
  });
  b_.Fetch("y", rows.stacked[0]);
  const absl::Status failed = Run({"i32 [[1, 2, 3], [4, 6, 0]]"}).status();
  for (const char* words : {"division by zero", "\"share\"", "iteration 1 ", "iteration 2 "})
    EXPECT_TRUE(Fails(failed, words));
  EXPECT_TRUE(Gives({"i32 [[1, 2], [4, 6]]"}, {"i32 [[12, 6], [3, 2]]"}));
}

TEST_P(ControlFlow, ADeadlineEndsARunawayLoop) {
  const Value x = b_.Placeholder("x", kF32, {});
  const LoopResults loop = Loop(b_, {.state = {x}}, [](const Iteration& now) {
    return LoopStep{.state = {now.state[0] * 2}, .condition = now.state[0] < 5};
  });
  b_.Fetch("y", loop.state[0]);
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run({"f32 0"}, {.deadline = soon}).status()));
  EXPECT_TRUE(Gives({"f32 1"}, {"f32 16"}));
}

TEST_P(ControlFlow, TheMemoryLimitEndsARunawayLoop) {
  const Value x = b_.Placeholder("x", kF32, {});
  const LoopResults loop = Loop(b_, {}, [&](const Iteration&) {
    return LoopStep{.stacked = {BroadcastTo(x, {50'000})}, .condition = x > 0};
  });
  b_.Fetch("y", Max(loop.stacked[0]));
  EXPECT_TRUE(absl::IsResourceExhausted(Run({"f32 1"}).status()));
  EXPECT_TRUE(Gives({"f32 -1"}, {"f32 -1"}));
}

TEST_P(ControlFlow, EachIterationHasItsOwnRandomValues) {
  const LoopResults loop = Loop(b_, {.count = 3}, [&](const Iteration&) {
    return LoopStep{.stacked = {RandomUniform(b_, {})}};
  });
  b_.Fetch("y", loop.stacked[0]);
  const Tensor y = Must(Run({}, {.seed = 1}))[0];
  EXPECT_NE(y.data<float>()[0], y.data<float>()[1]);
  EXPECT_NE(y.data<float>()[1], y.data<float>()[2]);
  EXPECT_TRUE(Same(Must(Run({}, {.seed = 1}))[0], y));
}

TEST_P(ControlFlow, AnIfRunsOnlyItsSideWhoseSizesMayDiffer) {
  const Value x = b_.Placeholder("x", kI32, {"n"});
  b_.Fetch("y", If(Min(x) > 0, FloorDivide(12, x), Concat({x, x})) + 1);
  EXPECT_TRUE(Gives({"i32 [3, 4]"}, {"i32 [5, 4]"}));
  EXPECT_TRUE(Gives({"i32 [0, 4]"}, {"i32 [1, 5, 1, 5]"}));
}

TEST_P(ControlFlow, EitherOfTwoSymbolsMayTurnOutToBeOne) {
  const Value x = b_.Placeholder("x", kF32, {"n", 2, 2}),
              y = b_.Placeholder("y", kF32, {"m", 2, 2});
  const Value at = Cast(y > 1, kI64);
  b_.Fetch("count", Arange(b_, {.stop = (x + y).shape()[0]}));
  b_.Fetch("product", Sum(MatMul(x, y), {.axes = {1, 2}}));
  b_.Fetch("taken", Sum(TakeAlongAxis(x, at), {.axes = {1, 2}}));
  constexpr std::string_view kOne = "f32 [[[1, 2], [3, 4]]]",
                             kTwo = "f32 [[[1, 0], [0, 1]], [[2, 2], [2, 2]]]";
  EXPECT_TRUE(Gives({kOne, kTwo}, {"i64 [0, 1]", "f32 [10, 40]", "f32 [8, 12]"}));
  EXPECT_TRUE(Gives({kTwo, kOne}, {"i64 [0, 1]", "f32 [10, 40]", "f32 [3, 8]"}));
  EXPECT_TRUE(Gives({kOne, kOne}, {"i64 [0]", "f32 [54]", "f32 [11]"}));
  EXPECT_TRUE(Gives({kOne, "f32[0,2,2]"}, {"i64[0]", "f32[0]", "f32[0]"}));
}

INSTANTIATE_TEST_SUITE_P(, ControlFlow, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST(LoopErrors, NameTheirCause) {
  const auto error = [](const LoopOptions& options,
                        absl::FunctionRef<LoopStep(const Iteration&)> body) {
    Builder b;
    Loop(b, options, body);
    return b.Build().status();
  };
  const auto same = [](const Iteration& now) { return LoopStep{.state = {now.state[0]}}; };
  const Tensor pair = T("f32 [1, 2]");
  EXPECT_TRUE(Fails(error({.state = {pair}}, same), "it would never end"));
  EXPECT_TRUE(Fails(error({.count = 1.5, .state = {pair}}, same), "count must be one integer"));
  EXPECT_TRUE(Fails(error({.condition = 1, .state = {pair}}, same), "condition must be one bool"));
  EXPECT_TRUE(Fails(error({.state = {pair}, .sliced = {pair, T("f32 [1]")}}, same),
                    "first axes of one size"));
  EXPECT_TRUE(Fails(error({.count = 2, .state = {pair}, .varying = {{0, 1}}}, same),
                    "state 0 has no axis 1"));
  const auto doubles = [](const Iteration& now) {
    return LoopStep{.state = {Concat({now.state[0], now.state[0]})}};
  };
  EXPECT_TRUE(Fails(error({.count = 2, .state = {pair}}, doubles),
                    "changes state 0 from f32[2] to f32[4], but its axis 0 is not listed"));
}

TEST(LoopErrors, AValueOfTheBodyCannotLeaveIt) {
  Builder b;
  Value inside;
  Loop(b, {.count = 2}, [&](const Iteration& now) {
    inside = now.index + 1;
    return LoopStep{.stacked = {inside}};
  });
  b.Fetch("y", inside * 2);
  EXPECT_TRUE(Fails(b.Build(), "loop"));
}

}  // namespace
}  // namespace stillgraph::test
