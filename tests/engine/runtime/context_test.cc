#include <numeric>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

Graph SumAndProduct() {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Placeholder("unused", kF32, {});
  const Value y = b.Placeholder("y", kF32, {}, T("f32 10"));
  b.Fetch("sum", x + y);
  b.Fetch("product", x * y);
  return Must(b.Build());
}

TEST(Context, WritesIntoTheCallersMemoryAndAllocatesTheRest) {
  const Executable executable = Must(Compile(SumAndProduct(), Device::Cpu()));
  EXPECT_EQ(executable.feeds(), (std::vector<std::string>{"x", "y"}));
  float memory[] = {-1, 0, 0, -1};
  Tensor outputs[] = {Must(Tensor::Wrap(memory + 1, {2})), Tensor()};
  ASSERT_EQ(Context(executable).Run({T("f32 [1, 2]"), Tensor()}, outputs), absl::OkStatus());
  EXPECT_TRUE(Same(Must(Tensor::Wrap(memory, {4})), T("f32 [-1, 11, 12, -1]")));
  EXPECT_TRUE(Same(outputs[1], T("f32 [10, 20]")));
}

TEST(Context, TakesFeedsAndFetchesInTheOrderChosen) {
  Context context(Must(Compile(SumAndProduct(), Device::Cpu(),
                               {.feeds = {"y", "x"}, .fetches = {"product", "product"}})));
  Tensor outputs[2];
  ASSERT_EQ(context.Run({T("f32 3"), T("f32 [2]")}, outputs), absl::OkStatus());
  EXPECT_TRUE(Same(outputs[0], T("f32 [6]")));
  EXPECT_TRUE(Same(outputs[1], T("f32 [6]")));
}

TEST(Context, RebindsWhenSizesOrStridesChange) {
  Builder b;
  b.Fetch("y", Reshape(b.Placeholder("x", kI32, {"h", "w"}), {-1}) + 1);
  Context context(Must(Compile(Must(b.Build()), Device::Cpu())));
  const int32_t memory[] = {0, 1, 2, 3, 4, 5};
  const std::vector<std::tuple<Sizes, Sizes, std::string>> runs = {
      {{2, 3}, {3, 1}, "i32 [1, 2, 3, 4, 5, 6]"}, {{2, 3}, {1, 2}, "i32 [1, 3, 5, 2, 4, 6]"},
      {{2, 2}, {3, 1}, "i32 [1, 2, 4, 5]"},       {{0, 2}, {}, "i32[0]"},
      {{3, 2}, {2, 1}, "i32 [1, 2, 3, 4, 5, 6]"},
  };
  for (const auto& [sizes, strides, expected] : runs) {
    Tensor output;
    ASSERT_EQ(context.Run({Must(Tensor::Wrap(memory, sizes, strides))}, {&output, 1}),
              absl::OkStatus());
    EXPECT_TRUE(Same(output, T(expected)));
  }
}

TEST(Context, RefusesOutputsThatWillNotDo) {
  Context context(Must(Compile(SumAndProduct(), Device::Cpu(), {.feeds = {"x"}})));
  float memory[8] = {};
  const auto at = [&](int first, const Sizes& strides = {}) {
    return Must(Tensor::Wrap(memory + first, {2}, strides));
  };
  const Tensor reversed_feed = at(1, {-1});
  const std::vector<std::pair<std::vector<Tensor>, std::string>> cases = {
      {{at(2)}, "expected 2 outputs (sum, product), got 1"},
      {{T("f32[1]"), at(2)}, "output \"sum\": the result is f32[2], but there is room for only 1"},
      {{T("f32[1,2]"), at(2)}, "output \"sum\": expected f32[2], got f32[1,2]"},
      {{at(2), T("f64[2]")}, "output \"product\": expected f32[2], got f64[2]"},
      {{at(2, {2}), at(6)}, "output \"sum\": expected dense memory, got strides [2]"},
      {{Must(Tensor::Wrap(static_cast<const float*>(memory + 2), {2})), at(6)},
       "got a read-only tensor"},
      {{at(0), at(6)}, R"(output "sum": overlaps feed "x")"},
      {{at(2), at(3)}, R"(output "product": overlaps output "sum")"},
  };
  for (auto [outputs, words] : cases) {
    EXPECT_TRUE(Fails(context.Run({reversed_feed}, absl::MakeSpan(outputs)), words));
    Tensor good[] = {at(2), at(4)};
    EXPECT_EQ(context.Run({reversed_feed}, good), absl::OkStatus());
  }
  EXPECT_TRUE(Fails(context.Run({}, {}), "expected 1 feed (x), got 0"));
}

