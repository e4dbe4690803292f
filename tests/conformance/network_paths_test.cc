// The fused ways through convolutions, epilogues, Softmax and LayerNorm, against the reference,
// which has them all decomposed.
#include "stillgraph/tests/conformance/network_paths.h"

#include <cmath>

namespace stillgraph::test {
namespace {

using enum DType;

// How the channels and the filters of a convolution are grouped.
struct Grouping {
  int64_t groups, channels, filters;
};

constexpr Grouping kGroupings[] = {{1, 1, 1},   {1, 3, 2}, {1, 8, 5}, {1, 3, 17}, {1, 50, 33},
                                   {1, 8, 70},  {3, 1, 1}, {2, 2, 3}, {16, 1, 1}, {35, 1, 1},
                                   {300, 1, 1}, {9, 1, 2}, {7, 4, 4}, {6, 3, 2},  {5, 8, 8},
                                   {3, 9, 17},  {2, 50, 1}};

TEST_P(NetworkPaths, ConvolutionsOfEveryForm) {
  for (int round = 0; round < 170; ++round) {
    const auto [groups, channels, filters] = kGroupings[round % std::size(kGroupings)];
    ConvOptions options{.groups = groups};
    Sizes image = {Between(0, 2), channels * groups}, window = {filters * groups, channels};
    const int64_t axes = channels * groups > 40 ? Between(1, 2) : Between(1, 3);
    for (int64_t axis = 0; axis < axes; ++axis) {
      window.push_back(round % 5 == 0 ? 1 : Between(1, axes == 3 ? 3 : 4));
      options.stride.push_back(OneOf({1, 1, 2, 3}));
      options.dilation.push_back(OneOf({1, 1, 2}));
      options.before.emplace_back(OneOf({0, 0, 1, axes == 3 ? 1 : 5}));
      options.after.emplace_back(OneOf({0, 0, 2}));
      image.push_back((window.back() - 1) * options.dilation.back() +
                      Between(1, axes == 1 ? 40 : 5));
    }
    const Tensor weights = Scrambled(Whole(window), random_), bias = Whole({window[0]});
    const Tensor input = Scrambled(Whole(image), random_);
    // With a convolution after it, even a shallow one has its channels last.
    Sizes ones(window.size(), 1);
    ones[1] = window[0];
    const Tensor next = Whole(ones);
    EXPECT_TRUE(Agrees(OP(Conv(Relu(Conv(x[0], weights, bias, options)), next)), {input})) << round;
    EXPECT_TRUE(Agrees(OP(Relu(Conv(x[0], weights, bias, options))), {input})) << round;
    EXPECT_TRUE(Agrees(OP(Conv(x[0], x[1], x[2], options)), {input, weights, bias}, 0, 0b110))
        << round;
  }
}

TEST_P(NetworkPaths, TransposedConvolutionsOfEveryForm) {
  for (int round = 0; round < 102; ++round) {
    const auto [groups, channels, filters] = kGroupings[round % std::size(kGroupings)];
    ConvOptions options{.groups = groups};
    Sizes image = {Between(0, 2), channels * groups}, window = {channels * groups, filters};
    const int64_t axes = filters * groups > 30 ? Between(1, 2) : Between(1, 3);
    for (int64_t axis = 0; axis < axes; ++axis) {
      window.push_back(Between(1, axes == 1 ? 9 : axes == 2 ? 4 : 2));
      options.stride.push_back(OneOf({1, 2, 2, axes == 1 ? 5 : 3}));
      options.dilation.push_back(OneOf({1, 1, 2}));
      options.before.emplace_back(Between(-1, window.back() - 1));
      options.after.emplace_back(Between(-2, 0));
      image.push_back(Between(1, axes == 1 ? 110 : 4));
    }
    const Tensor weights = Whole(window), bias = Whole({filters * groups});
    // It must reach only the results that its own products go to.
    if (round % 2 == 0)
      weights.mutable_data<float>()[Between(0, weights.element_count() - 1)] = INFINITY;
    const Tensor input = Scrambled(Whole(image), random_);
    EXPECT_TRUE(Agrees(OP(ConvTranspose(x[0], weights, bias, options) * 2), {input})) << round;
    EXPECT_TRUE(Agrees(OP(ConvTranspose(x[0], x[1], x[2], options)),
                       {input, Scrambled(weights, random_), bias}, 0, 0b110))
        << round;
  }
}

TEST_P(NetworkPaths, DepthwiseWindowsThatSlide) {
  // Channels, the window's height and width, stride, dilation, and the image's height and width.
  for (const Sizes& c : std::vector<Sizes>{{24, 3, 3, 1, 1, 19, 31},
                                           {17, 5, 5, 2, 1, 9, 40},
                                           {270, 2, 7, 1, 1, 3, 8},
                                           {16, 1, 16, 1, 3, 2, 130},
                                           {35, 3, 4, 2, 1, 5, 6},
                                           {20, 1, 13, 2, 1, 1, 300}}) {
    const Tensor weights = Whole({c[0], 1, c[1], c[2]}), bias = Whole({c[0]});
    const ConvOptions options{{c[3]}, {c[4]}, {c[1] / 2, c[2] / 2}, {c[1] / 2, 1}, c[0]};
    EXPECT_TRUE(
        Agrees(OP(Relu(Conv(x[0], weights, bias, options))), {Whole({2, c[0], c[5], c[6]})}))
        << c[0];
  }
}

TEST_P(NetworkPaths, SquareFiltersOnPlanesOfTheirOwn) {
  for (const int64_t side : {3, 4, 5, 7}) {
    // Channels, margins, height and width. Without margins the planes are read where they lie.
    for (const Sizes& c : std::vector<Sizes>{
             {10, side / 2, 19, 53}, {1, 0, 8 + side, 16 + side}, {2, 1, 70, 150}, {3, 2, 5, 30}}) {
      const Tensor weights = Whole({c[0], 1, side, side}), bias = Whole({c[0]});
      const ConvOptions options{.before = {c[1]}, .after = {c[1]}, .groups = c[0]};
      EXPECT_TRUE(Agrees(OP(Conv(x[0], weights, bias, options)), {Whole({2, c[0], c[2], c[3]})}))
          << side << " on " << c[2];
    }
  }
}

TEST_P(NetworkPaths, FiltersOverSeveralPatches) {
  for (const int64_t channels : {1, 3}) {
    for (const int64_t stride : {1, 2}) {
      const Tensor weights = Whole({channels, 1, 3, 3});
      const ConvOptions options{
          .stride = {stride}, .before = {1}, .after = {1}, .groups = channels};
      EXPECT_TRUE(Agrees(OP(Abs(Conv(x[0], weights, std::nullopt, options))),
                         {Whole({1, channels, 35, 530})}));
    }
  }
  // The last convolution reads channels that are interleaved, and so does the transposed one.
  const Tensor first = Whole({12, 2, 3, 3}), last = Whole({3, 12, 3, 2}), up = Whole({3, 2, 3, 5});
  EXPECT_TRUE(Agrees(OP(Conv(Conv(x[0], first), last, std::nullopt, {.before = {0, 1}})),
                     {Whole({2, 2, 14, 150})}));
  EXPECT_TRUE(
      Agrees(OP(ConvTranspose(Transpose(x[0], {0, 3, 1, 2}), up, std::nullopt, {.stride = {2}})),
             {Whole({1, 5, 300, 3})}));
  const Tensor long_window = Whole({20, 3, 150});
  EXPECT_TRUE(Agrees(OP(Conv(x[0], long_window, std::nullopt, {.before = {140}, .after = {9}})),
                     {Whole({1, 3, 30})}));
}

TEST_P(NetworkPaths, PoolsOfEveryForm) {
  for (int round = 0; round < 80; ++round) {
    PoolOptions options{.ceil = round % 3 == 0};
    Sizes image = {Between(1, 2), OneOf({1, 3, 20})};
    std::vector<int64_t> window;
    const int64_t axes = OneOf({1, 2, 2, 3});
    for (int64_t axis = 0; axis < axes; ++axis) {
      window.push_back(OneOf({1, 2, 3, axes == 3 ? 2 : 8, axes == 3 ? 1 : axes == 2 ? 11 : 39}));
      options.stride.push_back(OneOf({1, 1, 2, 3}));
      options.dilation.push_back(OneOf({1, 1, 2}));
      options.before.emplace_back(Between(0, window.back() / 2));
      options.after.emplace_back(Between(0, window.back() / 2));
      image.push_back((window.back() - 1) * options.dilation.back() +
                      Between(1, axes == 1 ? 300 : 7));
    }
    Sizes ones(image.size(), 1);
    ones[0] = ones[1] = image[1];
    const Tensor weights = Whole(ones);
    // After a convolution, the channels come last.
    const Op op = [&](In x) {
      const Value y = round % 4 < 2 ? x[0] : Conv(Conv(x[0], weights), weights);
      PoolOptions counting = options;
      counting.count_margins = round % 2 == 0;
      return Out{MaxPool(y, window, options), AveragePool(y, window, counting)};
    };
    EXPECT_TRUE(Agrees(op, {Whole(image)})) << round;
  }
  const Tensor wide = Whole({600, 1, 1, 1});
  const PoolOptions padded{.stride = {1}, .before = {1}, .after = {1}};
  EXPECT_TRUE(Agrees(OP(MaxPool(Conv(x[0], wide), {3, 3}, padded)), {Whole({1, 1, 3, 11})}));
  EXPECT_TRUE(Agrees(OP(MaxPool(x[0], {3, 3}, padded)), {Whole({3, 4200})}));
}

TEST_P(NetworkPaths, MaxPoolsKeepNanAndOrderTheZeros) {
  for (int64_t size = 2; size <= 8; ++size) {
    const Tensor x = Filled({40, 37}, [&] {
      const int64_t draw = Between(0, 40);
      return draw == 0 ? NAN : draw < 4 ? 0.0F : draw < 20 ? -0.0F : -1.0F;
    });
    // The reciprocal shows the sign of a zero.
    EXPECT_TRUE(Agrees(OP(1 / MaxPool(x[0], {size}, {.stride = {1 + size % 2}})), {x})) << size;
  }
}

// A direct reduction over each window is independent of the way in which large pools share parts.
TEST_P(NetworkPaths, LargePoolsAreThoseOfTheirWindows) {
  for (const int64_t size : {9, 10, 11, 12, 37, 150}) {
    for (const int64_t stride : {1, 2}) {
      const Op op = [&](In x) {
        const Value windows = Windows(x[0], size, {.stride = stride, .dilation = 3 - stride});
        const PoolOptions options{.stride = {stride}, .dilation = {3 - stride}};
        return Out{MaxPool(x[0], {size}, options) == Max(windows, {.axes = {-1}}),
                   AveragePool(x[0], {size}, options) == Sum(windows, {.axes = {-1}}) / size};
      };
      const Tensor x =
          Filled({2, 2 * size + 5}, [&] { return static_cast<float>(Between(-999, 999)); });
      for (const Tensor& equal :
           Must(RunCase(Must(BuildCase(op, {x}, Inputs::kSymbolic)), {x}, device_)))
        EXPECT_TRUE(std::ranges::all_of(Must(Must(equal.Copy()).ToVector<bool>()), std::identity()))
            << size;
    }
  }
}

TEST_P(NetworkPaths, WeightedGathersOnEveryAxis) {
  for (const DType dtype : {kF32, kU8, kF64}) {
    for (const Sizes& sizes : std::vector<Sizes>{
             {1, 9, 1}, {70, 9, 1}, {19, 300, 1}, {2, 9, 3}, {2, 9, 85}, {1, 3, 4200}}) {
      const Tensor table =
          As(dtype, Filled(sizes, [&] { return static_cast<float>(Between(0, 200)); }));
      const Sizes terms = {sizes[2] == 3 ? 700 : 7, 3};
      const Tensor indices =
          As(kI32,
             Filled(terms, [&] { return static_cast<float>(Between(-sizes[1], sizes[1] - 1)); }));
      EXPECT_TRUE(Agrees(OP(WeightedGather(x[0], x[1], x[2], {.axis = 1})),
                         {table, indices, Scrambled(Whole(terms), random_)}));
    }
  }
  const Tensor weights = Whole({20, 2, 1, 1}), next = Whole({9, 20, 1, 1});
  const Op op = [&](In x) {
    const Value y = Conv(x[0], weights);
    return Out{Conv(Resize(y, {2, 20, 10, 12}), next),
               Conv(Resize(y, {2, 20, 7, 4}, {.filter = Filter::kNearest}), next)};
  };
  EXPECT_TRUE(Agrees(op, {Whole({2, 2, 5, 6})}, 0, 0b1));
}

TEST_P(NetworkPaths, ChannelShufflesAndWhatOnlyLooksLikeThem) {
  const Tensor first = Whole({12, 2, 1, 1}), second = Whole({9, 12, 1, 1});
  for (const std::vector<int64_t>& order : std::vector<std::vector<int64_t>>{
           {0, 2, 1, 3, 4}, {0, 2, 1, 4, 3}, {1, 2, 0, 3, 4}, {0, 3, 2, 1, 4}}) {
    const Op op = [&](In x) {
      const Value swapped = Transpose(Reshape(Conv(x[0], first), {3, 3, 4, 3, 3}), order);
      return Out{Conv(Reshape(swapped, {3, 12, 3, 3}), second),
                 Conv(Reshape(Flip(swapped, {1}), {3, 12, 3, 3}), second)};
    };
    EXPECT_TRUE(Agrees(op, {Whole({3, 2, 3, 3})}, 0, 0b1));
  }
}

TEST_P(NetworkPaths, ConvolutionsOfSeveralBlocksEachWay) {
  const Tensor deep = Whole({70, 400, 1, 1}), wide = Whole({270, 3, 2, 2});
  EXPECT_TRUE(Agrees(OP(Conv(x[0], deep)), {Whole({2, 400, 5, 7})}));
  EXPECT_TRUE(Agrees(OP(Conv(x[0], wide, std::nullopt, {.before = {1}})), {Whole({3, 3, 9, 8})}));
  EXPECT_TRUE(Agrees(OP(Conv(x[0], x[1])), {Whole({3, 3, 9, 10}), wide}, 0, 0b10));
}

TEST_P(NetworkPaths, ConvolutionsWhoseBlocksHaveAllTheFilters) {
  for (const auto [groups, channels, filters] : {Grouping{1, 16, 330}, {5, 16, 16}, {70, 1, 1}}) {
    for (const int64_t side : {1, 3}) {
      const Tensor weights = Whole({groups * filters, channels, side, 1}),
                   next = Whole({9, groups * filters, 1, 1});
      EXPECT_TRUE(
          Agrees(OP(Conv(Relu(Conv(x[0], weights, std::nullopt, {.groups = groups})), next)),
                 {Whole({1, groups * channels, 13, 11})}))
          << groups;
    }
  }
}

TEST_P(NetworkPaths, PlanesThatRunAsOneRow) {
  for (const int64_t width : {12, 13, 64, 131}) {
    for (const int64_t height : {1, 2}) {
      const Tensor weights = Whole({10, 1, height, 1}), bias = Whole({10});
      const Tensor image = Whole({2, 10, 70, width}), residual = Whole({2, 10, 71 - height, width});
      EXPECT_TRUE(
          Agrees(OP(Relu(Conv(x[0], weights, bias, {.groups = 10}) + x[1])), {image, residual}))
          << width;
      EXPECT_TRUE(
          Agrees(OP(ConvTranspose(x[0], weights, bias, {.stride = {2}, .groups = 10})), {image}))
          << width;
    }
  }
}

TEST_P(NetworkPaths, ConvolutionsOfSixteenBits) {
  for (const DType dtype : {kF16, kBF16}) {
    // Channels, groups and the side of the window.
    for (const Sizes& c : std::vector<Sizes>{{3, 1, 3}, {16, 1, 1}, {16, 2, 3}, {16, 16, 3}}) {
      const ConvOptions options{.before = {c[2] / 2}, .after = {c[2] / 2}, .groups = c[1]};
      const Tensor weights = As(dtype, Whole({16, c[0] / c[1], c[2], c[2]}));
      const Op op = OP(Out{Relu(Conv(x[0], weights, x[1], options)),
                           Conv(x[0] * 3, x[2], std::nullopt, options)});
      EXPECT_TRUE(Agrees(op, {As(dtype, Whole({2, c[0], 6, 5})), As(dtype, Normal({16})), weights},
                         0, 0b110));
    }
  }
}

// A vendor's kernel with a bias could lose these in the activation that it also offers.
TEST_P(NetworkPaths, ConvolutionsOfSixteenBitsKeepInfinitiesAndNan) {
  const Tensor weights = As(kF16, Whole({16, 16, 3, 3})), bias = As(kF16, Whole({16}));
  for (const float odd : {INFINITY, -INFINITY, NAN}) {
    const Tensor image = Whole({2, 16, 6, 5});
    image.mutable_data<float>()[7] = odd;
    EXPECT_TRUE(
        Agrees(OP(Conv(x[0], weights, bias, {.before = {1}, .after = {1}})), {As(kF16, image)}));
  }
}

TEST_P(NetworkPaths, MoreWindowsThanAreCopiedOutAtOnce) {
  EXPECT_TRUE(Agrees(OP(Conv(x[0], x[1])), {Whole({3, 64, 1500}), Whole({2, 64, 33})}, 0, 0b10));
}

TEST_P(NetworkPaths, MarginsThatAreSymbols) {
  const Tensor weights = Whole({40, 2, 3});
  EXPECT_TRUE(Agrees(OP(Conv(x[0], weights, std::nullopt, {.before = {x[0].shape()[0]}})),
                     {Whole({3, 2, 7})}));
}

TEST_P(NetworkPaths, WhatFollowsAConvolutionInItsLayout) {
  const Tensor first = Whole({40, 3, 3, 3}), second = Whole({40, 80, 1, 1}),
               scale = Whole({40, 1, 1});
  const Op op = [&](In x) {
    const Value stem = Conv(x[0], first, std::nullopt, {.before = {1}, .after = {1}});
    const Value pooled = MaxPool(Relu(stem), {3, 3}, {.stride = {2}, .before = {1}, .after = {1}});
    const Value joined = Concat({pooled, Flip(pooled, {1, 3})}, {.axis = 1});
    const Value block = Clip(Conv(joined, second) * scale + pooled, -900, 900);
    const Value gate = Max(block, {.axes = {2, 3}, .keepdims = true});
    return Out{stem,
               block * gate,
               Sum(block, {.axes = {1}}),
               Reshape(block, {-1}),
               Cast(ArgMax(block), kF32),
               ConvTranspose(block, first, std::nullopt, {.stride = {2}})};
  };
  EXPECT_TRUE(Agrees(op, {Whole({2, 3, 9, 6})}));
}

TEST_P(NetworkPaths, WinogradTilesThatAreWholeAndRagged) {
  // Batch, channels, filters, height, width and margin.
  for (const Sizes& c : std::vector<Sizes>{{1, 32, 32, 4, 4, 1},
                                           {2, 32, 80, 3, 9, 0},
                                           {3, 32, 32, 13, 10, 1},
                                           {1, 48, 32, 1, 1, 4},
                                           {0, 32, 32, 5, 5, 1},
                                           {1, 256, 256, 3, 2, 1}}) {
    const Tensor weights = Normal({c[2], c[1], 3, 3}), bias = Normal({c[2]});
    const Tensor residual = Normal({c[0], c[2], c[3] + 2 * c[5] - 2, c[4] + 2 * c[5] - 2});
    const Op op =
        OP(Relu(Conv(x[0], weights, bias, {.before = {c[5]}, .after = {c[5]}}) + x[1] * 2));
    EXPECT_TRUE(Agrees(op, {Normal({c[0], c[1], c[3], c[4]}), residual}, 4e-6));
  }
}

TEST_P(NetworkPaths, WinogradOnThreeAxes) {
  for (const int64_t layers : {1, 2, 3}) {
    const Tensor weights = Normal({80, 32, layers, 3, 3}), input = Normal({2, 32, 5, 3, 4});
    if (layers == 2) input.mutable_data<float>()[100] = -INFINITY;
    const ConvOptions options{
        .stride = {4 - layers, 1, 1}, .dilation = {layers, 1, 1}, .before = {1}, .after = {2}};
    EXPECT_TRUE(Agrees(OP(Conv(x[0], weights, std::nullopt, options) + 1), {input}, 4e-6));
  }
}

TEST_P(NetworkPaths, SuppressionOfManyBoxesThatLieApart) {
  constexpr int64_t kCount = 700;
  for (const int64_t largest : {9, 900}) {
    const Tensor boxes = Filled({kCount, 4}, [&] { return Between(0, 9); });
    for (int64_t i = 0; i < kCount; ++i) {
      float* const box = boxes.mutable_data<float>() + 4 * i;
      box[0] = static_cast<float>(Between(-300, 300));
      box[2] = box[0] + static_cast<float>(Between(-9, largest));
      if (i % 100 == 0) box[i / 100 % 4] = i % 3 == 0 ? NAN : i % 3 == 1 ? INFINITY : -INFINITY;
    }
    EXPECT_TRUE(Agrees(OP(NonMaxSuppression(x[0], x[1], 0.2)), {boxes, Normal({kCount})}));
  }
}

TEST_P(NetworkPaths, WinogradSumsSmallNumbersExactly) {
  for (const int64_t channels : {32, 80}) {
    const Tensor halves = Filled({48, channels, 3, 3}, [&] { return Between(-5, 5) * 0.5F; });
    EXPECT_TRUE(Agrees(OP(Conv(x[0], halves, std::nullopt, {.before = {1}, .after = {1}})),
                       {Whole({2, channels, 7, 6})}));
  }
}

TEST_P(NetworkPaths, WholeWeightsSumBytesExactly) {
  const auto bytes = [&](const Sizes& sizes, int most) {
    return Filled(sizes, [&] { return static_cast<float>(Between(0, most)); });
  };
  const Tensor weights = bytes({32, 64, 3, 3}, 127);
  EXPECT_TRUE(Agrees(OP(Conv(x[0], weights)), {bytes({1, 64, 6, 6}, 255)}));
}

TEST_P(NetworkPaths, AConvolutionDependsOnlyOnItsOwnWindow) {
  constexpr int64_t kChannels = 32, kSide = 7;
  const Tensor weights = Normal({80, kChannels, 3, 3}),
               clean = Normal({1, kChannels, kSide, kSide});
  const Op op = OP(Conv(x[0], weights));
  const Graph graph = Must(BuildCase(op, {clean}, Inputs::kSymbolic));
  const auto run = [&](const Tensor& x) {
    return Must(Must(RunCase(graph, {x}, device_))[0].ToVector<float>());
  };
  const std::vector<float> expected = run(clean);
  for (const auto& [outlier, row, column] :
       {std::tuple(1e20F, 2, 3), {INFINITY, 3, 3}, {NAN, 3, 2}, {-3e38F, 6, 0}}) {
    const Tensor spoilt = Must(clean.Copy());
    spoilt.mutable_data<float>()[row * kSide + column] = outlier;
    const std::vector<float> actual = run(spoilt);
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      const int64_t y = i / (kSide - 2) % (kSide - 2), x = i % (kSide - 2);
      const bool sees_it = row >= y && row < y + 3 && column >= x && column < x + 3;
      ASSERT_EQ(actual[i] != expected[i], sees_it) << outlier << " at result " << i;
    }
  }
}

TEST_P(NetworkPaths, WinogradKeepsTheSignsOfZeroAndTinyWeightsForInfinities) {
  // A tiny weight is lost when the transform adds it to its neighbours.
  const Tensor weights = Filled({80, 32, 3, 3}, [&] {
    return static_cast<float>(Between(-1, 1)) * (Between(0, 1) == 0 ? 1e-20F : 0.3F);
  });
  const Tensor input = Normal({2, 32, 9, 8});
  for (int i = 0; i < 4; ++i)
    input.mutable_data<float>()[Between(0, input.element_count() - 1)] =
        i % 2 == 0 ? INFINITY : -INFINITY;
  EXPECT_TRUE(Agrees(OP(Conv(x[0], weights, std::nullopt, {.before = {1}, .after = {1}}) + 1),
                     {input}, 4e-6));
}

TEST_P(NetworkPaths, WinogradSpreadsNoInfinityAndMakesNone) {
  const Tensor weights = Filled({32, 32, 3, 3}, [] { return 0.25F; });
  for (const float odd : {INFINITY, NAN, 0x1p127F}) {
    const Tensor input = Filled({1, 32, 8, 8}, [] { return 0.0F; });
    input.mutable_data<float>()[2 * 8 + 2] = odd;
    EXPECT_TRUE(Agrees(OP(Conv(x[0], weights)), {input}));
  }
  weights.mutable_data<float>()[4] = INFINITY;
  EXPECT_TRUE(Agrees(OP(Conv(x[0], weights)), {Whole({1, 32, 6, 6})}));
}

TEST_P(NetworkPaths, EpiloguesAreExactOnRowsOfAnyLength) {
  for (const int64_t columns : {32, 33, 47, 64, 70, 127, 300}) {
    const Tensor weights = Whole({5, columns}), bias = Normal({columns});
    const Op op = [&](In x) {
      const Value sum = MatMul(x[0], weights) + bias;
      const Value masked = Where(x[2] > 0, sum / 3, Floor(sum) * x[1]);
      return Where(masked < sum, Maximum(masked, -2), Abs(sum) - masked);
    };
    EXPECT_TRUE(Agrees(
        op, {Whole({3, 23, 5}), Scrambled(Normal({23, columns}), random_), Normal({3, 1, columns})},
        0, 0b110));
  }
}

// With few operands there is room to join short rows, beside a bias that is repeated.
TEST_P(NetworkPaths, EpiloguesAreExactOnManyShortRows) {
  for (const int64_t columns : {32, 35, 52, 121, 255, 1100}) {
    const Tensor weights = Whole({3, columns}), bias = Normal({columns});
    const Op plain = OP(Relu(MatMul(x[0], weights) + bias));
    const Op masked = OP(Where(x[2], Floor(MatMul(x[0], weights) * bias), x[1]));
    for (const int64_t rows : {9, 70, 300}) {
      EXPECT_TRUE(Agrees(plain, {Whole({rows, 3})}));
      EXPECT_TRUE(Agrees(
          masked,
          {Whole({rows, 3}), Normal({rows, columns}), RandomTensor(kBool, {columns}, random_)}, 0,
          0b110));
    }
  }
}

TEST_P(NetworkPaths, WeightsOfSixteenBits) {
  const auto agrees = [&](const Tensor& input, const Tensor& transposed) {
    Builder b;
    const Value x = b.Placeholder("x", kF32, {"rows", input.sizes()[1]});
    const Value weights = Cast(Transpose(b.Constant(transposed)), kF32);
    b.Fetch("y", Concat({MatMul(x, weights), Sum(MatMul(ExpandDims(x, 0), weights), {.axes = {0}}),
                         weights}) +
                     0);
    const Graph graph = Must(b.Build());
    return AllSame(RunCase(graph, {input}, device_),
                   Must(RunCase(graph, {input}, Device::Reference())));
  };
  for (const DType dtype : {kF16, kBF16}) {
    // With a depth of 1, any numbers at all give exact results.
    EXPECT_TRUE(agrees(T("f32 [[1], [-1]]"), RandomTensor(dtype, {3000, 1}, random_)));
    for (const int64_t rows : {1, 2, 5, 8})
      EXPECT_TRUE(agrees(Whole({rows, 400}), SmallNumbers(dtype, {139, 400}, random_)));
  }
}

TEST_P(NetworkPaths, ValuesOnTheWayCanBeFetchedAndShared) {
  const Tensor first = Whole({6, 40}), second = Whole({6, 40});
  const Op op = [&](In x) {
    const Value left = MatMul(x[0], first) + 1, right = MatMul(x[0], second);
    const Value both = Relu(left * 2 - right);
    return Out{left, both, both + Max(both, {.axes = {1}, .keepdims = true}), right * right};
  };
  EXPECT_TRUE(Agrees(op, {Whole({9, 6})}));
  EXPECT_TRUE(Agrees(OP(MatMul(x[0], x[1]) + 7), {Whole({3, 0}), Whole({0, 40})}));
}

TEST_P(NetworkPaths, SoftmaxAndLayerNormOnRowsOfAnyLength) {
  const Op op = [](In x) {
    const ReduceOptions row{.axes = {-1}, .keepdims = true};
    const Value centred = x[0] - Mean(x[0], row);
    return Out{Softmax(x[0] * 9), LayerNorm(x[0], x[1], x[1]),
               centred / Sqrt(Mean(centred * centred, row) + 0.1) * x[1]};
  };
  for (const int64_t length : {0, 1, 3, 8, 17, 31, 32, 64, 100, 3000, 270000}) {
    EXPECT_TRUE(
        Agrees(op, {Normal({length > 1000 ? 1 : 19, length}), Normal({length})}, 1e-6, 0b10));
    // Here the length is a symbol.
    EXPECT_TRUE(Agrees(OP(LayerNorm(Transpose(x[0]))), {Normal({length, 2})}, 1e-6));
  }
  const Tensor special = Lengthened(
      "f32 [[1, nan, 2], [inf, 0, 0], [-inf, -inf, -inf], [-inf, 1, 1], [1e6, 1000001, 1000002]]");
  EXPECT_TRUE(Agrees(op, {special, Normal({24})}, 1e-6, 0b10));
}

TEST_P(NetworkPaths, RmsNormOfRowsWhoseSquaresAreBeyondF32) {
  const Op op = [](In x) {
    const LayerNormOptions exact{.epsilon = 0};
    return Out{RmsNorm(x[0] * 0x1p70, std::nullopt, exact),
               RmsNorm(x[0] * 0x1p-90, std::nullopt, exact)};
  };
  EXPECT_TRUE(Agrees(op, {Normal({3, 100})}, 1e-6));
}

TEST_P(NetworkPaths, LogSoftmaxAndRmsNormOnRowsOfAnyLength) {
  const Op op = OP(Out{LogSoftmax(x[0] * 9), RmsNorm(x[0], x[1]), LogSoftmax(Flip(x[0])) + x[1]});
  for (const int64_t length : {0, 1, 3, 17, 32, 100, 1025, 3000, 270000}) {
    EXPECT_TRUE(
        Agrees(op, {Normal({length > 2000 ? 1 : 19, length}), Normal({length})}, 1e-6, 0b10))
        << length;
  }
  const Tensor special =
      Lengthened("f32 [[1, nan, 2], [inf, 0, 0], [-inf, -inf, -inf], [-inf, 1, 1], [0, 0, 0]]");
  EXPECT_TRUE(Agrees(op, {special, Normal({24})}, 1e-6, 0b10));
  // One long row, with every size fixed, is left to the decomposition.
  EXPECT_TRUE(Agrees(op, {Normal({1, 140000}), Normal({140000})}, 1e-6, 0b11));
  // The logarithm, ln 8, is far below the last bit of the largest element.
  EXPECT_TRUE(Agrees(OP(LogSoftmax(x[0])), {Lengthened("f32 [[1e30]]")}, 1e-6));
}

TEST_P(NetworkPaths, RowsAmongOtherWorkOfTheirShape) {
  const Op op = [](In x) {
    const Value sum = x[0] + x[1], norm = LayerNorm(sum, x[1], x[1]);
    return Out{sum, norm * sum, Softmax(norm), Max(norm, {.axes = {0}}), Max(sum), RmsNorm(x[0])};
  };
  // These take part of a warp, a warp, several warps, a block, and more than shared memory holds.
  for (const Sizes& sizes :
       std::vector<Sizes>{{70, 24}, {700, 768}, {9, 260}, {3, 6144}, {2, 6145}}) {
    for (const auto& [dtype, share] : {std::pair(kF32, 1e-6), {kF16, 0x1p-8}}) {
      EXPECT_TRUE(Agrees(op, {As(dtype, Normal(sizes)), As(dtype, Normal({sizes[1]}))}, share))
          << sizes[1];
    }
  }
}

TEST_P(NetworkPaths, SoftmaxAndLayerNormOfViews) {
  const Op op = OP(Out{Softmax(x[0]) * 2, LayerNorm(Transpose(x[0]))});
  EXPECT_TRUE(Agrees(op, {Scrambled(Normal({70, 9, 40}), random_)}, 1e-6));
}

TEST_P(NetworkPaths, WhatOnlyLooksLikeSoftmaxOrLayerNorm) {
  const Op op = [](In x) {
    const ReduceOptions row{.axes = {-1}, .keepdims = true};
    const Value weights = Exp(x[0] - Max(x[0], row)), centred = x[0] - Mean(x[0], row);
    const Value variance = Mean(centred * centred, row);
    return Out{weights / Transpose(Sum(weights, row)),
               weights / Flip(Sum(weights, row)),
               weights / Sum(weights, {.axes = {-1}}),
               weights / Sum(weights * 2, row),
               Softmax(x[0], {.axis = 0}),
               centred / Sqrt(Sum(centred * centred, row) / 5 + 1),
               centred / Sqrt(Mean(centred * x[0] * centred * x[0], row) + 1),
               centred / Sqrt(variance + T("f32 [[1], [2], [3], [4], [5], [6], [7], [8]]"))};
  };
  EXPECT_TRUE(Agrees(op, {Normal({8, 8})}, 1e-6, 0b1));
}

TEST_P(NetworkPaths, GeluThatIsDecomposed) {
  const Op op = [](In x) {
    const Value share = Erf(x[0] / std::sqrt(2.0)) + 1;
    return Out{x[0] * share * 0.5, 0.5 * x[0] * share, share, x[1] * share * 0.5};
  };
  EXPECT_TRUE(Agrees(op, {Normal({3, 333}), Normal({3, 333})}, 0x1p-21));
}

INSTANTIATE_TEST_SUITE_P(, NetworkPaths, testing::ValuesIn(FastDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
