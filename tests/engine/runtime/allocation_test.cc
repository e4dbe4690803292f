// A program of its own, because it replaces the allocator's entry points in order to count.
#include "stillgraph/tests/conformance/random_graphs.h"
#include "stillgraph/tests/support/allocations/counter.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// Of a run into outputs that another Context has made.
int64_t AllocationsOfRun(Context& context, const Executable& executable,
                         const std::vector<Tensor>& feeds, const RunOptions& options = {}) {
  std::vector<Tensor> outputs(executable.fetches().size());
  EXPECT_EQ(Context(executable).Run(feeds, absl::MakeSpan(outputs)), absl::OkStatus());
  absl::Status status;
  const int64_t count =
      AllocationsDuring([&] { status = context.Run(feeds, absl::MakeSpan(outputs), options); });
  EXPECT_EQ(status, absl::OkStatus());
  return count;
}

TEST(Allocation, NoneAroundAUsersKernel) {
  const CustomOp head({.name = "test.Head",
                       .inputs = {"x"},
                       .outputs = {"y"},
                       .types =
                           [](CustomOp::Signature& call) {
                             return std::vector<TensorType>{
                                 {kF32, {call.NewSize(call.inputs[0].shape[0])}}};
                           },
                       .host =
                           [](const CustomOp::Run& run) {
                             std::copy_n(run.inputs[0].data<float>(), run.sizes[0] /= 2,
                                         run.outputs[0].mutable_data<float>());
                             return absl::OkStatus();
                           }});
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", Sum(head({x})[0]) + Sum(head({x * 2})[0]));
  const Executable executable = Must(Compile(Must(b.Build()), Device::Cpu()));
  Context context(executable);
  ASSERT_EQ(context.Reserve({{"n", 100}}), absl::OkStatus());
  Random random(1);
  for (const int64_t n : {100, 7})
    EXPECT_EQ(AllocationsOfRun(context, executable, {SmallNumbers(kF32, {n}, random)}), 0);
}

TEST(Allocation, NoneWhileAReservedCacheGrows) {
  Builder b;
  const Value past = b.Placeholder("past", kF32, {3, "length", 8});
  const Value next = b.Placeholder("next", kF32, {3, 1, 8});
  const Value present = b.Fetch("present", Concat({past, next * 2}, {.axis = 1}));
  b.Fetch("mixed", Attention(next, present, present));
  Context context(
      Must(Compile(Must(b.Build()), Device::Cpu(), {.in_place = {{"past", "present"}}})));
  ASSERT_EQ(context.Reserve({{"length", 99}}), absl::OkStatus());
  Random random(1);
  const Tensor room = SmallNumbers(kF32, {3, 100, 8}, random);
  Tensor feeds[] = {{}, SmallNumbers(kF32, {3, 1, 8}, random)};
  Tensor outputs[] = {{}, Must(Tensor::Empty(kF32, {3, 1, 8}))};
  for (int64_t length = 0; length < 100; ++length) {
    feeds[0] = Must(room.Slice(1, 0, length));
    outputs[0] = Must(room.Slice(1, 0, length + 1));
    absl::Status status;
    EXPECT_EQ(AllocationsDuring([&] { status = context.Run(feeds, outputs); }), 0) << length;
    EXPECT_EQ(status, absl::OkStatus());
  }
}

Graph Pipeline() {
  Builder b;
  Random random(1);
  const Value x = b.Placeholder("x", kF32, {"the number of rows in one batch", 8});
  const Value bins = Transpose(SearchSorted(Repeated(T("f32 [[10, 30, 60]]"), 8), Transpose(x)));
  const Value embedded = Reshape(Gather(SmallNumbers(kF32, {4, 5}, random), bins), {-1, 40});
  const Value scores = Softmax(MatMul(embedded, SmallNumbers(kF32, {40, 7}, random)));
  b.Fetch("best", TopK(scores, 3).indices);
  b.Fetch("gram", MatMul(Transpose(x), x));
  b.Fetch("spread", Std(x, {.axes = {0}}) + Max(x));
  b.Fetch("large", Gather(x, Gather(NonZero(x > 90), 0)));
  return Must(b.Build());
}

TEST(Allocation, NoneInANetworkOnImagesOfAnySize) {
  Builder b;
  Random random(1);
  Value x = b.Placeholder("x", kF32, {1, 3, "h", "w"});
  for (const Sizes& sizes : {Sizes{32, 3, 3, 3}, Sizes{32, 32, 3, 3}, Sizes{32, 1, 3, 3}}) {
    const ConvOptions options{.before = {1}, .after = {1}, .groups = sizes[1] == 1 ? 32 : 1};
    x = Relu(Conv(x, SmallNumbers(kF32, sizes, random), std::nullopt, options));
  }
  b.Fetch("y", Softmax(LayerNorm(Mean(x, {.axes = {2, 3}}))));
  const Executable executable = Must(Compile(Must(b.Build()), Device::Cpu({.threads = 3})));
  Context context(executable);
  ASSERT_EQ(context.Reserve({{"h", 40}, {"w", 40}}), absl::OkStatus());
  for (const int64_t side : {1, 40, 7, 39, 20}) {
    EXPECT_EQ(AllocationsOfRun(context, executable,
                               {SmallNumbers(kF32, {1, 3, side, 41 - side}, random)}),
              0);
  }
}