TEST(Context, AnOutputThatIsMovedOutIsKept) {
  Builder b;
  b.Fetch("total", Sum(b.Placeholder("x", kI64, {"n"})));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu())));
  std::vector<Tensor> outputs(1), kept;
  for (const char* x : {"i64 [1, 1]", "i64 [2, 2]"}) {
    ASSERT_EQ(context.Run({T(x)}, absl::MakeSpan(outputs)), absl::OkStatus());
    kept.push_back(std::move(outputs[0]));
  }
  EXPECT_TRUE(Same(kept[0], T("i64 2")));
  EXPECT_TRUE(Same(kept[1], T("i64 4")));
}

TEST(Context, AFailedRunLeavesNullOutputsNull) {
  Builder b;
  b.Fetch("q", Divide(6, b.Placeholder("y", kI32, {"n"}), {.mode = DivideMode::kFloor}));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu())));
  Tensor output;
  EXPECT_TRUE(Fails(context.Run({T("i32 [1, 0]")}, {&output, 1}), "division by zero"));
  ASSERT_EQ(context.Run({T("i32 [1, 2, 3]")}, {&output, 1}), absl::OkStatus());
  EXPECT_TRUE(Same(output, T("i32 [6, 3, 2]")));
}

TEST(Context, RefusesAnOutputOverAConstant) {
  const Tensor memory = T("f32 [1, 2, 3, 4, 5, 6]");
  Builder b;
  b.Fetch("y", b.Placeholder("x", kF32, {}) + memory.Slice(0, 2, 4));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu())));
  for (int first = 0; first <= 4; ++first) {
    Tensor output = Must(memory.Slice(0, first, first + 2));
    const absl::Status status = context.Run({T("f32 1")}, {&output, 1});
    EXPECT_TRUE(first % 4 == 0 ? status.ok() : Fails(status, "overlaps a constant")) << first;
  }
}

TEST(Names, TakeAnExtraPairOfBraces) {
  const CompileOptions options{.feeds = {}, .fetches = {{"a", "b"}}};
  EXPECT_EQ(options.feeds.list(), std::vector<std::string>());
  EXPECT_EQ(options.fetches.list(), (std::vector<std::string>{"a", "b"}));
}

TEST(Context, StreamsIntoAnOutputThatIsNotAligned) {
  constexpr int64_t kCount = 3 << 20;
  Context context(
      Must(Compile(SumAndProduct(), Device::Cpu(), {.feeds = {"x"}, .fetches = {"sum"}})));
  const Tensor memory = Repeated(T("f32 [-1]"), kCount + 2);
  Tensor output = Must(memory.Slice(0, 1, -1));
  ASSERT_EQ(context.Run({Repeated(T("f32 [1, 2, 3]"), kCount)}, {&output, 1}), absl::OkStatus());
  EXPECT_TRUE(Same(output, Repeated(T("f32 [11, 12, 13]"), kCount)));
  EXPECT_EQ(memory.data<float>()[0], -1);
  EXPECT_EQ(memory.data<float>()[kCount + 1], -1);
}

// There are more sizes here than a context keeps track of.
TEST(Context, FollowsEachOfTwoSizesThatChangeApart) {
  constexpr int kParts = 70;
  Builder b;
  const Value feeds[] = {b.Placeholder("x", kI32, {"n"}), b.Placeholder("y", kI32, {"m"})};
  for (int i = 0; i < kParts; ++i)
    b.Fetch(absl::StrCat("sum", i), Sum(Tile(feeds[i % 2], {i + 1})));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu())));
  for (const auto [n, m] : {std::pair(3, 5), {3, 900}, {700, 900}, {0, 900}, {3, 900}, {3, 5}}) {
    std::vector<Tensor> sums(kParts);
    ASSERT_EQ(
        context.Run({Repeated(T("i32 [1]"), n), Repeated(T("i32 [1]"), m)}, absl::MakeSpan(sums)),
        absl::OkStatus());
    for (int i = 0; i < kParts; ++i)
      EXPECT_TRUE(Same(sums[i], T(absl::StrCat("i64 ", (i + 1) * (i % 2 == 0 ? n : m))))) << i;
  }
}

