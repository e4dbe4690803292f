// How soon a run returns after its deadline, in ops whose work is easy to underestimate.
#include <algorithm>
#include <ctime>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using namespace std::chrono_literals;
using enum DType;

Tensor Ones(const Sizes& sizes) {
  const Tensor tensor = Must(Tensor::Empty(kF32, sizes));
  std::fill_n(tensor.mutable_data<float>(), tensor.element_count(), 1);
  return tensor;
}

struct Case {
  const char* name;
  Sizes sizes;
  Value (*op)(const Value& x);

  friend void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }
};

const Case kCases[] = {
    {"OneChannelConv",
     {1, 1, 3000, 3000},
     [](const Value& x) { return Conv(x, Ones({1, 1, 3, 3})); }},
    {"OneTapConv", {1, 1, 4000, 4000}, [](const Value& x) { return Conv(x, Ones({1, 1, 1, 1})); }},
    {"DilatedConv",
     {1, 1, 2000, 2000},
     [](const Value& x) { return Conv(x, Ones({1, 1, 9, 9}), std::nullopt, {.dilation = {2}}); }},
    {"LongConv", {1, 1, 4000000}, [](const Value& x) { return Conv(x, Ones({1, 1, 400})); }},
    {"DepthwiseConv",
     {1, 2, 2000, 2000},
     [](const Value& x) { return Conv(x, Ones({2, 1, 7, 7}), std::nullopt, {.groups = 2}); }},
    {"TinyProducts", {4000000, 2, 2}, [](const Value& x) { return MatMul(x, x); }},
    {"ShortSoftmax", {8000000, 2}, [](const Value& x) { return Softmax(x); }},
    {"ShortSort", {8000000, 2}, [](const Value& x) { return ArgSort(x); }},
    {"ShortScan", {8000000, 2}, [](const Value& x) { return CumulativeSum(x, {.axis = 1}); }},
    {"ScalarFunction", {8000000}, [](const Value& x) { return Cast(Tan(Cast(x, kF64)), kF32); }},
};

class Deadline : public ::testing::TestWithParam<Case> {};

// It counts the processor's time, which other programs on the machine cannot lengthen.
TEST_P(Deadline, IsMetWithinAFewMilliseconds) {
  const Tensor x = Ones(GetParam().sizes);
  Builder b;
  b.Fetch("y", GetParam().op(b.Placeholder("x", kF32, x.type().shape)));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu({.threads = 1}))));
  Tensor outputs[1];
  // The first run is much longer, since it touches new pages.
  ASSERT_EQ(context.Run({x}, outputs), absl::OkStatus());
  const std::clock_t start = std::clock();
  ASSERT_EQ(context.Run({x}, outputs), absl::OkStatus());
  const std::chrono::microseconds whole((std::clock() - start) * 1000000 / CLOCKS_PER_SEC);

  // The deadlines fall at different places between two polls.
  std::vector<double> late_ms;
  for (int i = 1; i <= 9; ++i) {
    const auto allowed = std::min<std::chrono::microseconds>(whole / 4, 20ms) * i / 9;
    const std::clock_t before = std::clock();
    EXPECT_TRUE(absl::IsDeadlineExceeded(
        context.Run({x}, outputs, {.deadline = std::chrono::steady_clock::now() + allowed})));
    late_ms.push_back(1e3 * (std::clock() - before) / CLOCKS_PER_SEC - allowed / 1.0ms);
  }
  std::ranges::sort(late_ms);
  RecordProperty("late_us", static_cast<int>(1000 * late_ms.back()));
  // The two worst may be the machine's.
  EXPECT_LT(late_ms[6], 3);
}

INSTANTIATE_TEST_SUITE_P(, Deadline, ::testing::ValuesIn(kCases),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
