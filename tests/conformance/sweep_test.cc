// Every op and dtype on seeded inputs: each device must give the reference's bits.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using internal::kAllDTypes;

// A prime, so that as the rows repeat, each value passes through every lane.
constexpr int64_t kRows = 509;

class Sweep : public OnIeeeDevice {
 protected:
  AssertionResult Agrees(const Op& op, const std::vector<Tensor>& inputs) {
    const Graph graph = Must(BuildCase(op, inputs, Inputs::kStatic));
    return AllSame(RunCase(graph, inputs, device_),
                   Must(RunCase(graph, inputs, Device::Reference())));
  }

  AssertionResult AgreesAtLengths(const Op& op, const std::vector<Tensor>& inputs, int row_inputs,
                                  const std::vector<int64_t>& lengths = BoundaryLengths()) {
    const Graph graph = Must(BuildCase(op, inputs, Inputs::kStatic));
    const std::vector<Tensor> outputs = Must(RunCase(graph, inputs, Device::Reference()));
    return HoldsAtLengths(op, inputs, outputs, row_inputs, lengths, device_);
  }

  Tensor Any(DType dtype, const Sizes& sizes) { return RandomTensor(dtype, sizes, random_); }

  Random random_{2024};
};

Out EveryElementwiseOp(In x) {
  const Value &a = x[0], &b = x[1];
  Out out = {a == b, a != b, a<b, a <= b, a> b, a >= b, Where(a < b, a, b), Where(b == b, b, a)};
  if (a.dtype() == DType::kBool) return out;
  const Value divisor = IsFloat(b.dtype()) ? b : Where(b == 0, 1, b);
  out.insert(out.end(), {a + b, a - b, a * b, a / b, a * b + a, b - b * a,
                         Divide(a, divisor, {.mode = DivideMode::kTrunc}),
                         Divide(a, divisor, {.mode = DivideMode::kFloor})});
  return out;
}

TEST_P(Sweep, BinaryOps) {
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(DTypeName(dtype));
    EXPECT_TRUE(
        AgreesAtLengths(EveryElementwiseOp, {Any(dtype, {kRows}), Any(dtype, {kRows})}, 0b11));
    // Kernels have loops of their own for an operand that is one number.
    for (int i = 0; i < 40; ++i) {
      EXPECT_TRUE(Agrees(EveryElementwiseOp, {Any(dtype, {kRows}), Any(dtype, {})}));
      EXPECT_TRUE(Agrees(EveryElementwiseOp, {Any(dtype, {}), Any(dtype, {kRows})}));
    }
  }
}

TEST_P(Sweep, UnaryOpsAndCasts) {
  const Op op = [](In x) {
    Out out = {IsNan(x[0]), IsInf(x[0]), IsFinite(x[0])};
    if (x[0].dtype() != DType::kBool) out.push_back(Abs(x[0]));
    for (const DType to : kAllDTypes) {
      out.push_back(Cast(x[0], to));
      out.push_back(Cast(x[0], to, {.rounding = Rounding::kNearestEven, .saturate = true}));
    }
    return out;
  };
  for (const DType dtype : kAllDTypes) {
    EXPECT_TRUE(AgreesAtLengths(op, {Any(dtype, {kRows})}, 0b1)) << DTypeName(dtype);
    EXPECT_TRUE(Agrees(op, {Any(dtype, {20000})})) << DTypeName(dtype);
  }
}

TEST_P(Sweep, OutputsLargeEnoughToBypassTheCache) {
  const std::vector<Tensor> floats = {Any(DType::kF32, {kRows})};
  EXPECT_TRUE(AgreesAtLengths(OP(x[0] / 13), floats, 0b1, {(2 << 20) + 5}));
  EXPECT_TRUE(AgreesAtLengths(OP(Cast(x[0], DType::kF64)), floats, 0b1, {(1 << 20) + 5}));
  EXPECT_TRUE(AgreesAtLengths(OP(IsInf(x[0])), floats, 0b1, {(8 << 20) + 5}));
  const std::vector<Tensor> sparse = {SmallNumbers(DType::kI64, {kRows, 3}, random_),
                                      T("i64 [100, 150, 101]"), T("i64 [-1, 303]")};
  EXPECT_TRUE(AgreesAtLengths(OP(SparseReshape(x[0], x[1], x[2])), sparse, 0b1, {(1 << 19) + 5}));
}

