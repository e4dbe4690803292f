// Fetches that feed the next run, on every device.
#include "gmock/gmock.h"
#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/memory.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// A cache that grows, and a count that is replaced. A 0 in x fails the run.
Graph Decoder() {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"rows", "new"});
  const Value cache = Concat({b.Placeholder("past", kI32, {"rows", "length"}), x}, {.axis = 1});
  b.Fetch("present", cache);
  b.Fetch("sums", Sum(FloorDivide(cache * cache, cache), {.axes = {1}}));
  b.Name("next_calls", b.Placeholder("calls", kI32, {}, T("i32 100")) + 1);
  return Must(b.Build());
}

const std::vector<State> kStates = {{"past", "present"}, {"calls", "next_calls"}};

class States : public OnDevice {
 protected:
  Context Make(const CompileOptions& options = {.state = kStates}) {
    return Context(Must(Compile(Decoder(), device_, options)));
  }
  absl::StatusOr<Tensor> Step(Context& context, std::string_view x) {
    Tensor sums;
    const absl::Status status = context.Run({Must(T(x).ToDevice(device_))}, {&sums, 1});
    return status.ok() ? sums.ToHost() : status;
  }
  static Tensor StateOf(const Context& context, std::string_view feed) {
    return Must(Must(context.GetState(feed)).ToHost());
  }
};

TEST_P(States, BeginEmptyOrAsTheirDefaultsAndBelongToOneContext) {
  const Executable executable = Must(Compile(Decoder(), device_, {.state = kStates}));
  EXPECT_THAT(executable.feeds(), ::testing::ElementsAre("x"));
  EXPECT_THAT(executable.fetches(), ::testing::ElementsAre("sums"));
  Context context(executable), other(executable);
  EXPECT_TRUE(Must(context.GetState("past")).is_null());
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[1, 2], [3, 4]]")), T("i64 [3, 7]")));
  EXPECT_TRUE(Same(Must(Step(other, "i32 [[9]]")), T("i64 [9]")));
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(Step(context, "i32 [[1], [10]]").ok());
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[5], [5]]")), T("i64 [48, 412]")));
  EXPECT_TRUE(Same(StateOf(context, "calls"), T("i32 142")));
  EXPECT_TRUE(Same(StateOf(other, "past"), T("i32 [[9]]")));
}

TEST_P(States, AFailedRunChangesNone) {
  Context context = Make();
  EXPECT_TRUE(Fails(Step(context, "i32 [[0], [0], [0]]"), "division by zero"));
  ASSERT_TRUE(Step(context, "i32 [[1], [2]]").ok());
  EXPECT_TRUE(Fails(Step(context, "i32 [[7], [0]]"), "division by zero"));
  EXPECT_TRUE(Fails(Step(context, "i32 [[7]]"), "feed \"x\""));
  EXPECT_TRUE(Same(StateOf(context, "past"), T("i32 [[1], [2]]")));
  EXPECT_TRUE(Same(StateOf(context, "calls"), T("i32 101")));
}

TEST_P(States, CanBeTruncatedSetAndReset) {
  Context context = Make();
  ASSERT_TRUE(Step(context, "i32 [[1, 2, 3], [4, 5, 6]]").ok());
  const Tensor saved = Must(context.GetState("past"));
  EXPECT_TRUE(Fails(context.TruncateState(4), "cannot truncate \"past\" from 3 to 4"));
  ASSERT_TRUE(context.TruncateState(1).ok());
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[10], [20]]")), T("i64 [11, 24]")));
  ASSERT_TRUE(context.SetState("past", saved).ok());
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[10], [20]]")), T("i64 [16, 35]")));
  EXPECT_TRUE(Fails(context.SetState("past", T("f32 [[1]]")), "state \"past\""));
  EXPECT_TRUE(Fails(context.GetState("pasts"), "did you mean \"past\""));
  context.ResetState();
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[8]]")), T("i64 [8]")));
  EXPECT_TRUE(Same(StateOf(context, "calls"), T("i32 101")));
}

TEST_P(States, CountTowardsTheMemoryLimit) {
  Context context = Make({.memory_limit = 1 << 16, .state = kStates});
  const Tensor x = Must(Repeated(T("i32 [[1, 1, 1, 1]]"), 64).ToDevice(device_));
  absl::Status status;
  for (int i = 0; i < 100 && status.ok(); ++i) {
    Tensor sums;
    status = context.Run({x}, {&sums, 1});
  }
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
}

