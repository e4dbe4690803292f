// What whole networks ask of a GPU: how many calls, of which kinds, and how much memory.
#include <chrono>

#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Networks = CudaTest;

Value Weights(Builder& b, DType dtype, const Sizes& sizes) {
  Random random(1);
  return b.Constant(SmallNumbers(dtype, sizes, random));
}

// Exporters write attention out as products and a Softmax. Capped scores fit no kernel of
// attention.
enum Spelling { kOneOp, kWrittenOut, kCapped };

Value Attend(const Value& query, const Value& key, const Value& value, Spelling spelling) {
  if (spelling == kOneOp) return Attention(query, key, value);
  const Value columns = key.shape().size() == 2 ? Transpose(key) : Transpose(key, {0, 1, 3, 2});
  const Value scores = MatMul(query, columns) / 4;
  return MatMul(Softmax(spelling == kCapped ? Tanh(scores) : scores), value);
}

// BERT's layers in f16, with two heads.
Graph Bert(int layers, Spelling spelling) {
  constexpr int64_t kLength = 8, kWidth = 32;
  Builder b;
  const auto dense = [&](const Value& x) {
    return MatMul(x, Weights(b, kF16, {kWidth, kWidth})) + Weights(b, kF16, {kWidth});
  };
  const auto heads = [&](const Value& x) {
    return Transpose(Reshape(dense(x), {"n", kLength, 2, kWidth / 2}), {0, 2, 1, 3});
  };
  Value x = b.Placeholder("x", kF16, {"n", kLength, kWidth});
  for (int layer = 0; layer < layers; ++layer) {
    const Value query = heads(x), key = heads(x), value = heads(x);
    const Value mixed = Attend(query, key, value, spelling);
    x = LayerNorm(x + dense(Reshape(Transpose(mixed, {0, 2, 1, 3}), {"n", kLength, kWidth})));
    x = LayerNorm(x + dense(Gelu(dense(x))));
  }
  b.Fetch("y", x);
  return Must(b.Build());
}

Tensor Tokens(const Device& gpu, int64_t batch) {
  Random random(2);
  return Must(SmallNumbers(kF16, {batch, 8, 32}, random).ToDevice(gpu));
}

int64_t Launches() { return CallsOf("cuLaunchKernel") + std::ssize(CudaDouble().OperandTypes()); }

TEST_F(Networks, AnF16BertHasOnlySixteenBitProductsAndNoMoreCallsInALargerBatch) {
  const Device gpu = Gpu();
  for (const Spelling spelling : {kOneOp, kWrittenOut, kCapped}) {
    Context context(Must(Compile(Bert(1, spelling), gpu)));
    std::vector<int64_t> launches;
    for (const int64_t batch : {2, 130}) {
      const Tensor x = Tokens(gpu, batch);
      Restart();
      ASSERT_OK(RunOne(context, x).status());
      EXPECT_EQ(CudaDouble().OperandTypes(),
                std::vector<int>(spelling == kCapped ? 8 : 6, internal::cuda::kRealF16));
      launches.push_back(Launches());
    }
    EXPECT_EQ(launches[0], launches[1]);
    // Beside the products: the biases of the heads, Gelu, and each LayerNorm with its residual.
    // Then attention; or else its Softmax, the value's bias, and a list of matrices for each
    // product.
    EXPECT_EQ(launches[0], spelling == kCapped ? 8 + 4 + 4 : 6 + 4 + 1);
  }
}

TEST_F(Networks, AreReplayedUnderADeadline) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Bert(4, kOneOp), gpu)));
  const Tensor x = Tokens(gpu, 1), expected = Must(Must(RunOne(context, x)).ToHost());
  Tensor y;
  for (int i = 0; i < 3; ++i) {
    Restart();
    ASSERT_OK(
        context.Run({x}, {&y, 1}, {.deadline = std::chrono::steady_clock::time_point::max()}));
  }
  EXPECT_EQ(CallsOf("cuLaunchKernel"), 0);
  // Its 44 steps are two segments, between which the run can be ended.
  EXPECT_EQ(CallsOf("cuGraphLaunch"), 2);
  EXPECT_TRUE(Same(Must(y.ToHost()), expected));
}

