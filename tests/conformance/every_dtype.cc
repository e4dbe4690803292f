// The exact ops in each dtype, and with operands that are known numbers, against the reference.
// Ascend has a formula of its own for most of these. A 310P is spared only float arithmetic.
#include <array>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using enum DType;
using internal::kAllDTypes;

class EveryDType : public OnDevice {
 protected:
  AssertionResult Agrees(const Graph& graph, const std::vector<Tensor>& inputs) {
    return AllSame(RunCase(graph, inputs, device_),
                   Must(RunCase(graph, inputs, Device::Reference())));
  }
  AssertionResult Agrees(const Op& op, const std::vector<Tensor>& inputs) {
    return Agrees(Must(BuildCase(op, inputs, Inputs::kStatic)), inputs);
  }

  void ForEach(bool (*is_wanted)(DType), const std::function<void(DType)>& test) const {
    for (const DType dtype : kAllDTypes) {
      SCOPED_TRACE(DTypeName(dtype));
      if (is_wanted(dtype) && !(saturates() && IsFloat(dtype))) test(dtype);
    }
  }

  // With each operand as a tensor, and as a number that the lowering knows.
  void ExpectBinary(const Op& op, const Tensor& a, const Tensor& b, int numbers = 24) {
    EXPECT_TRUE(Agrees(op, {a, b}));
    for (int i = 0; i < numbers; ++i) {
      for (const int side : {0, 1}) {
        const Tensor number = Must(internal::ViewOf(side == 0 ? a : b, i, {}, {}));
        const Tensor& fed = side == 0 ? b : a;
        Builder builder;
        std::vector<Value> values(2, builder.Placeholder("x", fed.dtype(), fed.type().shape));
        values[side] = builder.Constant(number);
        for (int index = 0; const Value& y : op(values))
          builder.Fetch(absl::StrCat("y", index++), y);
        EXPECT_TRUE(Agrees(Must(builder.Build()), {fed})) << side << " is " << number.ToString();
      }
    }
  }

  Tensor Any(DType dtype, const Sizes& sizes) { return RandomTensor(dtype, sizes, random_); }
  Tensor Small(DType dtype, const Sizes& sizes) { return SmallNumbers(dtype, sizes, random_); }
  Tensor Between(DType dtype, const Sizes& sizes, int64_t least, int64_t most) {
    const auto number = [&](int64_t) {
      return std::uniform_int_distribution(least, most)(random_);
    };
    return Must(internal::TensorFrom(number, dtype, sizes));
  }

  Random random_{5};
};

bool IsAny(DType) { return true; }
bool IsNumber(DType dtype) { return dtype != kBool; }

TEST_P(EveryDType, IntegerArithmetic) {
  const Op op = [](In x) {
    const Value &a = x[0], &b = x[1], divisor = Where(b == 0, 1, b);
    return Out{a + b,
               a - b,
               a * b,
               a & b,
               a | b,
               a ^ b,
               Minimum(a, b),
               Maximum(a, b),
               Abs(a),
               a < b,
               a <= b,
               a == b,
               a % divisor,
               FloorDivide(a, divisor),
               Divide(a, divisor, {.mode = DivideMode::kTrunc})};
  };
  ForEach(IsInteger, [&](DType dtype) { ExpectBinary(op, Any(dtype, {999}), Any(dtype, {999})); });
}

TEST_P(EveryDType, ShiftsAndPowers) {
  const Op shifts = OP(Out{BitwiseLeftShift(x[0], x[1]), BitwiseRightShift(x[0], x[1])});
  ForEach(IsInteger, [&](DType dtype) {
    const Tensor values = Any(dtype, {999});
    const int width = 8 * ByteSize(dtype);
    ExpectBinary(shifts, values, Any(dtype, {999}));
    ExpectBinary(shifts, values, Between(dtype, {999}, 0, width + 1));
    ExpectBinary(shifts, values, Between(dtype, {999}, width - 2, width), 8);
    ExpectBinary(OP(Pow(x[0], Maximum(x[1], 0))), values, Any(dtype, {999}), 8);
  });
}

TEST_P(EveryDType, ExactFunctionsOfFloats) {
  const Op binary = OP(Out{Minimum(x[0], x[1]), Maximum(x[0], x[1]), x[0] % x[1], x[0] / x[1],
                           FloorDivide(x[0], x[1]), CopySign(x[0], x[1])});
  const Op unary = OP(Out{Floor(x[0]), Ceil(x[0]), Trunc(x[0]), Round(x[0]), -x[0], Sqrt(x[0]),
                          Floor(x[0] / 4), Round(x[0] / 2), Ceil(x[0] / 8)});
  if (saturates()) GTEST_SKIP() << "a 310P has no such arithmetic";
  ForEach(IsFloat, [&](DType dtype) {
    ExpectBinary(binary, Any(dtype, {999}), Any(dtype, {999}));
    const Tensor edges = T(absl::StrCat(dtype, " [0, -0.0, nan, inf, -inf, 1, -1]"));
    ExpectBinary(binary, edges, edges, 7);
    EXPECT_TRUE(Agrees(unary, {Any(dtype, {20000})}));
  });
}