INSTANTIATE_TEST_SUITE_P(, States, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST(State, AReservedCacheNeverAllocates) {
  const auto budget = std::make_shared<Budget>();
  Context context(Must(Compile(Decoder(), Device::Cpu({.memory = budget}), {.state = kStates})));
  ASSERT_TRUE(context.Reserve({{"rows", 2}, {"new", 1}, {"length", 300}}).ok());
  const Tensor x = T("i32 [[1], [2]]");
  Tensor sums;
  const int64_t reserved = budget->given;
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(context.Run({x}, {&sums, 1}).ok());
  // The first runs get the memory for the output, and for the states that do not grow.
  EXPECT_LT(budget->given - reserved, 2 * 300 * sizeof(int32_t));
  budget->calls = 0;
  for (int i = 2; i < 300; ++i) ASSERT_TRUE(context.Run({x}, {&sums, 1}).ok());
  EXPECT_EQ(budget->calls, 0);
  EXPECT_TRUE(Same(sums, T("i64 [300, 600]")));
}

TEST_P(States, AReservedCacheServesASmallerBatchAndAValueThatIsSet) {
  Context context = Make();
  ASSERT_TRUE(context.Reserve({{"rows", 8}, {"new", 1}, {"length", 3000}}).ok());
  const auto is_held = [&] { return context.bytes() >= 8 * 3000 * sizeof(int32_t); };
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[5]]")), T("i64 [5]")));
  EXPECT_TRUE(is_held());
  ASSERT_TRUE(context.SetState("past", T("i32 [[1, 2], [3, 4]]")).ok());
  EXPECT_TRUE(Same(Must(Step(context, "i32 [[10], [20]]")), T("i64 [13, 27]")));
  EXPECT_TRUE(Same(StateOf(context, "past"), T("i32 [[1, 2, 10], [3, 4, 20]]")));
  EXPECT_TRUE(is_held());
}

TEST_P(States, ACacheThatIsReservedLaterKeepsItsValue) {
  for (const int64_t rows : {1, 2, 7}) {
    Context context = Make();
    ASSERT_TRUE(Step(context, "i32 [[1, 3], [2, 5]]").ok());
    ASSERT_TRUE(context.Reserve({{"rows", rows}, {"new", 1}, {"length", 3000}}).ok());
    EXPECT_TRUE(Same(Must(Step(context, "i32 [[10], [20]]")), T("i64 [14, 27]")));
    EXPECT_TRUE(Same(StateOf(context, "past"), T("i32 [[1, 3, 10], [2, 5, 20]]")));
  }
}

TEST(State, ALaterReserveAlsoServesALargerBatch) {
  const Tensor present = T("i32 [[1], [2]]");
  for (const int64_t rows : {2, 8}) {
    const auto budget = std::make_shared<Budget>();
    Context context(Must(Compile(Decoder(), Device::Cpu({.memory = budget}), {.state = kStates})));
    Tensor sums, other_sums = Must(Tensor::Empty(kI64, {rows}));
    for (int i = 0; i < 2; ++i) ASSERT_TRUE(context.Run({present}, {&sums, 1}).ok());
    ASSERT_TRUE(context.Reserve({{"rows", rows}, {"new", 1}, {"length", 3000}}).ok());
    const int64_t reserved = budget->given;
    for (int i = 2; i < 3000; ++i) ASSERT_TRUE(context.Run({present}, {&sums, 1}).ok());
    EXPECT_TRUE(Same(sums, T("i64 [3000, 6000]")));
    context.ResetState();
    const Tensor other = Repeated(T("i32 [[1]]"), rows);
    for (int i = 0; i < 3000; ++i) ASSERT_TRUE(context.Run({other}, {&other_sums, 1}).ok());
    EXPECT_TRUE(Same(other_sums, Repeated(T("i64 [3000]"), rows)));
    // The state that does not grow begins anew, which takes far less than a row of the cache.
    EXPECT_LT(budget->given - reserved, 3000 * sizeof(int32_t)) << rows;
  }
}

TEST(State, OnlyWhatRunsAddToIsTruncated) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"new"});
  b.Name("longer", Concat({b.Placeholder("list", kI32, {"a"}), x}) * 1);
  b.Name("sum", b.Placeholder("total", kI32, {"b"}, T("i32 [0]")) + x);
  b.Name("last", Slice(Concat({b.Placeholder("window", kI32, {"c"}), x}), {.begin = -3}));
  b.Fetch("y", x);
  Context context(
      Must(Compile(Must(b.Build()), Device::Cpu(),
                   {.state = {{"list", "longer"}, {"total", "sum"}, {"window", "last"}}})));
  Tensor y;
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(context.Run({T("i32 [1, 2]")}, {&y, 1}).ok());
  ASSERT_TRUE(context.TruncateState(1).ok());
  EXPECT_TRUE(Same(Must(context.GetState("list")), T("i32 [1]")));
  EXPECT_TRUE(Same(Must(context.GetState("total")), T("i32 [2, 4]")));
  EXPECT_TRUE(Same(Must(context.GetState("window")), T("i32 [2, 1, 2]")));
}

TEST(State, MustFitItsFeed) {
  const auto error = [](const CompileOptions& options) {
    return Compile(Decoder(), Device::Cpu(), options).status();
  };
  EXPECT_TRUE(Fails(error({.state = {{"past", "sums"}}}), "cannot feed \"past\""));
  EXPECT_TRUE(Fails(error({.state = {kStates[0], kStates[0]}}), "listed twice"));
  EXPECT_TRUE(Fails(error({.feeds = {"x", "past"}, .state = kStates}), "\"past\" is a state"));
}

}  // namespace
}  // namespace stillgraph::test
