// The CPU's promise in docs/numerics.md: an op's bits depend on nothing but its own operands.
#include <cmath>
#include <numbers>

#include "stillgraph/engine/backends/cpu/kernels/sum_order.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/conformance/random_graphs.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using enum DType;
using internal::FormatList;

class SameBits : public OnDevice {
 protected:
  // Their sizes differ so much that even an f64 sum of f32 terms rounds, and shows its order.
  template <class T>
  Tensor Uneven(const Sizes& sizes, int orders = 40) {
    std::vector<T> values(internal::CountOf(sizes));
    for (T& value : values) {
      const uint64_t bits = random_();
      value = std::ldexp(static_cast<T>(static_cast<int64_t>(bits)),
                         -62 - static_cast<int>(bits % orders));
    }
    return Must(Tensor::Of<T>(sizes, values));
  }

  std::vector<Tensor> Run(const Op& op, const Tensor& x, Inputs inputs = Inputs::kStatic,
                          int threads = 3) {
    return Must(RunCase(Must(BuildCase(op, {x}, inputs)), {x}, Device::Cpu({.threads = threads})));
  }

  Random random_{19};
};

// The order as the docs give it, one number at a time.
double SumInOrder(const std::vector<double>& terms, size_t chunk) {
  double total = 0;
  for (size_t begin = 0; begin < terms.size(); begin += chunk) {
    double lanes[16] = {};
    for (size_t i = 0; i < chunk && begin + i < terms.size(); ++i)
      lanes[i % 16] += terms[begin + i];
    for (const int half : {8, 4, 2, 1}) {
      for (int j = 0; j < half; ++j) lanes[j] += lanes[j + half];
    }
    total += lanes[0];
  }
  return total;
}

// For a contiguous f64 tensor of rank 3.
Tensor SumInOrder(const Tensor& x, const std::vector<int64_t>& axes) {
  Sizes kept, reduced;
  for (int axis = 0; axis < x.rank(); ++axis)
    (std::ranges::count(axes, axis) > 0 ? reduced : kept).push_back(x.sizes()[axis]);
  std::vector<std::vector<double>> terms(internal::CountOf(kept));
  for (int64_t i = 0; i < x.element_count(); ++i) {
    int64_t result = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t size = x.sizes()[axis];
      if (std::ranges::count(axes, axis) == 0)
        result = result * size + i / x.strides()[axis] % size;
    }
    terms[result].push_back(x.data<double>()[i]);
  }
  std::vector<double> sums(terms.size());
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = SumInOrder(terms[i], internal::ChunkLength(reduced));
  return Must(Tensor::Of<double>(kept, sums));
}

TEST_P(SameBits, SumsFollowTheStatedOrderInEveryLayout) {
  const std::pair<std::vector<int64_t>, std::vector<Sizes>> layouts[] = {
      {{2}, {{1, 1, 70001}, {2, 300, 3}, {1, 70, 11}, {3, 9, 17}, {1, 30, 1000}, {1, 3, 8200}}},
      {{1},
       {{1, 20001, 3},
        {200, 5, 3},
        {1, 3, 2100},
        {2, 130, 600},
        {1, 300, 200},
        {1, 9000, 20},
        {9, 16, 32},
        {5, 12, 225},
        {2, 9, 1300},
        {3, 49, 301},
        {2, 64, 70}}},
      {{0, 2}, {{300, 3, 49}, {2, 2, 9000}, {5, 40, 3}, {23, 118, 28}, {200, 40, 49}}},
      {{0, 1, 2}, {{31, 29, 23}, {2, 5000, 3}}},
  };
  for (const auto& [axes, all_sizes] : layouts) {
    const ReduceOptions options{.axes = axes};
    const Op alone = OP(Sum(x[0], options)), fused = OP(Sum(-(-x[0]), options));
    const Op beside = OP(Out{Sum(x[0], options), ArgMax(x[0]), Sum(x[0]), Max(x[0], options)});
    for (const Sizes& sizes : all_sizes) {
      SCOPED_TRACE(FormatList(sizes) + " over " + FormatList(axes));
      const Tensor x = Uneven<double>(sizes), expected = SumInOrder(x, axes);
      EXPECT_TRUE(Same(Run(alone, x)[0], expected));
      EXPECT_TRUE(Same(Run(alone, x, Inputs::kAllSymbolic, 1)[0], expected));
      EXPECT_TRUE(Same(Run(fused, x, Inputs::kStatic, 7)[0], expected));
      EXPECT_TRUE(Same(Run(alone, Scrambled(x, random_))[0], expected));
      const std::vector<Tensor> all = Run(beside, x);
      EXPECT_TRUE(Same(all[0], expected));
      EXPECT_TRUE(Same(all[2], SumInOrder(x, {0, 1, 2})));
    }
  }
}

