#include "absl/strings/str_cat.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

class Running : public ::testing::Test {
 protected:
  static Graph Make() {
    Builder b;
    const Value pixels = b.Placeholder("pixels", kI32, {"rows", 2});
    const Value divisors = b.Placeholder("divisors", kI32, {"rows", 1});
    const Value offset = b.Placeholder("offset", kI32, {}, T("i32 100"));
    const Value shifted = b.Name("shifted", pixels + offset);
    b.Fetch("quotient", Divide(shifted, divisors, {.mode = DivideMode::kFloor}));
    return Must(b.Build());
  }

  const Graph graph_ = Make();
  const Tensor pixels_ = T("i32 [[1, 2], [3, 4]]"), divisors_ = T("i32 [[1], [2]]");
  Executor executor_{Device::Cpu()};
};

TEST_F(Running, DefaultsApplyUnlessFed) {
  EXPECT_TRUE(
      Same(Must(executor_.Run(graph_, {{"pixels", pixels_}, {"divisors", divisors_}}))["quotient"],
           T("i32 [[101, 102], [51, 52]]")));
  EXPECT_TRUE(Same(Must(executor_.Run(graph_, {{"pixels", pixels_}, {"offset", T("i32 1")}},
                                      {"shifted"}))["shifted"],
                   T("i32 [[2, 3], [4, 5]]")));
}

TEST_F(Running, NodesThatAreNotNeededDoNotRun) {
  const NamedTensors feeds = {{"pixels", pixels_}, {"divisors", T("i32 [[0], [0]]")}};
  EXPECT_TRUE(executor_.Run(graph_, feeds, {"shifted"}).ok());
  EXPECT_TRUE(Fails(executor_.Run(graph_, feeds), "integer division by zero"));
}

TEST_F(Running, AFetchedFeedOrDefaultIsACopy) {
  const NamedTensors fetched =
      Must(executor_.Run(graph_, {{"pixels", pixels_}}, {"offset", "pixels"}));
  EXPECT_EQ(fetched.begin()->first, "offset");
  EXPECT_TRUE(Same(fetched["pixels"], pixels_));
  EXPECT_NE(fetched["pixels"].data(), pixels_.data());
  *fetched["offset"].mutable_data<int32_t>() = 0;
  EXPECT_TRUE(Same(Must(executor_.Run(graph_, {}, {"offset"}))["offset"], T("i32 100")));
}

TEST_F(Running, EachWrongFeedIsNamedAndTheExecutorCarriesOn) {
  const std::vector<std::pair<NamedTensors, std::string>> cases = {
      {{{"pixels", pixels_}}, "missing feed \"divisors\": expected i32[rows,1]"},
      {{{"pixels", pixels_}, {"divisors", Tensor()}}, "feed \"divisors\" is the null tensor"},
      {{{"pixel", pixels_}}, R"(unknown feed "pixel"; did you mean "pixels"?)"},
      {{{"q", pixels_}}, R"(unknown feed "q"; there are "pixels", "divisors", "offset")"},
      {{{"pixels", pixels_}, {"pixels", pixels_}}, "feed \"pixels\" is given twice"},
      {{{"pixels", T("i64[2,2]")}, {"divisors", divisors_}},
       "feed \"pixels\": expected i32[rows,2], got i64[2,2]"},
      {{{"pixels", T("i32[2]")}, {"divisors", divisors_}},
       "feed \"pixels\": expected i32[rows,2], got i32[2]"},
      {{{"pixels", T("i32[2,3]")}, {"divisors", divisors_}},
       "feed \"pixels\": expected i32[rows,2], got i32[2,3]"},
      {{{"pixels", T("i32[3,2]")}, {"divisors", divisors_}},
       "feed \"divisors\": expected i32[rows,1], got i32[2,1]: rows cannot be both 3 and 2; feed "
       "\"pixels\" is i32[3,2]"},
  };
  for (const auto& [feeds, words] : cases) {
    EXPECT_TRUE(Fails(executor_.Run(graph_, feeds), words));
    EXPECT_TRUE(executor_.Run(graph_, {{"pixels", pixels_}, {"divisors", divisors_}}).ok());
  }
  EXPECT_EQ(executor_.Run(graph_, {}, {"Quotent"}).status(),
            absl::NotFoundError(R"(unknown fetch "Quotent"; did you mean "quotient"?)"));
  EXPECT_TRUE(Fails(executor_.Run(Must(Builder().Build()), {}), "nothing to fetch"));
}

