// Graphs far deeper and wider than any call stack or quadratic pass could take.
#include "absl/strings/str_cat.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// Runs `step` so many times on x = [1, 2].
Tensor Repeat(int times, const std::function<Value(const Value&)>& step) {
  Builder b;
  Value x = b.Placeholder("x", kI64, {"n"});
  for (int i = 0; i < times; ++i) x = step(x);
  b.Fetch("y", x);
  return Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", T("i64 [1, 2]")}}))["y"];
}

TEST(Depth, OfOneRegion) {
  EXPECT_TRUE(
      Same(Repeat(100000, [](const Value& x) { return x + 1; }), T("i64 [100001, 100002]")));
}

TEST(Depth, OfViews) {
  EXPECT_TRUE(Same(Repeat(50001, [](const Value& x) { return Flip(x); }), T("i64 [2, 1]")));
}

TEST(Depth, OfOneRowLoop) {
  const auto step = [](const Value& x) {
    return Max(ExpandDims(x, 1) + T("i64 [0, 1]"), {.axes = {1}});
  };
  EXPECT_TRUE(Same(Repeat(10000, step), T("i64 [10001, 10002]")));
}

TEST(Depth, OfPhases) {
  const auto step = [](const Value& x) { return Gather(x, Squeeze(NonZero(x), 0)) + 1; };
  EXPECT_TRUE(Same(Repeat(1000, step), T("i64 [1001, 1002]")));
}

TEST(Width, OfPiecesAndFetches) {
  constexpr int kParts = 20000;
  Builder b;
  std::vector<Value> parts = Split(b.Placeholder("x", kI32, {kParts}), kParts);
  for (int i = 0; i < kParts; ++i) parts[i] = b.Fetch(absl::StrCat("y", i), parts[i] + i);
  b.Fetch("total", Sum(Concat(parts)));
  const NamedTensors fetched =
      Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", Repeated(T("i32 [1]"), kParts)}}));
  EXPECT_TRUE(Same(fetched["total"], T("i64 200010000")));
}

TEST(Depth, OfSlicesOfASymbolicAxis) {
  Builder b;
  Value cropped = b.Placeholder("x", kI64, {"n"}), window = cropped,
        differences = cropped * cropped;
  for (int i = 0; i < 40; ++i) {
    cropped = Slice(cropped, {.begin = 1, .end = -1}) + 1;
    window = Slice(window, {.begin = 1, .end = 200 - 2 * i});
    differences = Slice(differences, {.begin = 1}) - Slice(differences, {.end = -1});
    if (i == 2) b.Fetch("window", Slice(window, {.end = 2}));
  }
  EXPECT_EQ(b.Fetch("cropped", cropped).type().ToString(), "i64[n-min(n,80)]");
  b.Fetch("differences", Sum(Abs(differences)));
  const Tensor x = Must(Eval(Arange(b, {.stop = 82}), Device::Reference()));
  const NamedTensors fetched = Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", x}}));
  EXPECT_TRUE(Same(fetched["cropped"], T("i64 [80, 81]")));
  EXPECT_TRUE(Same(fetched["window"], T("i64 [3, 4]")));
  EXPECT_TRUE(Same(fetched["differences"], T("i64 0")));
}

}  // namespace
}  // namespace stillgraph::test