// Fixed sizes choose between a composite's kernel and its decomposition, and open ones get the
// kernel. Along the first axis of the transpose there is only the decomposition.
TEST_P(SameBits, ARowIsTheSameAloneInABatchAndInAnyLayout) {
  const auto along = [](const Value& x, int64_t axis) {
    const ReduceOptions each{.axes = {axis}, .keepdims = true};
    return Out{Sum(x, each), Std(x + 1000, {.axes = {axis}, .keepdims = true}),
               Prod(Cast(x, kF64) / 64 + 1, each), Softmax(x * 8, {.axis = axis}),
               LogSoftmax(x * 8, {.axis = axis})};
  };
  const Op by_rows = [&](In x) {
    Out out = along(x[0], 1);
    const Value centred = x[0] - Mean(x[0], {.axes = {1}, .keepdims = true});
    const Value variance = Mean(centred * centred, {.axes = {1}, .keepdims = true});
    out.insert(out.end(), {LayerNorm(x[0] + 1000), RmsNorm(x[0]), centred / Sqrt(variance + 1e-5)});
    return out;
  };
  const Op by_columns = [&](In x) {
    Out out = along(Transpose(x[0]), 0);
    for (Value& result : out) result = Transpose(result);
    return out;
  };
  for (const auto [rows, length] :
       {std::pair(70, 2), {70, 5}, {40, 13}, {40, 37}, {9, 384}, {3, 9001}, {2, 140000}}) {
    SCOPED_TRACE(length);
    const Tensor x = Uneven<float>({rows, length});
    const std::vector<Tensor> expected = Run(by_rows, x);
    EXPECT_TRUE(AllSame(Run(by_rows, x, Inputs::kAllSymbolic, 1), expected));
    EXPECT_TRUE(AllSame(Run(by_rows, Scrambled(x, random_)), expected));
    const std::vector<Tensor> columns = Run(by_columns, x),
                              alone = Run(by_rows, Must(x.Slice(0, 1, 2)));
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(Same(alone[i], Must(expected[i].Slice(0, 1, 2)))) << "result " << i;
      if (i < columns.size()) EXPECT_TRUE(Same(columns[i], expected[i])) << "result " << i;
    }
  }
}

TEST_P(SameBits, AntialiasingIsTheSameWithFixedAndSymbolicSizes) {
  const Op op = OP(Resize(x[0], {8, 8}, {.antialias = true}));
  const Tensor x = Uneven<float>({16, 5}, 4);
  EXPECT_TRUE(AllSame(Run(op, x, Inputs::kAllSymbolic), Run(op, x)));
}

TEST_P(SameBits, ADecomposedGeluIsTheSameAtRankZero) {
  const Op op = OP(x[0] * 0.5 * (1 + Erf(x[0] / std::numbers::sqrt2)));
  EXPECT_EQ(Run(op, T("f32 -5"))[0].data<float>()[0], Run(op, T("f32 [-5]"))[0].data<float>()[0]);
}

TEST_P(SameBits, AThinProductIsPartOfAWideOne) {
  for (const auto [rows, depth] : {std::pair(1, 70001), {5, 3}, {9, 3100}, {50, 100}, {401, 33}}) {
    for (const bool wide_dtype : {false, true}) {
      const auto make = [&](const Sizes& sizes) {
        return wide_dtype ? Uneven<double>(sizes, 4) : Uneven<float>(sizes, 4);
      };
      const Tensor x = make({rows, depth}), weights = make({depth, 70});
      const Tensor all = Run(OP(MatMul(x[0], weights)), x)[0];
      for (const int columns : {1, 2, 3, 7, 9, 20}) {
        const Tensor few = Must(weights.Slice(1, 0, columns));
        EXPECT_TRUE(Same(Run(OP(MatMul(x[0], few)), x)[0], Must(all.Slice(1, 0, columns))))
            << rows << "x" << depth << "x" << columns;
      }
    }
  }
}

// Constant weights are packed, and fed ones may be read where they lie.
TEST_P(SameBits, FedWeightsGiveWhatConstantOnesDo) {
  for (const auto [rows, depth, columns] : {std::array{20, 7000, 21},
                                            {2, 900, 5},
                                            {37, 3100, 9},
                                            {7, 6, 1000},
                                            {50, 400, 128},
                                            {13, 800, 100}}) {
    const Tensor x = Uneven<float>({rows, depth}, 4),
                 wider = Uneven<float>({depth, columns + 3}, 4);
    const Tensor with_gaps = Must(wider.Slice(1, 3, columns + 3)), weights = Must(with_gaps.Copy());
    const Tensor expected = Run(OP(MatMul(x[0], weights)), x)[0];
    const Graph fed = Must(BuildCase(OP(MatMul(x[0], x[1])), {x, weights}, Inputs::kSymbolic));
    for (const Tensor& y : {weights, with_gaps})
      EXPECT_TRUE(Same(Must(RunCase(fed, {x, y}, device_))[0], expected)) << rows << "x" << depth;
  }
}