TEST_P(Sweep, Reductions) {
  const std::vector<std::pair<Sizes, Axes>> layouts = {
      {{7}, {0}},
      {{64}, {0}},
      {{65}, {0}},
      {{120001}, {0}},
      {{700, 3}, {1}},
      {{5, 1000}, {1}},
      {{2, 60001}, {1}},
      {{40001, 3}, {0}},
      {{3001, 5}, {0}},
      {{9, 1100}, {0}},
      {{300, 97}, {0}},
      {{3, 2500, 4}, {1}},
      {{20, 7, 33}, {0, 2}},
      {{3, 4, 5, 6}, {0, 2}},
      {{3, 4, 5, 6}, {1, 3}},
      {{40, 30}, {0, 1}},
      {{600}, {}},
  };
  for (const DType dtype : kAllDTypes) {
    for (const auto& [sizes, axes] : layouts) {
      SCOPED_TRACE(
          absl::StrCat(dtype, internal::FormatList(sizes), internal::FormatList(*axes.list())));
      const ReduceOptions options{.axes = axes};
      ArgReduceOptions arg;
      if (axes.list()->size() == 1) arg.axis = axes.list()->front();
      const Op extremes = OP(Out{Min(x[0], options), Max(x[0], options)});
      const Op places = OP(Out{ArgMin(x[0], arg), Max(x[0], options), ArgMax(x[0], arg)});
      const Op sum = OP(Sum(x[0], options));
      const Tensor wild = Any(dtype, sizes), tame = SmallNumbers(dtype, sizes, random_);
      for (const Tensor& input : {wild, Scrambled(tame, random_)}) {
        EXPECT_TRUE(Agrees(extremes, {input}));
        EXPECT_TRUE(Agrees(places, {input}));
      }
      EXPECT_TRUE(Agrees(sum, {IsFloat(dtype) ? tame : wild}));
      EXPECT_TRUE(Agrees(sum, {Scrambled(tame, random_)}));
    }
  }
}

// Wild floats nearly always hold a NaN, which hides every other value.
TEST_P(Sweep, ExtremesOfFloatsOfEachSign) {
  const Op op = OP(Out{Min(x[0]), Max(x[0]), ArgMin(x[0]), ArgMax(x[0]), Min(x[0], {.axes = {0}}),
                       Max(x[0], {.axes = {0}})});
  for (const std::string dtype : {"f32", "f64"}) {
    for (const char* usual : {"2", "-2", "0", "-0.0", "inf", "-inf"}) {
      for (const char* odd : {"3", "-3", "1", "-1", "0", "-0.0", "nan", "-nan"}) {
        const Tensor input = Repeated(T(absl::StrCat(dtype, " [[", usual, ",", usual, "]]")), 9000);
        const Tensor outlier = T(absl::StrCat(dtype, " ", odd));
        const int width = ByteSize(input.dtype());
        std::memcpy(static_cast<char*>(input.mutable_data()) + random_() % 18000 * width,
                    outlier.data(), width);
        EXPECT_TRUE(Agrees(op, {input})) << odd << " among " << usual;
      }
    }
  }
}

TEST_P(Sweep, ExtremesOfALargeTensorWithFewRecords) {
  const Op op = OP(Out{Min(x[0]), Max(x[0]), ArgMin(x[0]), ArgMax(x[0])});
  for (const double mean : {-10, 0, 10}) {
    const Tensor input = Must(Tensor::Empty(DType::kF32, {(1 << 20) + 77}));
    std::generate_n(input.mutable_data<float>(), input.element_count(),
                    [&] { return std::normal_distribution<double>(mean)(random_); });
    EXPECT_TRUE(Agrees(op, {input})) << mean;
  }
}

