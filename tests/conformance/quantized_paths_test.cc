// The kernels for quantized weights, against the reference, which has them decomposed.
#include <cmath>
#include <cstring>

#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"
#include "stillgraph/tests/conformance/network_paths.h"

namespace stillgraph::test {
namespace {

using enum DType;
using std::nullopt;

class QuantizedPaths : public NetworkPaths {
 protected:
  void TearDown() override {
    internal::AllowDotProducts(true);
    NetworkPaths::TearDown();
  }

  // With and without the processor's dot products, which must give the same bits.
  AssertionResult AgreesBothWays(const Op& op, const std::vector<Tensor>& inputs, double share = 0,
                                 int fixed_inputs = 0) {
    const Graph graph = Must(BuildCase(op, inputs, Inputs::kSymbolic, fixed_inputs));
    internal::AllowDotProducts(false);
    const auto plain = RunCase(graph, inputs, device_);
    internal::AllowDotProducts(true);
    if (AssertionResult same = AllSame(
            plain, Must(RunCase(graph, inputs, share == 0 ? Device::Reference() : device_)));
        !same)
      return same << " without dot products";
    return share == 0 ? AllSame(RunCase(graph, inputs, device_), *plain)
                      : Agrees(op, inputs, share, fixed_inputs);
  }

  // Half of them are at the ends of the range, where narrow sums would saturate.
  Tensor Bytes(DType dtype, const Sizes& sizes) {
    Tensor tensor = Must(Tensor::Empty(dtype, sizes));
    std::generate_n(static_cast<uint8_t*>(tensor.mutable_data()), tensor.element_count(), [&] {
      return random_() % 2 == 0 ? OneOf({0, 127, 128, 255}) : Between(0, 255);
    });
    return tensor;
  }
  DType EitherSign() { return random_() % 2 == 0 ? kU8 : kI8; }
};

TEST_P(QuantizedPaths, IntegerProducts) {
  for (int round = 0; round < 60; ++round) {
    const int64_t rows = OneOf({1, 2, 5, 9, 13, 100}), depth = OneOf({1, 3, 4, 64, 131}),
                  columns = OneOf({1, 7, 16, 40, 65, 120, 300});
    const DType left = EitherSign(), right = EitherSign();
    const Tensor x0 = Bytes(left, {rows, depth}), y = Bytes(right, {depth, columns});
    const Tensor x_zero = Bytes(left, round % 2 == 0 ? Sizes{} : Sizes{rows, 1}),
                 y_zero = Bytes(right, round % 3 == 0 ? Sizes{} : Sizes{columns});
    EXPECT_TRUE(AgreesBothWays(
        OP(Out{IntegerMatMul(x[0], y), IntegerMatMul(x[0], y, x_zero),
               IntegerMatMul(x[0], y, x_zero, y_zero), IntegerMatMul(x[0], x[1], x_zero, y_zero)}),
        {x0, y}, 0, 0b11))
        << round;
  }
}

// Without dot products, elements near the mean are not split. These are on either side of the
// limit.
TEST_P(QuantizedPaths, RowsThatHardlyFitSixteenBits) {
  const Tensor weights = Bytes(kI8, {203, 48});
  for (const int usual : {0, 32, 96, 128, 160, 224, 255}) {
    Tensor rows = Must(Tensor::Empty(kU8, {99, 203}));
    std::generate_n(static_cast<uint8_t*>(rows.mutable_data()), rows.element_count(), [&] {
      const int64_t away = random_() % 12 == 0 ? OneOf({1, 32, 64, 65, 127, 128, 129}) : 0;
      return std::clamp<int64_t>(usual + away * OneOf({-1, 1}), 0, 255);
    });
    EXPECT_TRUE(AgreesBothWays(OP(IntegerMatMul(x[0], weights, 5)), {rows})) << usual;
  }
}

TEST_P(QuantizedPaths, BatchesAndViewsOfIntegerProducts) {
  const Tensor weights = Bytes(kI8, {3, 18, 21}), zeros = Bytes(kI8, {3, 1, 21});
  EXPECT_TRUE(
      AgreesBothWays(OP(IntegerMatMul(x[0], weights, 3, zeros)), {Bytes(kU8, {2, 3, 14, 18})}));
  EXPECT_TRUE(AgreesBothWays(OP(Out{IntegerMatMul(x[0], Transpose(x[0], {0, 2, 1}), 7, 9),
                                    IntegerMatMul(Transpose(x[0], {0, 2, 1}), Flip(x[0], {1, 2}))}),
                             {Bytes(kU8, {4, 30, 19})}));
  // These weights overflow L2, and these rows make several strips.
  const Tensor wide = Bytes(kI8, {3100, 130});
  EXPECT_TRUE(AgreesBothWays(OP(IntegerMatMul(x[0], wide, 100)), {Bytes(kU8, {90, 3100})}));
}

TEST_P(QuantizedPaths, IntegerConvolutions) {
  // Groups, and the channels and filters of each.
  const std::vector<Sizes> groupings = {{1, 1, 1},  {1, 3, 20}, {1, 8, 70}, {2, 2, 3},
                                        {3, 9, 17}, {5, 1, 1},  {70, 1, 1}, {4, 1, 2}};
  for (int round = 0; round < 80; ++round) {
    const Sizes& g = groupings[round % groupings.size()];
    ConvOptions options{.groups = g[0]};
    Sizes image = {2, g[0] * g[1]}, filters = {g[0] * g[2], g[1]};
    for (int64_t axes = OneOf({1, 2, 2, 3}), axis = 0; axis < axes; ++axis) {
      const bool is_plain = round % 5 == 0;
      filters.push_back(is_plain ? 1 : Between(1, 3));
      options.stride.push_back(is_plain ? 1 : OneOf({1, 1, 2, 3}));
      options.dilation.push_back(OneOf({1, 1, 2}));
      options.before.emplace_back(is_plain ? 0 : Between(0, 3));
      options.after.emplace_back(is_plain ? 0 : Between(0, 3));
      image.push_back((filters.back() - 1) * options.dilation.back() +
                      Between(1, 18 / axes / axes));
    }
    const DType left = EitherSign(), right = EitherSign();
    const Tensor weights = Bytes(right, filters),
                 x_zero = Bytes(left, round % 3 == 0 ? Sizes{2} : Sizes{}),
                 zeros = Bytes(right, {filters[0]});
    EXPECT_TRUE(AgreesBothWays(OP(Out{IntegerConv(x[0], weights, x_zero, nullopt, options),
                                      IntegerConv(x[0], weights, x_zero, zeros, options),
                                      IntegerConv(x[0], x[1], nullopt, zeros, options)}),
                               {Bytes(left, image), weights}, 0, 0b11))
        << round;
  }
}

TEST_P(QuantizedPaths, EpiloguesThatEndInAnyDType) {
  for (const int64_t filters : {3, 24, 64, 100, 330}) {
    const Tensor weights = Bytes(kI8, {filters, 5, 1, 3}), next = Bytes(kI8, {2, filters, 1, 1}),
                 scales = Normal({filters, 1, 1});
    const Tensor bias = As(kI32, Whole({filters, 1, 1})), zero = T("u8 100"),
                 signed_zero = T("i8 -3");
    const Op op = [=](In x) {
      const auto layer = [&](int x_zero) {
        return DequantizeLinear(
            IntegerConv(x[0], weights, x_zero, nullopt, {.before = {0, 2}}) + bias, scales);
      };
      const Value shortcut = QuantizeLinear(layer(1), 300, signed_zero);
      const Value sum = DequantizeLinear(QuantizeLinear(Relu(layer(2)), 200, zero), 0.5, zero) +
                        DequantizeLinear(shortcut, 0.3, signed_zero);
      return Out{IntegerConv(QuantizeLinear(sum, 0.7, zero), next), Cast(layer(3) / 99, kF16),
                 layer(4) > 0, Cast(layer(5), kI32)};
    };
    EXPECT_TRUE(AgreesBothWays(op, {Bytes(kU8, {2, 5, 6, 11})})) << filters;
  }
}

TEST_P(QuantizedPaths, EpiloguesThatRoundToBytes) {
  for (int round = 0; round < 48; ++round) {
    const int64_t columns = OneOf({1, 5, 32, 64, 150, 400});
    const DType dtype = EitherSign();
    const Tensor weights = Bytes(kI8, {6, columns}), whole = As(kI32, Whole({columns})),
                 bias = Normal({columns}), zero = Bytes(dtype, {}), last = Bytes(dtype, {});
    // Those of the first kind put many steps on a tie.
    const Tensor scales =
        round % 3 == 0 ? Filled({}, [] { return 0x1p-8F; }) : Filled({columns}, [&] {
          return round == 1 && Between(0, 3) == 0 ? NAN
                                                  : static_cast<float>(Between(-99, 99)) / 9999;
        });
    const Op op = [=](In x) {
      Value sums = IntegerMatMul(x[0], weights, 128);
      Value steps = DequantizeLinear(round % 2 == 0 ? sums : sums + whole, scales);
      if (round % 4 < 2) steps = steps + bias;
      Value bytes = Cast(Round(round % 5 < 2 ? Relu(steps) : steps) + As(kF32, zero), dtype);
      if (round < 16) return bytes;
      const Value own = DequantizeLinear(bytes, 0.25, zero),
                  other = DequantizeLinear(Maximum(x[1], 1), 0.3, last);
      const Value sum = round % 2 == 0 ? own + other : other + own;
      return QuantizeLinear(round % 7 < 3 ? Relu(sum) : sum, 0.5, last);
    };
    EXPECT_TRUE(AgreesBothWays(op, {Bytes(kU8, {29, 6}), Bytes(dtype, {29, columns})}, 0, 0b11))
        << round;
  }
}

TEST_P(QuantizedPaths, ProductsByBlocks) {
  for (int round = 0; round < 120; ++round) {
    const QuantizedMatMulOptions options{OneOf({4, 8}), OneOf({1, 5, 16, 32, 128, 250}),
                                         round % 2 == 0};
    const int64_t rows = OneOf({1, 3, 9, 30}), depth = OneOf({1, 30, 64, 300}),
                  columns = OneOf({1, 15, 33, 100, 150});
    const int64_t blocks = (depth + options.block_size - 1) / options.block_size;
    const auto bytes = [&](int64_t count) { return (count * options.bits + 7) / 8; };
    const bool by_columns = round % 3 != 0;
    const DType dtype = EitherSign();
    const Tensor weights =
        Bytes(dtype, by_columns ? Sizes{columns, blocks, bytes(options.block_size)}
                                : Sizes{depth, bytes(columns)});
    const Sizes each = by_columns ? Sizes{columns, blocks} : Sizes{blocks, columns};
    const Tensor scales = As(round % 7 == 0 ? kF16 : kF32, Normal(each));
    const Tensor zeros = round % 5 == 0 ? Normal(each) : Bytes(dtype, {each[0], bytes(each[1])});
    EXPECT_TRUE(
        AgreesBothWays(OP(Out{QuantizedMatMul(x[0], weights, scales, nullopt, options),
                              Relu(QuantizedMatMul(x[0], weights, scales, zeros, options)) + 1,
                              QuantizedMatMul(x[0], x[1], scales, zeros, options)}),
                       {Normal({2, rows, depth}), weights}, 2e-5, 0b10))
        << round;
  }
}

TEST_P(QuantizedPaths, BlocksOfXThatAreNotFiniteOrAreTiny) {
  const Tensor weights = Bytes(kU8, {20, 2, 1}), scales = Normal({20, 2});
  EXPECT_TRUE(AgreesBothWays(
      OP(QuantizedMatMul(x[0], weights, scales, nullopt, {4, 2, true})),
      {T("f32 [[1, nan, 2, 3], [1, 2, -inf, 0], [0, 0, 1, 2], [1e-45, 0, 1, 2]]")}, 1e-6));
}

INSTANTIATE_TEST_SUITE_P(, QuantizedPaths, testing::ValuesIn(FastDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