// One token goes through two layers, which share a cache that gains a row.
Graph Decoder(Spelling spelling) {
  Builder b;
  const auto dense = [&](const Value& x) { return Tanh(MatMul(x, Weights(b, kF32, {8, 8})) / 16); };
  const Value token = dense(dense(b.Placeholder("token", kF32, {1, 8})));
  const Value cache = Concat({b.Placeholder("past", kF32, {"length", 8}), token});
  Value x = token;
  for (int layer = 0; layer < 2; ++layer) {
    x = dense(dense(dense(Attend(x, cache, cache, spelling))));
  }
  b.Fetch("next", x);
  b.Fetch("present", cache);
  return Must(b.Build());
}

// Gives the cache after so many tokens.
std::vector<float> Decode(const Graph& graph, const Device& device, int64_t tokens) {
  Context context(Must(Compile(graph, device, {.in_place = {{"past", "present"}}})));
  EXPECT_OK(context.Reserve({{"length", tokens}}));
  const Tensor room = Must(Tensor::Empty(kF32, {tokens, 8}, device));
  const Tensor token = On(device, "f32 [[1, 2, 3, 4, -1, -2, -3, -4]]");
  Tensor outputs[2];
  Restart();
  for (int64_t length = 0; length < tokens; ++length) {
    outputs[1] = Must(room.Slice(0, 0, length + 1));
    EXPECT_OK(context.Run({token, Must(room.Slice(0, 0, length))}, outputs));
    EXPECT_OK(outputs[0].CopyTo(token));
  }
  return Must(room.ToVector<float>());
}

TEST_F(Networks, ADecoderKeepsItsCacheInPlaceAndReplaysWhatTheLengthDoesNotChange) {
  constexpr int64_t kTokens = 96;
  for (const Spelling spelling : {kOneOp, kWrittenOut, kCapped}) {
    const Graph graph = Decoder(spelling);
    const std::vector<float> launched = Decode(graph, Gpu(0, {.replay = false}), kTokens);
    const int64_t all_launches = CallsOf("cuLaunchKernel");
    EXPECT_EQ(Decode(graph, Gpu(), kTokens), launched);
    // What comes before, between and after the two attentions.
    EXPECT_EQ(CallsOf("cuGraphInstantiateWithFlags"), 3);
    EXPECT_GE(CallsOf("cuGraphLaunch"), 3 * (kTokens - 4));
    EXPECT_LT(CallsOf("cuLaunchKernel"), all_launches / 2);
    EXPECT_EQ(CallsOf("cuMemcpyDtoDAsync_v2"), kTokens);  // Those are the tokens.

    const std::vector<float> expected = Decode(graph, Device::Reference(), kTokens);
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(launched[i], expected[i], 1e-5) << i;
  }
}

TEST_F(Networks, SegmentsThatAreReplayedFollowTheFeedsOfEachRun) {
  // The Reshape stands for the first feed, and only the last step reads it.
  Builder b;
  const Value x = Reshape(b.Placeholder("x", kF32, {1, 2}), {2});
  Value other = b.Placeholder("other", kF32, {2});
  for (int i = 0; i < 31; ++i) other = CumulativeSum(other);
  b.Fetch("y", other + x);
  const Device gpu = Gpu();
  Context context(Must(Compile(Must(b.Build()), gpu)));
  const Tensor feeds[] = {On(gpu, "f32 [[1, 2]]"), On(gpu, "f32 [[3, 4]]")};
  const Tensor zeros = On(gpu, "f32 [0, 0]");
  const RunOptions options{.deadline = std::chrono::steady_clock::time_point::max()};
  Tensor y;
  for (const int which : {0, 1, 0, 1, 0, 0, 1}) {
    ASSERT_OK(context.Run({feeds[which], zeros}, {&y, 1}, options));
    EXPECT_TRUE(Holds(y, which == 0 ? "f32 [1, 2]" : "f32 [3, 4]"));
  }
}

absl::Status Reserve(const Graph& graph, int64_t batch, int64_t limit) {
  return Context(Must(Compile(graph, Gpu(), {.memory_limit = limit}))).Reserve({{"n", batch}});
}