// Just beside a tie of the narrow float, where rounding first to a wider one would land on the tie.
TEST_P(EveryDType, CastsRoundOnce) {
  const std::tuple<const char*, DType, const char*> cases[] = {
      {"f64 [1.00048828125001, 1.00146484374999, -1.00048828125001, 2.98023223876954e-8]", kF16,
       "f16 [1.001, 1.001, -1.001, 5.96e-8]"},
      {"f64 [1.00390625000001, -1.01171874999999]", kBF16, "bf16 [1.0078125, -1.0078125]"},
      // 2^30 + 2^22 + 1, and 2^62 + 2^54 + 1.
      {"i32 [1077936129, -1077936129]", kBF16, "bf16 [1082130432, -1082130432]"},
      {"i64 [4629700416936869889]", kBF16, "bf16 [4647714815446351872]"},
      // 2^62 + 2^38 + 1, and 2^63 + 2^39 + 1.
      {"i64 [4611686293305294849, -4611686293305294849]", kF32,
       "f32 [4611686568183201792, -4611686568183201792]"},
      {"u64 [9223372586610589697]", kF32, "f32 [9223373136366403584]"},
  };
  for (const auto& [input, dtype, expected] : cases) {
    if (saturates() && dtype == kBF16) continue;
    const Graph graph = Must(BuildCase(OP(Cast(x[0], dtype)), {T(input)}, Inputs::kStatic));
    EXPECT_TRUE(AllSame(RunCase(graph, {T(input)}, device_), {T(expected)})) << input;
  }
}

TEST_P(EveryDType, CastsOfIntegersAndToThem) {
  const Op op = [](In x) {
    Out out;
    for (const DType to : kAllDTypes) {
      if (!IsFloat(to)) out.insert(out.end(), {Cast(x[0], to), Cast(x[0], to, {.saturate = true})});
      if (IsInteger(x[0].dtype()) && to >= kF32) out.push_back(Cast(x[0], to));
    }
    return out;
  };
  ForEach(IsAny, [&](DType dtype) { EXPECT_TRUE(Agrees(op, {Any(dtype, {5000})})); });
  // Beyond 32 bits, where a 310P's own casts stop.
  EXPECT_TRUE(Agrees(op, {T("f32 [3e9, -3e9, 1e18, 1.5e19, -1e30, 255.9, -0.9]")}));
  EXPECT_TRUE(Agrees(op, {T("f32 [nan, -nan, inf, -inf, -0.0, 1e-45]")}));
}

TEST_P(EveryDType, ClassesAndOrdersOfFloats) {
  const Op op = OP(Out{IsNan(x[0]), IsInf(x[0]), IsFinite(x[0])});
  for (const DType dtype : {kF16, kF32, kF64}) EXPECT_TRUE(Agrees(op, {Any(dtype, {5000})}));
  const Op orders = OP(Out{Min(x[0], {.axes = {1}}), Max(x[0], {.axes = {1}}),
                           ArgMin(x[0], {.axis = 1}), ArgMax(x[0], {.axis = 1}), ArgSort(x[0])});
  for (const DType dtype : {kF32, kF64}) EXPECT_TRUE(Agrees(orders, {Any(dtype, {2000, 4})}));
}

TEST_P(EveryDType, ExtremesOfLongAxes) {
  const Op op = OP(Out{ArgMin(x[0], {.axis = 1}), ArgMax(x[0], {.axis = 1}), Min(x[0]), Max(x[0])});
  for (const Sizes& sizes : {Sizes{1, 16383, 1}, {1, 16384, 1}, {2, 16385, 3}, {1, 140001, 1}}) {
    EXPECT_TRUE(Agrees(op, {Between(kI32, sizes, INT32_MIN, INT32_MAX)}));
    EXPECT_TRUE(Agrees(op, {Between(kI32, sizes, 0, 5000)}));
    EXPECT_TRUE(Agrees(OP(op({CumulativeSum(x[0], {.axis = 1})})), {Between(kU8, sizes, 1, 9)}));
  }
}

TEST_P(EveryDType, SortsScansAndProducts) {
  const Op sorts = OP(Out{Sort(x[0]), ArgSort(x[0], {.descending = true}), TopK(x[0], 3).indices});
  const Op scans = OP(Out{CumulativeSum(x[0], {.axis = 1}), CumulativeProd(x[0], {.axis = 1})});
  ForEach(IsNumber, [&](DType dtype) {
    EXPECT_TRUE(Agrees(sorts, {Any(dtype, {5, 301})}));
    EXPECT_TRUE(Agrees(scans, {Any(dtype, {200, 7})}));
    if (IsFloat(dtype)) return;
    EXPECT_TRUE(Agrees(OP(Prod(x[0] | 1, {.axes = {1}})), {Any(dtype, {3, 77})}));
    EXPECT_TRUE(Agrees(OP(MatMul(x[0], x[1])), {Any(dtype, {2, 5, 9}), Any(dtype, {9, 3})}));
  });
  // In several stretches of the depth.
  EXPECT_TRUE(Agrees(OP(MatMul(x[0], x[1])), {Any(kI32, {300, 101}), Any(kI32, {101, 400})}));
}

