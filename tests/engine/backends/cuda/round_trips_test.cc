// How often a run waits for the GPU.
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using RoundTrips = CudaTest;

Graph GraphOf(DType dtype, const Shape& shape,
              absl::FunctionRef<Value(Builder&, const Value&)> op) {
  Builder b;
  b.Fetch("y", op(b, b.Placeholder("x", dtype, shape)));
  return Must(b.Build());
}

absl::StatusOr<Tensor> RunOn(const Device& device, const Graph& graph, const Tensor& x) {
  SG_ASSIGN_OR_RETURN(const NamedTensors fetched, Executor(device).Run(graph, {{"x", x}}));
  return fetched["y"].ToHost();
}

// Those of a first run, of which one is at its end. It also compares the result.
int64_t Waits(const Graph& graph, const Tensor& x) {
  const Device gpu = Gpu();
  Context context(Must(Compile(graph, gpu)));
  const Tensor there = Must(x.ToDevice(gpu));
  Restart();
  const Tensor y = Must(RunOne(context, there));
  const int64_t waits = CallsOf("cuStreamSynchronize") + CallsOf("cuEventSynchronize");
  EXPECT_TRUE(Same(Must(y.ToHost()), Must(RunOn(Device::Reference(), graph, x))));
  return waits;
}

Tensor Indices(int64_t count) { return Repeated(T("i64 [0, 2, 1]"), count); }

TEST_F(RoundTrips, ALoopDoesNotWaitForItsIndexOrItsChecks) {
  const Graph graph = GraphOf(kI64, {"n"}, SumOfLookUps);
  EXPECT_EQ(Waits(graph, Indices(200)), Waits(graph, Indices(3)));
  EXPECT_LE(Waits(graph, Indices(2500)), 25);
}

TEST_F(RoundTrips, AShortLoopNeedsLittleMemoryForItsIndex) {
  const Device gpu = Gpu();
  Context context(Must(Compile(GraphOf(kI64, {"n"}, SumOfLookUps), gpu, {.memory_limit = 4096})));
  EXPECT_TRUE(Holds(Must(RunOne(context, On(gpu, "i64 [0, 2, 1]"))), "i64 60"));
}

TEST_F(RoundTrips, ALoopWhoseStateGrowsWaitsOnlyForMoreRoom) {
  const Graph graph = GraphOf(kI64, {"n"}, [](Builder& b, const Value& x) {
    const LoopOptions options{.state = {T("i64 [1]")}, .sliced = {x}, .varying = {{0, 0}}};
    return Loop(b, options,
                [](const Iteration& now) {
                  return LoopStep{.state = {Concat({now.state[0], Reshape(now.slices[0], {1})})}};
                })
        .state[0];
  });
  EXPECT_LE(Waits(graph, Indices(400)), 40);
}

TEST_F(RoundTrips, ACheckThatFailsInALoopIsStillToldWithItsIteration) {
  const Graph alone = GraphOf(kI64, {"n"}, SumOfLookUps);
  // The second loop must not begin on the strength of a count that comes from a failed check.
  const Graph counted = GraphOf(kI64, {"n"}, [](Builder& b, const Value& x) {
    const LoopOptions options{.count = SumOfLookUps(b, x) * (int64_t{1} << 40),
                              .state = {T("i64 0")}};
    return Loop(b, options,
                [](const Iteration& now) { return LoopStep{.state = {now.state[0] + 1}}; })
        .state[0];
  });
  const Device gpu = Gpu();
  for (const auto& [graph, bad] : {std::pair(alone, 0), {alone, 2099}, {counted, 2090}}) {
    const Tensor x = Indices(2100);
    x.mutable_data<int64_t>()[bad] = 7;
    const absl::Status status = RunOn(gpu, graph, x).status();
    EXPECT_TRUE(Fails(status, absl::StrCat("in iteration ", bad, " of the loop")));
    EXPECT_EQ(status.message(), RunOn(Device::Reference(), graph, x).status().message());
  }
}

TEST_F(RoundTrips, AContextRunsOnAfterAFailedCheckInALoop) {
  const Device gpu = Gpu();
  Context context(Must(Compile(GraphOf(kI64, {"n"}, SumOfLookUps), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  EXPECT_TRUE(Fails(RunOne(context, On(gpu, "i64 [0, 3, 1]"), stream), "in iteration 1"));
  EXPECT_TRUE(Holds(Must(RunOne(context, On(gpu, "i64 [0, 2, 1]"), stream)), "i64 60"));
}

TEST_F(RoundTrips, TreesTheFftAndImageOpsWaitOnlyAtTheEnd) {
  const Graph trees = GraphOf(kF32, {"n", 2}, [](Builder&, const Value& x) {
    return TreeEnsemble(x, {.roots = T("i32 [0, 2]"),
                            .splits = T("i32 [[0, -1, 1, 0], [1, -2, -3, 1], [1, -4, -5, 0]]"),
                            .thresholds = T("f32 [0.5, 1.5, 2.5]"),
                            .values = T("f32 [1, 2, 4, 8, 16]")})
        .sums;
  });
  EXPECT_EQ(Waits(trees, T("f32 [[0, 0], [1, 1], [1, 3]]")), 1);

  // The transform of an impulse is exact. This length takes several stages.
  const Graph fft = GraphOf(kF32, {256, 2}, [](Builder&, const Value& x) { return Fft(x); });
  const Tensor impulse = Repeated(T("f32 [[0, 0]]"), 256);
  *impulse.mutable_data<float>() = 1;
  EXPECT_EQ(Waits(fft, impulse), 1);

  const Graph image = GraphOf(kU8, {9, 9}, [](Builder&, const Value& x) {
    return Integral(Equalise(Erode(MedianBlur(BoxBlur(x, {3, 3}), 3))));
  });
  Random random(1);
  EXPECT_EQ(Waits(image, SmallNumbers(kU8, {9, 9}, random)), 1);
}

}  // namespace
}  // namespace stillgraph::test