TEST(Executor, SpecialisesWhenASymbolInABroadcastIsOne) {
  Builder b;
  const Value sum = b.Placeholder("x", kI8, {"a", "b"}) + b.Placeholder("y", kI8, {"c", "d"});
  b.Fetch("flat", b.Name("first", Reshape(sum, {-1})));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  const auto run = [&](const char* x, const char* y) {
    return executor.Run(graph, {{"x", T(x)}, {"y", T(y)}});
  };
  EXPECT_TRUE(Same(Must(run("i8 [[1], [2]]", "i8 [[10, 20]]"))["flat"], T("i8 [11, 21, 12, 22]")));
  EXPECT_TRUE(Same(Must(run("i8 [[1, 2]]", "i8 [[10, 20]]"))["flat"], T("i8 [11, 22]")));
  EXPECT_TRUE(Fails(run("i8[2,1]", "i8[3,2]"), "shapes do not broadcast"));

  Context context(Must(Compile(graph, Device::Cpu())));
  Tensor output;
  ASSERT_TRUE(context.Run({T("i8 [[1], [2]]"), T("i8 [[10, 20]]")}, {&output, 1}).ok());
  EXPECT_TRUE(Same(output, T("i8 [11, 21, 12, 22]")));
}

TEST(Executor, NeedsThePlaceholderThatBindsASymbol) {
  Builder b;
  b.Placeholder("like", kBool, {"n"});
  b.Fetch("y", Reshape(b.Placeholder("x", kU8, {4}), {Dim("n") - 1, -1}));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  const Tensor x = T("u8 [1, 2, 3, 4]");
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", x}}), "missing feed \"like\""));
  EXPECT_TRUE(Same(Must(executor.Run(graph, {{"x", x}, {"like", T("bool[3]")}}))["y"],
                   T("u8 [[1, 2], [3, 4]]")));
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", x}, {"like", T("bool[1]")}}), "cannot reshape"));
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", x}, {"like", T("bool[0]")}}), "cannot reshape"));
}

TEST(Executor, SizesThatOverflowOrCannotBeAllocatedAreErrors) {
  Builder b;
  b.Fetch("outer", b.Placeholder("x", kU8, {"n", 1}) * b.Placeholder("y", kU8, {"m"}));
  const Graph graph = Must(b.Build());
  const uint8_t one = 1;
  const auto run = [&](int64_t size) {
    return Executor(Device::Cpu())
        .Run(graph, {{"x", Must(Tensor::Wrap(&one, {size, 1}, {0, 0}))},
                     {"y", Must(Tensor::Wrap(&one, {size}, {0}))}});
  };
  EXPECT_TRUE(Fails(run(1LL << 32), "Multiply: u8[4294967296,4294967296] is too large"));
  EXPECT_TRUE(
      Fails(run(1LL << 30), "output \"outer\": u8[1073741824,1073741824]: cannot allocate"));
}

TEST(Executor, RunsAChainDeeperThanAnyStack) {
  Builder b;
  Value x = b.Placeholder("x", kI32, {"n"});
  for (int i = 0; i < 30000; ++i) x = x + 1;
  b.Fetch("y", x);
  EXPECT_TRUE(
      Same(Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", T("i32 [1, 2]")}}))["y"],
           T("i32 [30001, 30002]")));
}

TEST(Eval, NamesAFeedThatItWouldNeed) {
  Builder b;
  EXPECT_TRUE(
      Same(Must(Eval(b.Placeholder("d", kF32, {}, T("f32 2")) * 3, Device::Cpu())), T("f32 6")));
  EXPECT_TRUE(Fails(Eval(b.Placeholder("x", kF32, {}) * 3, Device::Cpu()), "missing feed \"x\""));
}

}  // namespace
}  // namespace stillgraph::test