TEST_F(Networks, AttentionNeedsNoMemoryForItsScores) {
  for (const auto& [dtype, depth] : {std::pair(kF32, 32), {kF16, 32}, {kF16, 512}}) {
    Builder b;
    const Value x = b.Placeholder("x", dtype, {2, "n", depth});
    b.Fetch("y", Attention(x, x, x, std::nullopt, {.causal = true}));
    // The scores would take 34 GB.
    EXPECT_OK(Reserve(Must(b.Build()), 65536, depth * 1'000'000));
  }
}

TEST_F(Networks, NorDoesAttentionAsExportersWriteIt) {
  for (const DType dtype : {kF32, kF16, kBF16}) {
    Builder b;
    const Value x = b.Placeholder("x", dtype, {2, "n", 32});
    // Exporters often cannot tell that a mask is as long as the keys.
    const Value mask = b.Placeholder("mask", dtype, {"m"});
    const Value weights = Softmax(mask + 0.25 * MatMul(x, Transpose(x, {0, 2, 1})));
    b.Fetch("y", MatMul(Where(IsNan(weights), 0, weights), x));
    Context context(Must(Compile(Must(b.Build()), Gpu(), {.memory_limit = 30'000'000})));
    EXPECT_OK(context.Reserve({{"n", 65536}, {"m", 65536}}));
  }
}

TEST_F(Networks, NorDoesAttentionThatHidesKeysWithWhere) {
  for (const bool replaces_last : {false, true}) {
    Builder b;
    const Value x = b.Placeholder("x", kF16, {2, "n", 32});
    const Value hidden = b.Placeholder("hidden", kBool, {"n"}),
                mask = b.Placeholder("mask", kF16, {"n"});
    const Value scores = MatMul(x, Transpose(x, {0, 2, 1})) / 4;
    b.Fetch("y", MatMul(Softmax(replaces_last ? Where(hidden, -1e4, scores + mask)
                                              : Where(hidden, scores, -1e4) + mask),
                        x));
    EXPECT_OK(Reserve(Must(b.Build()), 65536, 30'000'000));
  }
}

TEST_F(Networks, ConvolutionsOfClipsAndOfBytesCopyOutABoundedPartOfTheirWindows) {
  // The windows of each would take over 600 MB, and its image under 30.
  Builder clips;
  clips.Fetch("y", Conv(clips.Placeholder("x", kF32, {"n", 16, 16, 56, 56}),
                        Weights(clips, kF32, {8, 16, 3, 3, 3})));
  EXPECT_OK(Reserve(Must(clips.Build()), 9, 120'000'000));
  for (const int weights_zero : {0, 5}) {
    Builder bytes;
    bytes.Fetch("y", IntegerConv(bytes.Placeholder("x", kU8, {"n", 64, 56, 56}),
                                 Weights(bytes, kI8, {8, 64, 7, 7}), 3, weights_zero));
    EXPECT_OK(Reserve(Must(bytes.Build()), 96, 120'000'000));
  }
}

TEST_F(Networks, ResNet50Takes32ImagesInUnder300Megabytes) {
  Builder b;
  const auto conv = [&](const Value& x, int64_t filters, int64_t size, int64_t stride = 1) {
    const Value weights = Weights(b, kF32, {filters, *x.shape()[1].size(), size, size});
    return Conv(x, weights, Weights(b, kF32, {filters}),
                {.stride = {stride}, .before = {size / 2}, .after = {size / 2}});
  };
  Value x = Relu(conv(b.Placeholder("x", kF32, {"n", 3, 224, 224}), 64, 7, 2));
  x = MaxPool(x, {3, 3}, {.stride = {2}, .before = {1}, .after = {1}});
  for (int64_t inner = 64; const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = inner > 64 && block == 0 ? 2 : 1;
      const Value y = conv(Relu(conv(Relu(conv(x, inner, 1)), inner, 3, stride)), 4 * inner, 1);
      x = Relu(y + (block == 0 ? conv(x, 4 * inner, 1, stride) : x));
    }
    inner *= 2;
  }
  b.Fetch("y", MatMul(Mean(x, {.axes = {2, 3}}), Weights(b, kF32, {2048, 1000})));
  const Graph graph = Must(b.Build());
  EXPECT_OK(Reserve(graph, 32, 300'000'000));
  // The residual and the result of the first stage alone take more.
  EXPECT_TRUE(absl::IsResourceExhausted(Reserve(graph, 32, 200'000'000)));
}

}  // namespace
}  // namespace stillgraph::test