TEST(Context, StreamsRowsThatEachHaveAnotherAlignment) {
  constexpr int64_t kRows = 1401, kColumns = 4035;
  Builder b;
  const Value x = b.Placeholder("x", kF32, {kRows, kColumns});
  b.Fetch("y", x + b.Placeholder("shifts", kF32, {kRows, 1}));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu(), {.feeds = {"x", "shifts"}})));
  std::vector<float> values(kRows * kColumns), memory(values.size() + 2, -1), expected = memory;
  std::iota(values.begin(), values.end(), 0.0F);
  for (size_t i = 0; i < values.size(); ++i) expected[1 + i] = values[i] + values[i / kColumns];
  Tensor output = Must(Tensor::Wrap(kF32, &memory[1], {kRows, kColumns}));
  ASSERT_EQ(context.Run({Must(Tensor::Wrap(kF32, values.data(), {kRows, kColumns})),
                         Must(Tensor::Wrap(kF32, values.data(), {kRows, 1}))},
                        {&output, 1}),
            absl::OkStatus());
  EXPECT_TRUE(memory == expected);
}

// With `branches`, the size of the result is bound only in the run.
Executable Doubling(bool branches, std::optional<int64_t> memory_limit = std::nullopt) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"rows", 2});
  b.Fetch("y", branches ? If(Sum(x) >= 0, x * 2, -x) : x * 2);
  return Must(Compile(Must(b.Build()), Device::Cpu(), {.memory_limit = memory_limit}));
}

TEST(Context, TheCallersOutputTakesNewSizesWithinItsRoom) {
  for (const bool branches : {false, true}) {
    Context context(Doubling(branches));
    int32_t memory[] = {-1, -1, -1, -1, -1};
    Tensor output = Must(Tensor::Wrap(memory, {2, 2}));
    for (const auto& [x, y] : {std::pair{"i32 [[1, 2]]", "i32 [[2, 4]]"},
                               {"i32[0,2]", "i32[0,2]"},
                               {"i32 [[1, 2], [3, 4]]", "i32 [[2, 4], [6, 8]]"}}) {
      ASSERT_EQ(context.Run({T(x)}, {&output, 1}), absl::OkStatus());
      EXPECT_TRUE(Same(output, T(y)));
      EXPECT_EQ(output.data(), memory);
    }
    EXPECT_TRUE(Fails(context.Run({Repeated(T("i32 [[1, 2]]"), 3)}, {&output, 1}),
                      "the result is i32[3,2], but there is room for only 4 elements"));
    EXPECT_EQ(memory[4], -1);
    output = T("i32[2,3]");
    EXPECT_TRUE(Fails(context.Run({T("i32 [[1, 2]]")}, {&output, 1}), "got i32[2,3]"));
  }
}

TEST(Context, AnOutputThatARunMadeIsReplacedWhenItIsOutgrown) {
  for (const bool branches : {false, true}) {
    Context context(Doubling(branches, 1 << 20));
    const auto run = [&](int64_t rows, Tensor& into) {
      return context.Run({Repeated(T("i32 [[1, 2]]"), rows)}, {&into, 1});
    };
    Tensor output;
    for (const auto& [rows, stays] : {std::pair{3, false}, {1, true}, {3, true}, {50, false}}) {
      const Tensor before = output;
      ASSERT_EQ(run(rows, output), absl::OkStatus());
      EXPECT_TRUE(Same(output, Repeated(T("i32 [[2, 4]]"), rows)));
      EXPECT_EQ(output.data() == before.data(), stays);
    }
    EXPECT_TRUE(absl::IsResourceExhausted(run(200000, output)));
    ASSERT_EQ(run(2, output), absl::OkStatus());
    EXPECT_TRUE(Same(output, T("i32 [[2, 4], [2, 4]]")));
  }
}

TEST(Executable, GivesTheTypesOfItsFeedsAndFetches) {
  const Executable executable =
      Must(Compile(SumAndProduct(), Device::Cpu(), {.feeds = {"y", "x"}, .fetches = {"sum", "y"}}));
  const TensorType list{kF32, {"n"}}, number{kF32, {}};
  EXPECT_EQ(executable.feed_types(), (std::vector{number, list}));
  EXPECT_EQ(executable.fetch_types(), (std::vector{list, number}));
}

}  // namespace
}  // namespace stillgraph::test