TEST_P(Sweep, NarrowSumsDoNotOverflow) {
  const Op op = OP(Out{Sum(x[0]), Sum(x[0], {.axes = {0}})});
  for (const char* row : {"u8 [[255, 255, 255]]", "i8 [[-128, -128, 127]]", "u16 [[65535, 65535]]",
                          "i16 [[-32768]]", "u32 [[4294967295]]"}) {
    EXPECT_TRUE(Agrees(op, {Repeated(T(row), 200000)})) << row;
  }
}

template <class Key>
Tensor SortedRows(Tensor table) {
  const int64_t length = table.sizes().back();
  for (Key* row = table.mutable_data<Key>(); row != table.data<Key>() + table.element_count();
       row += length) {
    std::sort(row, row + length,
              [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
  }
  return table;
}

TEST_P(Sweep, Search) {
  const Op op = OP(
      Out{SearchSorted(x[0], x[1]), SearchSorted(x[0], x[1], {.right = true, .out_int32 = true})});
  const auto sweep = [&]<class Key>() {
    const DType dtype = DTypeOf<Key>();
    // Either side of each height of tree; with few values, a long table is bisected instead.
    for (const int64_t length : {1, 8, 9, 16, 17, 72, 73, 255, 272, 273, 4096, 4369, 70000}) {
      const Tensor table = SortedRows<Key>(Any(dtype, {length}));
      for (const int64_t count : {1, 65, 5000}) {
        EXPECT_TRUE(Agrees(op, {table, Any(dtype, {count})}))
            << count << " in " << table.type().ToString();
      }
    }
    for (const auto& [rows, count] : {std::pair(300, 30), std::pair(2, 17000)}) {
      const Tensor tables = SortedRows<Key>(Any(dtype, {rows, 100}));
      EXPECT_TRUE(Agrees(op, {tables, Any(dtype, {rows, count})}));
      EXPECT_TRUE(
          Agrees(op, {Scrambled(tables, random_), Scrambled(Any(dtype, {rows, count}), random_)}));
    }
    const std::vector<Tensor> unsorted = {Any(dtype, {1000}), Any(dtype, {3000})};
    const Graph graph = Must(BuildCase(op, unsorted, Inputs::kStatic));
    const auto found = Must(Must(RunCase(graph, unsorted, device_))[0].ToVector<int64_t>());
    EXPECT_GE(std::ranges::min(found), 0);
    EXPECT_LE(std::ranges::max(found), 1000);
  };
  for (const DType dtype : kAllDTypes) {
    internal::VisitDType(dtype, [&]<class Key>() {
      if constexpr (sizeof(Key) >= 4) sweep.template operator()<Key>();
    });
  }
}

TEST_P(Sweep, SparseReshapeOfEveryRank) {
  for (const DType dtype : {DType::kI32, DType::kI64}) {
    for (int from = 1; from <= 5; ++from) {
      for (int to = 1; to <= 5; ++to) {
        const std::string prefix = absl::StrCat(dtype, " ");
        const Tensor new_shape = *Repeated(T(prefix + "[5, 2, 4, 3, -1]"), 5).Slice(0, 5 - to, 5);
        if (dtype == DType::kI32 && from == 5) continue;  // The inferred size would not fit.
        EXPECT_TRUE(AgreesAtLengths(OP(SparseReshape(x[0], x[1], x[2])),
                                    {SmallNumbers(dtype, {kRows, from}, random_),
                                     Repeated(T(prefix + "[120]"), from), new_shape},
                                    0b1, {1, 63, 64, 5000}));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Sweep, ::testing::ValuesIn(FastDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