TEST_P(EveryDType, Scatters) {
  using enum ScatterMode;
  ForEach(IsNumber, [&](DType dtype) {
    const std::vector<Tensor> inputs = {Any(dtype, {2, 40, 3}), Between(kI64, {101}, -40, 39),
                                        Any(dtype, {2, 101, 3})};
    for (const ScatterMode mode : {kReplace, kAdd, kMin, kMax})
      EXPECT_TRUE(Agrees(OP(Scatter(x[0], x[1], x[2], {.axis = 1, .mode = mode})), inputs));
  });
  // Thirds round, so any other order would show. The runs take one round, a few, or many.
  for (const auto& [segments, used] : {std::pair(3, 3), {30000, 30000}, {30000, 200}}) {
    const std::vector<Tensor> inputs = {Small(kF64, {9001}), Between(kI32, {9001}, 0, used - 1)};
    EXPECT_TRUE(Agrees(OP(SegmentSum(x[0] / 3, x[1], segments)), inputs));
  }
}

TEST_P(EveryDType, Gathers) {
  for (const DType dtype : {kBool, kU16, kF32, kU64}) {
    const Tensor table = Scrambled(Any(dtype, {4, 5, 6}), random_);
    for (int64_t axis = 0; axis < 3; ++axis) {
      Sizes sizes = table.sizes();
      sizes[axis] = 7;
      EXPECT_TRUE(Agrees(OP(Gather(x[0], x[1], {axis})), {table, Between(kI32, {2, 3}, -4, 3)}));
      EXPECT_TRUE(Agrees(OP(Gather(x[0], x[1], {axis})), {table, Between(kI64, {}, -4, 3)}));
      const Op along = OP(TakeAlongAxis(x[0], x[1], {axis}));
      EXPECT_TRUE(Agrees(along, {table, Between(kI64, sizes, -4, 3)}));
      sizes[(axis + 1) % 3] = 1;
      EXPECT_TRUE(Agrees(along, {table, Between(kI32, sizes, -4, 3)}));
    }
  }
}

TEST_P(EveryDType, MoreAxesThanAnOperatorTakes) {
  const Sizes all(11, 2), alternate = {2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2};
  const Op op = OP(Out{Transpose(x[0]) - x[1], Where(x[0] > 3, x[1], 7), Flip(x[0], {1, 4}),
                       Max(x[0], {.axes = {0, 2, 4, 6, 8, 10}}), Concat({x[0], Transpose(x[0])})});
  for (const DType dtype : {kI16, kU64, kF64}) {
    EXPECT_TRUE(Agrees(op, {Small(dtype, all), Small(dtype, alternate)}));
    // Few enough for an operator, but too many for it to broadcast these dtypes.
    EXPECT_TRUE(Agrees(OP(Out{x[0] + x[1], x[0] < x[1]}),
                       {Small(dtype, {2, 1, 3, 1, 2, 1, 2}), Small(dtype, {2, 1, 3, 1, 2, 1})}));
  }
}

TEST_P(EveryDType, AnOutputLeavesItsNeighboursAlone) {
  ForEach(IsNumber, [&](DType dtype) {
    const Tensor x = Small(dtype, {5}), before = Small(dtype, {200});
    Context context(Must(Compile(Must(BuildCase(OP(x[0] + x[0]), {x}, Inputs::kStatic)), device_)));
    for (const int64_t at : {0, 3, 64}) {
      const Tensor whole = Must(Must(before.Copy()).ToDevice(device_));
      Tensor outputs[] = {Must(whole.Slice(0, at, at + 5))};
      ASSERT_EQ(context.Run({Must(x.ToDevice(device_))}, outputs), absl::OkStatus());
      const Tensor after = Must(whole.ToHost());
      for (const auto [begin, end] : {std::array<int64_t, 2>{0, at}, {at + 5, 200}})
        EXPECT_TRUE(Same(Must(after.Slice(0, begin, end)), Must(before.Slice(0, begin, end))));
    }
  });
}

// NVRTC would take many minutes over these thousands of graphs.
std::vector<DeviceUnderTest> AllButCuda() {
  std::vector<DeviceUnderTest> devices = FastDevices();
  std::erase_if(devices, [](const DeviceUnderTest& device) {
    return device.kind == DeviceUnderTest::kGpu || device.kind == DeviceUnderTest::kCudaDouble;
  });
  return devices;
}

INSTANTIATE_TEST_SUITE_P(, EveryDType, ::testing::ValuesIn(AllButCuda()),
                         ::testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(EveryDType);

}  // namespace
}  // namespace stillgraph::test