TEST_P(SameBits, AFewRowsOfAProductAreThoseOfMany) {
  for (const auto [depth, columns] : {std::pair(1, 5000), {14, 35}, {777, 300}, {40, 17000}}) {
    const Tensor x = Uneven<float>({11, depth}, 4), by_rows = Uneven<float>({depth, columns}, 4);
    const Tensor transposed = Run(OP(Transpose(x[0])), by_rows)[0];
    const Tensor by_columns =
        Must(Tensor::Wrap(kF32, transposed.data(), {depth, columns}, {1, depth}));
    const auto product = [&](const Tensor& rows, const Tensor& y) {
      return Must(RunCase(Must(BuildCase(OP(MatMul(x[0], x[1])), {rows, y}, Inputs::kSymbolic)),
                          {rows, y}, device_))[0];
    };
    const Tensor all = product(x, by_rows);
    for (const int rows : {1, 3, 4, 7}) {
      for (const Tensor& y : {by_rows, by_columns})
        EXPECT_TRUE(Same(product(Must(x.Slice(0, 0, rows)), y), Must(all.Slice(0, 0, rows))))
            << depth;
    }
  }
}

// FNV-1a. Any NaN counts as any other.
uint64_t Extend(uint64_t hash, const Tensor& result) {
  Builder b;
  const Value x = b.Constant(result);
  const Tensor plain =
      IsFloat(result.dtype()) ? Must(Eval(Where(x != x, 12345, x), Device::Cpu())) : result;
  for (int64_t i = 0; i < plain.element_count() * ByteSize(plain.dtype()); ++i)
    hash = (hash ^ static_cast<const uint8_t*>(plain.data())[i]) * 0x100000001B3;
  return hash;
}

// The other suites show that these results are right. The hashes pin their last bits, so that they
// are the same on every processor. A change that moves them belongs in CHANGELOG.md.
class StoredHashes : public SameBits {
 protected:
  void SetUp() override {
    SameBits::SetUp();
    if (GetParam().name == "Portable") GTEST_SKIP() << "it has no fused multiply-add";
  }
};

TEST_P(StoredHashes, OfRandomGraphs) {
  uint64_t hash = 0;
  for (int seed = 0; seed < 100; ++seed) {
    RandomGraph random(seed, {.inexact = true, .most_elements = 50000});
    const Graph graph = random.graph();
    for (const Tensor& result : Must(RunCase(graph, random.Feeds(random.sizes()), device_)))
      hash = Extend(hash, result);
  }
  EXPECT_EQ(hash, 6410734159074575718U);
}

TEST_P(StoredHashes, OfTheFunctions) {
  const Op op = [](In x) {
    const Value wide = x[0] * 4, positive = Abs(x[0]) + 1, other = Flip(x[0]);
    Out out = {Atan2(x[0], other), Hypot(x[0], other), Pow(positive, other)};
    for (const auto function : {Exp, Expm1, Sin, Cos, Atan, Sinh, Cosh, Tanh, Asinh, Sigmoid})
      out.push_back(function(wide));
    for (const auto function : {Log, Log1p, Log2, Log10, Acosh}) out.push_back(function(positive));
    for (const auto function : {Asin, Acos, Atanh}) out.push_back(function(x[0] / 2));
    out.insert(out.end(), {Gelu(wide), Gelu(wide, {.tanh = true}), Tan(wide), Erf(wide)});
    return out;
  };
  uint64_t hash = 0;
  for (const Tensor& x : {Uneven<float>({20000}, 6), Uneven<double>({20000}, 6)}) {
    const std::vector<Tensor> results = Run(op, x);
    for (const Tensor& result : results) hash = Extend(hash, result);
  }
  EXPECT_EQ(hash, 1752015779552413952U);
}

std::vector<DeviceUnderTest> Processors() {
  std::vector<DeviceUnderTest> devices = FastDevices();
  std::erase_if(devices,
                [](const DeviceUnderTest& device) { return device.kind != DeviceUnderTest::kCpu; });
  return devices;
}

INSTANTIATE_TEST_SUITE_P(, SameBits, ::testing::ValuesIn(Processors()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, StoredHashes, ::testing::ValuesIn(Processors()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
