// The ways through attention, batched products and products of 16-bit floats.
#include <cfloat>

#include "stillgraph/tests/conformance/network_paths.h"

namespace stillgraph::test {
namespace {

using enum DType;

// Each dtype, and one unit in the last place of its largest result, or a few for f32.
constexpr std::pair<DType, double> kShares[] = {{kF32, 2e-6}, {kF16, 0x1p-10}, {kBF16, 0x1p-7}};

TEST_P(NetworkPaths, AttentionBetweenItsTransposes) {
  const Op op = [](In x) {
    const Dim batch = x[0].shape()[0], length = x[0].shape()[1];
    const Value heads = Transpose(Reshape(x[0], {batch, length, 3, 20}), {0, 2, 1, 3});
    const Value mixed = Attention(heads, heads * 2, heads + 1, x[1], {.causal = true});
    return Reshape(Transpose(mixed, {0, 2, 1, 3}), {batch, length, 60}) + x[0];
  };
  for (const int64_t length : {1, 7, 70}) {
    EXPECT_TRUE(Agrees(op, {Normal({2, length, 60}), Normal({length})}, 2e-6));
  }
}

TEST_P(NetworkPaths, AttentionOfAnyLengths) {
  for (const auto& [dtype, share] : kShares) {
    for (const bool causal : {false, true}) {
      const Op op = OP(Attention(x[0], x[1], x[2], std::nullopt, {.causal = causal}));
      for (const auto& [queries, keys] : {std::pair<int64_t, int64_t>(1, 1),
                                          {1, 700},
                                          {17, 64},
                                          {130, 131},
                                          {40, 9},
                                          {3, 0},
                                          {0, 3}}) {
        EXPECT_TRUE(Agrees(op,
                           {As(dtype, Normal({2, queries, 32})), As(dtype, Normal({2, keys, 32})),
                            As(dtype, Normal({2, keys, 32}))},
                           share))
            << DTypeName(dtype) << ", " << queries << " by " << keys;
      }
    }
  }
}

TEST_P(NetworkPaths, AttentionOfAnyDepthsAndStrides) {
  for (const auto& [dtype, share] : kShares) {
    for (const auto& [depth, columns] : {std::pair<int64_t, int64_t>(1, 3),
                                         {64, 64},
                                         {80, 33},
                                         {128, 128},
                                         {130, 8},
                                         {8, 261},
                                         {256, 256},
                                         {513, 8}}) {
      const auto input = [&](int64_t rows, int64_t width) {
        const Tensor dense = As(dtype, Normal({2, rows, width}));
        return depth % 64 == 0 ? dense : Scrambled(dense, random_);
      };
      for (const bool causal : {false, true}) {
        EXPECT_TRUE(Agrees(OP(Attention(x[0], x[1], x[2], std::nullopt, {.causal = causal})),
                           {input(39, depth), input(70, depth), input(70, columns)}, share))
            << DTypeName(dtype) << ", " << depth;
      }
    }
  }
}

TEST_P(NetworkPaths, AttentionWithMasksAndSharedHeads) {
  for (const auto& [dtype, share] : kShares) {
    for (const Sizes& of_mask : std::vector<Sizes>{{2, 1, 1, 150}, {6, 5, 150}, {5, 1}, {}}) {
      const Op op = [](In x) {
        const Value added = Where(x[3] > 0, x[3], -INFINITY);
        return Out{Attention(x[0], x[1], x[2], x[3] > 0, {.scale = -0.3}),
                   Attention(x[0], x[1], x[2], added, {.causal = true})};
      };
      EXPECT_TRUE(Agrees(op,
                         {As(dtype, Normal({2, 6, 5, 8})), As(dtype, Normal({1, 2, 150, 8})),
                          As(dtype, Normal({3, 150, 8})), As(dtype, Normal(of_mask))},
                         share, 0b1100));
    }
  }
}

TEST_P(NetworkPaths, AttentionKeepsInfinitiesAndNanWhereTheyBelong) {
  const Op op = OP(Attention(x[0], x[1], x[2], std::nullopt, {.causal = true}));
  for (const auto& [dtype, share] : kShares) {
    for (int spoilt = 0; spoilt < 3; ++spoilt) {
      for (const float odd : {INFINITY, -INFINITY, NAN}) {
        std::vector<Tensor> inputs = {Normal({1, 140, 4}), Normal({1, 140, 4}),
                                      Normal({1, 140, 4})};
        inputs[spoilt].mutable_data<float>()[135 * 4] = odd;
        inputs[spoilt].mutable_data<float>()[1] = spoilt == 2 ? odd : 1;
        for (Tensor& input : inputs) input = As(dtype, input);
        EXPECT_TRUE(Agrees(op, inputs, share))
            << DTypeName(dtype) << ", " << odd << " in " << spoilt;
      }
    }
  }
}

TEST_P(NetworkPaths, AttentionNeitherRoundsItsWeightsNorOverflows) {
  const Op op = OP(Attention(x[0], x[1], x[2]));
  for (const DType dtype : {kF16, kBF16}) {
    // The weights differ by 2^-12 of themselves, which is all that is left of the values.
    EXPECT_TRUE(Agrees(op,
                       {As(dtype, T("f32 [[1]]")), As(dtype, T("f32 [[0], [0.000244140625]]")),
                        As(dtype, T("f32 [[1024], [-1024]]"))},
                       0x1p-7));
  }
  const Tensor huge = Filled({64, 1}, [] { return 3e38F; });
  EXPECT_TRUE(Agrees(op, {T("f32 [[0]]"), huge, huge}, 2e-6));
}

TEST_P(NetworkPaths, AttentionOverManyKeysKeepsTheBottomOfTheRange) {
  // One key has nearly all the weight, and one has next to none.
  for (const auto& [score, usual, rare] :
       {std::tuple(-200.0F, 1.5e-38F, 1.5e-38F), {-87.0F, 0, 1e38F}, {-96.0F, 1, INFINITY}}) {
    const Tensor keys = Filled({4096, 1}, [] { return -200.0F; });
    const Tensor values = Filled({4096, 1}, [&] { return usual; });
    keys.mutable_data<float>()[0] = 0;
    for (const int at : {1, 3000}) {
      keys.mutable_data<float>()[at] = score;
      values.mutable_data<float>()[at] = rare;
    }
    EXPECT_TRUE(Agrees(OP(Attention(x[0], x[1], x[2])), {T("f32 [[1]]"), keys, values}, 1e-5));
  }
}

TEST_P(NetworkPaths, AttentionKeepsTinyWeightsTinyBesideHugeValues) {
  for (const auto& [dtype, huge] : {std::pair(kF16, 60000.0F), {kBF16, 1e38F}}) {
    const Tensor keys = Filled({512, 1}, [] { return -100.0F; });
    const Tensor values = Filled({512, 1}, [&] { return huge; });
    keys.mutable_data<float>()[0] = 0;
    values.mutable_data<float>()[0] = 1e-3F;
    EXPECT_TRUE(Agrees(OP(Attention(x[0], x[1], x[2])),
                       {As(dtype, T("f32 [[1]]")), As(dtype, keys), As(dtype, values)}, 0x1p-7));
  }
}

// With a symbol of its own for each operand's batch, the steps would not be recognised as
// attention.
constexpr int kAllFixed = 0b1111;

// The operands are a query, a key, a value and a mask.
Value WrittenOut(In x, bool zeroes_nans) {
  const Value weights = Softmax(MatMul(x[0], Transpose(x[1], {0, 2, 1})) / 4 + x[3]);
  return MatMul(zeroes_nans ? Where(IsNan(weights), 0, weights) : weights, x[2]);
}

// With whole numbers the scores are exact until they are rounded, which in 16 bits changes the
// weights by far more than the share. The weights themselves need not be rounded, so that has two
// units.
TEST_P(NetworkPaths, WrittenAttentionRoundsItsScoresAsItsStepsDo) {
  const Op op = [](In x) {
    const Value scores = MatMul(x[0] * 9, Transpose(x[1], {0, 2, 1}) * 7 + 1);
    return MatMul(Softmax(x[3] + 0.0078125 * scores), x[2]);
  };
  const Op divided = [](In x) {
    return MatMul(Softmax(MatMul(x[0], Transpose(x[1], {0, 2, 1})) / 0.5 + x[3] * 50), x[2]);
  };
  for (const auto& [dtype, share] : kShares) {
    for (const auto& [queries, keys] : {std::pair<int64_t, int64_t>(1, 300), {19, 70}, {3, 0}}) {
      const std::vector inputs = {As(dtype, Whole({2, queries, 24})),
                                  As(dtype, Whole({2, keys, 24})), As(dtype, Normal({2, keys, 5})),
                                  As(dtype, Normal({keys}))};
      EXPECT_TRUE(Agrees(op, inputs, 2 * share, kAllFixed)) << DTypeName(dtype) << ", " << keys;
      EXPECT_TRUE(Agrees(divided, inputs, 2 * share, kAllFixed))
          << DTypeName(dtype) << ", " << keys;
    }
  }
}

TEST_P(NetworkPaths, WrittenAttentionHasTheNansOfItsSteps) {
  for (const auto& [dtype, share] : {kShares[0], kShares[1]}) {
    for (const int64_t keys : {5, 300}) {
      for (int variant = 0; variant < 4; ++variant) {
        const Tensor value = Normal({1, keys, 3}), mask = Normal({5, keys});
        // The first query sees no key, the next two have a score that is not finite, and the fourth
        // has all its keys hidden as older exporters do it.
        float* const terms = mask.mutable_data<float>();
        std::fill_n(terms, keys, -INFINITY);
        terms[keys + 1] = NAN;
        terms[3 * keys - 1] = INFINITY;
        std::fill_n(terms + 3 * keys, keys, dtype == kF16 ? -65504 : -FLT_MAX);
        if (variant / 2 == 1) value.mutable_data<float>()[4] = INFINITY;
        EXPECT_TRUE(Agrees([&](In x) { return WrittenOut(x, variant % 2 == 1); },
                           {As(dtype, Whole({1, 5, 2})), As(dtype, Whole({1, keys, 2})),
                            As(dtype, value), As(dtype, mask)},
                           2 * share, kAllFixed))
            << DTypeName(dtype) << ", " << keys << " keys, variant " << variant;
      }
    }
  }
}

// The first query has all its keys replaced, and the others some.
TEST_P(NetworkPaths, WrittenAttentionThatReplacesScores) {
  const auto scores = [](In x) { return MatMul(x[0], Transpose(x[1], {0, 2, 1})) / 4; };
  const auto mixed = [](In x, const Value& masked) {
    return MatMul(Cast(Softmax(masked), x[2].dtype()), x[2]);
  };
  const Op forms[] = {
      [&](In x) { return mixed(x, Where(x[3] > 0, scores(x), -3) + x[3]); },
      [&](In x) { return mixed(x, Where(x[3] <= 0, -3, scores(x) + x[3])); },
      [&](In x) { return mixed(x, Where(x[3] > 0, scores(x), -INFINITY)); },
      // In 16 bits this number would be an infinity, and the first query's weights NaN.
      [&](In x) { return mixed(x, Where(x[3] > 0, Cast(scores(x), kF32), -FLT_MAX)); },
      [&](In x) {
        return mixed(x, Cast(Where(x[3] > 0, Cast(scores(x), kF32), -FLT_MAX), x[0].dtype()));
      }};
  for (const auto& [dtype, share] : {kShares[0], kShares[1]}) {
    for (const auto& [keys, depth] : {std::pair<int64_t, int64_t>(7, 8), {300, 136}}) {
      const Tensor mask = Whole({3, keys});
      std::fill_n(mask.mutable_data<float>(), keys, -1);
      mask.mutable_data<float>()[1] = -2;
      const std::vector inputs = {As(dtype, Whole({2, 3, depth})),
                                  As(dtype, Whole({2, keys, depth})),
                                  As(dtype, Normal({2, keys, depth})), As(dtype, mask)};
      for (const Op& form : forms) {
        EXPECT_TRUE(Agrees(form, inputs, 2 * share, kAllFixed))
            << DTypeName(dtype) << ", " << keys << " keys, form " << &form - forms;
      }
    }
  }
}

TEST_P(NetworkPaths, WrittenAttentionWhoseWeightsAreFetchedOrThatFeedsAnother) {
  const Op op = [](In x) {
    const Value weights = Softmax(MatMul(x[0], Transpose(x[0], {0, 2, 1})));
    const Value once = MatMul(Softmax(MatMul(x[0] * 0.5, Transpose(x[1], {0, 2, 1}))), x[1]);
    return Out{weights, MatMul(weights, x[1]), MatMul(Softmax(once), x[1])};
  };
  EXPECT_TRUE(Agrees(op, {Normal({2, 6, 6}), Normal({2, 6, 6})}, 4e-6, kAllFixed));
}

TEST_P(NetworkPaths, WrittenAttentionOfOtherDTypesAroundASoftmaxInF32) {
  for (const DType dtype : {kF64, kI32}) {
    const Op op = OP(MatMul(Cast(Softmax(Cast(MatMul(x[0], x[0]), kF32)), dtype), x[0]));
    // The weights are a half, which as an integer is 0.
    EXPECT_TRUE(Agrees(op, {As(dtype, T("f32 [[2, 2], [4, 4]]"))}, 0, kAllFixed));
  }
}

TEST_P(NetworkPaths, BatchesOfProductsThatDoNotMergeIntoOneAxis) {
  const Op op = [](In x) {
    const Value left = Transpose(x[0], {0, 2, 1, 3}), right = Transpose(x[1], {0, 2, 3, 1});
    const Value scores = MatMul(left, right);
    const Value mixed = MatMul(Transpose(Sign(scores), {0, 1, 3, 2}), left);
    return Out{scores, Reshape(Transpose(mixed, {0, 2, 1, 3}), {-1})};
  };
  for (const DType dtype : {kF32, kF16, kI32}) {
    // Rows and depth: aligned to 16 bytes, not aligned, and too thin for a tile.
    for (const auto& [rows, depth] : {std::pair<int64_t, int64_t>(16, 8), {67, 19}, {3, 5}}) {
      EXPECT_TRUE(
          Agrees(op, {As(dtype, Whole({2, rows, 3, depth})), As(dtype, Whole({2, rows, 3, depth}))},
                 0, 0b11))
          << DTypeName(dtype) << ", " << rows;
    }
  }
}

TEST_P(NetworkPaths, ProductsOfSixteenBitsSumInF32) {
  // The first half of each sum is far beyond 16 bits, and the second takes nearly all of it away.
  constexpr int64_t kDepth = 16384;
  const Tensor first = Whole({8, kDepth / 2}), second = Whole({kDepth / 2, 8});
  const Op op = [](In x) {
    const Value left = Concat({Abs(x[0]) * 4, Abs(x[0]) * -4}, {.axis = 1});
    return MatMul(left, Concat({Abs(x[1]), Abs(x[1])}));
  };
  for (const DType dtype : {kF16, kBF16})
    EXPECT_TRUE(Agrees(op, {As(dtype, first), As(dtype, second)}, 0, 0b11));
}

}  // namespace
}  // namespace stillgraph::test