TEST(Allocation, NoneInFiltersOnImagesOfAnySize) {
  Builder b;
  Random random(1);
  const Value x = b.Placeholder("x", kU8, {"h", "w", 3});
  const Value smooth = BoxBlur(Equalise(Grey(x)), {15});
  b.Fetch("defects", ConnectedComponents(Dilate(MedianBlur(smooth, 3) > 127)).stats);
  b.Fetch("small", Integral(Resize(x, {20, 30, 3})));
  const Executable executable = Must(Compile(Must(b.Build()), Device::Cpu({.threads = 3})));
  Context context(executable);
  ASSERT_EQ(context.Reserve({{"h", 400}, {"w", 500}}), absl::OkStatus());
  for (const auto& [h, w] :
       {std::pair(1, 1), {400, 500}, {128, 500}, {129, 499}, {400, 3}, {399, 200}})
    EXPECT_EQ(AllocationsOfRun(context, executable, {SmallNumbers(kU8, {h, w, 3}, random)}), 0)
        << h;
}

TEST(Allocation, NoneAfterReserveEvenInTheFirstRun) {
  const Executable executable = Must(Compile(Pipeline(), Device::Cpu({.threads = 3})));
  Context context(executable);
  ASSERT_EQ(context.Reserve({{"the number of rows in one batch", 20000}}), absl::OkStatus());
  Random random(2);
  const RunOptions with_deadline{.deadline =
                                     std::chrono::steady_clock::now() + std::chrono::hours(1)};
  for (const int64_t rows : {1, 0, 20000, 7, 19999, 500, 500, 64, 3000}) {
    const Tensor x = SmallNumbers(kF32, {rows, 8}, random);
    EXPECT_EQ(AllocationsOfRun(context, executable, {x}), 0) << rows;
    EXPECT_EQ(AllocationsOfRun(context, executable, {Scrambled(x, random)}, with_deadline), 0)
        << rows;
  }
  EXPECT_GT(AllocationsOfRun(context, executable, {SmallNumbers(kF32, {30000, 8}, random)}), 0);
}

TEST(Allocation, NoneWithAServicesPool) {
  const Device device = Device::Cpu({.threads = 4, .schedule = [](auto job) { std::move(job)(); }});
  const Executable executable = Must(Compile(Pipeline(), device));
  Context context(executable);
  Random random(2);
  const Tensor x = SmallNumbers(kF32, {20000, 8}, random);
  EXPECT_GT(AllocationsOfRun(context, executable, {x}), 0);
  EXPECT_EQ(AllocationsOfRun(context, executable, {x}), 0);
}

TEST(Allocation, NoneInRandomGraphsAtSizesBelowThoseOfAnEarlierRun) {
  const Device device = Device::Cpu({.threads = 2});
  // Starts the threads, which a smaller run might be the first to need.
  ASSERT_TRUE(Context(Must(Compile(Pipeline(), device)))
                  .Reserve({{"the number of rows in one batch", 1}})
                  .ok());
  for (int seed = 0; seed < 300; ++seed) {
    RandomGraph graph(seed, {.inexact = true, .always_symbolic = true, .most_elements = 200000});
    const Executable executable =
        Must(Compile(graph.graph(), device, {.feeds = {"x0", "x1", "x2", "x3"}}));
    Context context(executable);
    AllocationsOfRun(context, executable, graph.Feeds(graph.sizes()));
    Random random(seed);
    for (int round = 0; round < 6; ++round) {
      Sizes sizes = graph.sizes();
      for (int64_t& size : sizes) size = random() % 2 == 0 ? size : random() % (size + 1);
      ASSERT_EQ(AllocationsOfRun(context, executable, graph.Feeds(sizes)), 0)
          << "seed " << seed << ", round " << round;
    }
  }
}

TEST(Allocation, NoneWhenAPoolsContextAndAnOutputAreReusedAtSmallerSizes) {
  Builder b;
  b.Fetch("y", Softmax(b.Placeholder("x", kF32, {"rows", 40})));
  ContextPool pool(Must(Compile(Must(b.Build()), Device::Cpu())));
  ASSERT_EQ(pool.Reserve(1, {{"rows", 100}}), absl::OkStatus());
  Random random(1);
  Tensor output = Must(Tensor::Empty(kF32, {100, 40}));
  for (const int64_t rows : {7, 100, 1}) {
    const Tensor x = SmallNumbers(kF32, {rows, 40}, random);
    absl::Status status;
    EXPECT_EQ(AllocationsDuring([&] { status = pool.Acquire()->Run({&x, 1}, {&output, 1}); }), 0);
    EXPECT_EQ(status, absl::OkStatus());
    EXPECT_EQ(output.sizes(), x.sizes());
  }
}

}  // namespace
}  // namespace stillgraph::test
