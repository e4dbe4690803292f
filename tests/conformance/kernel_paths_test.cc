// Sizes and layouts on either side of each choice between two kernels, or two ways through one.
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using enum DType;

class KernelPaths : public OnIeeeDevice {
 protected:
  // Every size is a symbol, so one compilation serves all the sizes of a rank.
  AssertionResult Agrees(const Op& op, const std::vector<Tensor>& inputs) {
    const Graph graph = Must(BuildCase(op, inputs, Inputs::kAllSymbolic));
    AssertionResult same =
        AllSame(RunCase(graph, inputs, device_), Must(RunCase(graph, inputs, Device::Reference())));
    for (const Tensor& input : inputs)
      same << "; " << input.type().ToString() << internal::FormatList(input.strides());
    return same;
  }

  Tensor Any(DType dtype, const Sizes& sizes) { return RandomTensor(dtype, sizes, random_); }
  Tensor Small(DType dtype, const Sizes& sizes) { return SmallNumbers(dtype, sizes, random_); }
  Tensor Indices(int64_t count, int64_t size) {
    std::vector<int64_t> indices(count);
    for (int64_t& index : indices) index = static_cast<int64_t>(random_() % (2 * size)) - size;
    return Must(Tensor::Of<int64_t>({count}, indices));
  }

  Random random_{4};
};

TEST_P(KernelPaths, PacksThatAreRaggedUnalignedOrBroadcast) {
  const Op op = OP(Concat({x[0] - x[1], x[0]}, {.axis = 1}));
  for (const DType dtype : {kU8, kF16, kF32, kI64}) {
    for (const int64_t columns : {1, 3, 16, 17, 100}) {
      const Tensor wide = Any(dtype, {37, columns + 1});
      for (const Tensor& rows : {Any(dtype, {37, columns}), Must(wide.Slice(1, 1, columns + 1))}) {
        EXPECT_TRUE(Agrees(op, {rows, Any(dtype, {columns})}));
      }
    }
  }
  // More packs than there are threads.
  EXPECT_TRUE(Agrees(OP(x[0] + 1), {Small(kI64, {(1 << 23) + 77})}));
}

TEST_P(KernelPaths, ReductionsOfRowsColumnsAndChannels) {
  const std::pair<Axes, std::vector<Sizes>> layouts[] = {
      {{2},
       {{1, 1, 70001},
        {2, 3, 5},
        {3, 100, 130},
        {1, 5, 1100},
        {90, 100, 300},
        {2, 2, 0},
        {0, 2, 3}}},
      {{1},
       {{1, 40001, 3},
        {2, 9001, 1},
        {3, 2500, 4},
        {1, 3000, 70},
        {2, 300, 1100},
        {50, 2, 33},
        {2, 0, 3},
        {2, 3, 0}}},
      {{0, 2}, {{20, 7, 33}, {300, 3, 301}, {1, 4, 1}}},
  };
  for (const DType dtype : {kI8, kF32}) {
    for (const auto& [axes, all_sizes] : layouts) {
      const ReduceOptions some{.axes = axes};
      const Op totals = OP(Out{Sum(x[0], some), Min(x[0], some), Sum(x[0]), Max(x[0])});
      const Op places = OP(Out{ArgMax(x[0], {.axis = some.axes.list()->back()}), ArgMin(x[0])});
      const Op scattered = OP(Out{Max(x[0], some), ArgMax(x[0])});
      for (const Sizes& sizes : all_sizes) {
        const Tensor input = dtype == kI8 ? Any(dtype, sizes) : Small(dtype, sizes);
        EXPECT_TRUE(Agrees(totals, {input}));
        if (input.element_count() > 0)
          EXPECT_TRUE(Agrees(axes.list()->size() == 1 ? places : scattered, {input}));
      }
    }
  }
}

// Short rows are transposed, and a few long columns get several lanes each.
TEST_P(KernelPaths, ExtremesOfShortRowsAndOfColumns) {
  const ReduceOptions middle{.axes = {1}};
  const Op all = OP(Out{Min(x[0], middle), Max(x[0], middle), ArgMin(x[0], {.axis = 1}),
                        ArgMax(x[0], {.axis = 1})});
  const Op lows = OP(Out{Min(x[0], middle), ArgMin(x[0], {.axis = 1})}),
           highs = OP(Max(x[0], middle));
  for (const DType dtype : {kU8, kI16, kF32, kF64}) {
    for (const Sizes& sizes : {Sizes{1100, 2, 1},
                               {70, 10, 1},
                               {50, 33, 1},
                               {37, 16, 1},
                               {37, 21, 1},
                               {20, 64, 1},
                               {30, 95, 1},
                               {2, 9001, 1},
                               {90, 4, 3},
                               {1, 9001, 3},
                               {1, 600, 70},
                               {1, 7, 2100}}) {
      EXPECT_TRUE(Agrees(all, {Any(dtype, sizes)}));
      for (const Op& side : {lows, highs}) {
        EXPECT_TRUE(Agrees(side, {Any(dtype, sizes)}));
        EXPECT_TRUE(Agrees(side, {Small(dtype, sizes)}));
      }
    }
  }
}

TEST_P(KernelPaths, MoreTilesThanBlocks) {
  EXPECT_TRUE(Agrees(OP(Out{Max(x[0], {.axes = {1}}), ArgMax(x[0])}), {Small(kF32, {33000, 257})}));
}

TEST_P(KernelPaths, ManyKindsOfReductionInOnePass) {
  const Op op = [](In x) {
    Out out;
    for (const DType dtype : internal::kAllDTypes) {
      const Value terms = Cast(x[0], dtype);
      out.insert(out.end(), {ArgMin(terms, {.axis = 0}), ArgMax(terms, {.axis = 0})});
    }
    return out;
  };
  EXPECT_TRUE(Agrees(op, {Any(kI32, {70, 5})}));
}

TEST_P(KernelPaths, SpreadsAreMergedWithoutCancellation) {
  // 10^6 - 1 and 10^6 + 1 in turn: the variance is 1 in each column, and over all.
  const Tensor input = Repeated(T("f32 [[999999, 1000001], [1000001, 999999]]"), 60000);
  const Op op = OP(Out{Var(x[0]), Var(x[0], {.axes = {0}})});
  EXPECT_TRUE(AllSame(RunCase(Must(BuildCase(op, {input}, Inputs::kSymbolic)), {input}, device_),
                      {T("f32 1"), T("f32 [1, 1]")}));
}

TEST_P(KernelPaths, TheLowestFailureBesideAReductionOfScatteredAxes) {
  const Tensor divisors = Must(Tensor::Empty(kI32, {4, 5, 300}));
  std::fill_n(divisors.mutable_data<int32_t>(), divisors.element_count(), 1);
  // The second is the earlier if the middle axis is taken first.
  for (const int at : {(1 * 5 + 3) * 300 + 7, (2 * 5 + 0) * 300 + 1})
    divisors.mutable_data<int32_t>()[at] = 0;
  const Op op = OP(Sum(Divide(7, x[0], {.mode = DivideMode::kTrunc}), {.axes = {0, 2}}));
  EXPECT_TRUE(Fails(RunCase(Must(BuildCase(op, {divisors}, Inputs::kStatic)), {divisors}, device_),
                    "at y[1,3,7]"));
}

TEST_P(KernelPaths, CopiesToJustPastTheirSourceWithinAPage) {
  Builder b;
  b.Fetch("y", Slice(b.Placeholder("x", kU8, {3001}), {.end = 2999}));
  Context context(Must(Compile(Must(b.Build()), device_)));
  const Tensor host = Any(kU8, {8192});
  for (const int64_t gap : {0, 1, 16, 31, 32}) {
    const Tensor both = Must(Must(host.Copy()).ToDevice(device_));
    Tensor y = Must(both.Slice(0, 4096 + gap, 4096 + gap + 2999));
    ASSERT_TRUE(context.Run({Must(both.Slice(0, 0, 3001))}, {&y, 1}).ok());
    EXPECT_TRUE(Same(Must(y.ToHost()), Must(host.Slice(0, 0, 2999)))) << gap;
  }
}

TEST_P(KernelPaths, Transposes) {
  for (const DType dtype : {kU8, kF32}) {
    for (const Sizes& sizes : {Sizes{1, 15, 40}, {1, 16, 16}, {3, 33, 95}, {2100, 16, 17}}) {
      EXPECT_TRUE(Agrees(OP(Transpose(x[0], {0, 2, 1})), {Any(dtype, sizes)}));
    }
    EXPECT_TRUE(Agrees(OP(Transpose(x[0], {2, 1, 0})), {Any(dtype, {40, 3, 50})}));
    EXPECT_TRUE(Agrees(OP(Transpose(x[0], {1, 2, 0})), {Any(dtype, {20, 5, 7})}));
  }
}

TEST_P(KernelPaths, TransposesInBoxesAndInsideFusedWork) {
  const Op op = OP(Out{Transpose(x[0], {0, 2, 1}), Transpose(Minimum(x[0], 50) + 1, {2, 1, 0})});
  for (const DType dtype : {kU8, kI16, kI32, kI64}) {
    for (const Sizes& sizes : {Sizes{1, 301, 203},
                               {1, 9001, 3},
                               {2, 2, 5001},
                               {1, 3000, 11},
                               {2, 1001, 8},
                               {150, 70, 2}})
      EXPECT_TRUE(Agrees(op, {Any(dtype, sizes)}));
  }
}

TEST_P(KernelPaths, SlicesOfMaps) {
  const Op op = [](In x) {
    const Value steps = x[0] * 3 - Flip(x[0]);
    const auto part = [&](int64_t begin, int64_t end) {
      return Slice(steps, {.axis = 1, .begin = begin, .end = end});
    };
    return Out{part(0, -2) + part(1, -1) * 2 - part(2, 900),
               Flip(Slice(Abs(x[0] - 5) * x[0], {.axis = 1, .step = 3}))};
  };
  const std::vector<Tensor> inputs = {Any(kI32, {9, 900})};
  const Graph graph = Must(BuildCase(op, inputs, Inputs::kSymbolic));
  EXPECT_TRUE(
      AllSame(RunCase(graph, inputs, device_), Must(RunCase(graph, inputs, Device::Reference()))));
}

// Rows that are copied side by side, that are a tile each, and that are several tiles.
TEST_P(KernelPaths, StencilsOnRowsOfAnyLength) {
  const Op op = [](In x) {
    const auto part = [](const Value& of, int64_t axis, int64_t begin) {
      return Slice(of, {.axis = axis, .begin = begin, .end = of.shape()[axis] - 2 + begin});
    };
    const Value across = part(x[0], 1, 2) - part(x[0], 1, 0), wide = Cast(x[1], x[0].dtype());
    const Value smooth = part(across, 0, 0) + part(across, 0, 1) * 2 + part(across, 0, 2);
    const Value corners = part(part(wide, 0, 0), 1, 0) * part(part(wide, 0, 2), 1, 2);
    return Out{Sqrt(smooth * smooth + corners * corners), smooth < corners};
  };
  for (const DType dtype : {kF32, kF64}) {
    for (const int64_t width : {3, 40, 258, 600, 2101}) {
      const std::vector<Tensor> inputs = {Any(dtype, {5, width}), Any(kU8, {5, width})};
      const Graph graph = Must(BuildCase(op, inputs, Inputs::kStatic));
      EXPECT_TRUE(AllSame(RunCase(graph, inputs, device_),
                          Must(RunCase(graph, inputs, Device::Reference()))))
          << width;
    }
  }
}

TEST_P(KernelPaths, ConcatsOfConcats) {
  const Op op = [](In x) {
    const Value inner = Concat({x[0], x[0] + 1}, {.axis = 1}),
                middle = Concat({Flip(inner), inner, inner * 2});
    return Out{Concat({middle, middle}, {.axis = 1}), Sum(inner, {.axes = {1}}),
               Reshape(middle, {-1}) - 3};
  };
  for (const Sizes& sizes : {Sizes{3, 5}, {1, 700}, {300, 2}, {2, 0}})
    EXPECT_TRUE(Agrees(op, {Any(kI32, sizes)}));
}

TEST_P(KernelPaths, SumsOfExactSquares) {
  const Op op = [](In x) {
    const Value wide = Cast(x[0], kF64),
                lengths = Sum(Square(wide), {.axes = {1}, .keepdims = true});
    return Out{lengths, wide / (lengths + 1)};
  };
  for (const Sizes& sizes :
       {Sizes{19, 3, 1}, {19, 5, 1}, {9, 37, 1}, {2, 9001, 1}, {2, 40, 3}, {1, 20, 301}})
    EXPECT_TRUE(Agrees(op, {Small(kF32, sizes)}));
}

TEST_P(KernelPaths, CastsInsideChains) {
  const Op op = [](In x) {
    const Value y = Cast(x[1], kF32) * x[0] - Cast(x[2], kF32), bytes = Cast(Round(y / 3), kU8);
    return Out{bytes,
               Cast(y, kI8),
               Cast(y + 1, kF16),
               Cast(Cast(bytes, kF32) * 2 - y, kI16),
               Cast(x[0], kU8),
               Cast(Cast(y, kF64) / 7 - Cast(x[0], kF64), kF32) * y};
  };
  for (const int64_t length : {15, 100, 3001}) {
    EXPECT_TRUE(Agrees(op, {Any(kF32, {length}), Any(kU8, {length}), Any(kF16, {length})}));
    EXPECT_TRUE(Agrees(op, {Small(kF32, {length}), Small(kU8, {}), Small(kF16, {length})}));
  }
}

TEST_P(KernelPaths, Polynomials) {
  const Op op = [](In x) {
    const Value square = x[0] * x[0];
    Value y = x[0] / 3, z = square / 7;
    for (int i = 0; i < 6; ++i) {
      y = y * x[0] + (i % 2 ? Operand(x[1]) : Operand(0.1 * i));
      z = z * square + (i % 2 ? y : x[0]);
    }
    return Out{y, z, Where(z < x[0], x[0], y)};
  };
  const Op alone = OP(((((x[0] * 0.1 + 2) * x[0] + x[1]) * x[0] + 0.3) * x[0] + 4) * x[0] + x[0]);
  for (const DType dtype : {kF32, kF64}) {
    for (const int64_t length : {15, 100, 3001}) {
      for (const Op& each : {op, alone}) {
        EXPECT_TRUE(Agrees(each, {Small(dtype, {length}), Any(dtype, {length})}));
        EXPECT_TRUE(Agrees(each, {Small(dtype, {}), Small(dtype, {length})}));
        EXPECT_TRUE(Agrees(each, {Any(dtype, {length}), Small(dtype, {})}));
      }
    }
  }
}

TEST_P(KernelPaths, ProductsOfPoints) {
  const Op op = OP(MatMul(x[0], x[1]));
  for (const DType dtype : {kF32, kF64}) {
    for (const int64_t rows : {8, 11, 12, 13, 1001}) {
      for (const int64_t columns : {2, 3, 4, 67})
        EXPECT_TRUE(Agrees(op, {Small(dtype, {2, rows, 3}), Small(dtype, {2, 3, columns})}));
    }
  }
}

TEST_P(KernelPaths, RemaindersNearWholeQuotients) {
  const Op op = OP(Out{x[0] % x[1], (x[1] * Round(x[2])) % x[1], (x[2] / 7) % (x[2] / 300 - 0.1)});
  for (const DType dtype : {kF32, kF64})
    EXPECT_TRUE(Agrees(op, {Any(dtype, {3000}), Any(dtype, {3000}), Small(dtype, {3000})}));
}

TEST_P(KernelPaths, Searches) {
  const Op op = OP(Out{SearchSorted(x[0], x[1]), SearchSorted(x[0], x[1], {.right = true})});
  for (const int64_t length : {0, 1, 255, 4096, 4097, 20001}) {
    Builder b;
    const Tensor table = Must(Eval(Sort(b.Constant(Any(kF32, {length}))), Device::Reference()));
    for (const int64_t count : {1023, 1024, 9001})
      EXPECT_TRUE(Agrees(op, {table, Any(kF32, {count})}));
  }
  Builder b;
  const Tensor tables = Must(Eval(Sort(b.Constant(Any(kF32, {3, 700}))), Device::Reference()));
  EXPECT_TRUE(Agrees(op, {tables, Any(kF32, {3, 2500})}));
}

TEST_P(KernelPaths, Scans) {
  const Op sums = OP(CumulativeSum(x[0], {.axis = 1})),
           products = OP(CumulativeProd(x[0] | 1, {.axis = 1}));
  for (const Sizes& sizes : {Sizes{300, 16, 1},
                             {3, 17, 2},
                             {2, 1025, 3},
                             {1, 40001, 1},
                             {2, 20, 4100},
                             {1, 1100, 513}}) {
    EXPECT_TRUE(Agrees(sums, {Any(kI64, sizes)}));
    EXPECT_TRUE(Agrees(products, {Any(kI64, sizes)}));
    // Thirds round, so any other order would show.
    EXPECT_TRUE(Agrees(OP(CumulativeSum(x[0] / 3, {.axis = 1})), {Small(kF64, sizes)}));
  }
}

TEST_P(KernelPaths, Positions) {
  for (const int64_t length : {0, 31, 513, 70001})
    EXPECT_TRUE(Agrees(OP(NonZero(x[0] > 60)), {Small(kU8, {length})}));
}

TEST_P(KernelPaths, Sorts) {
  for (const DType dtype : {kI16, kF64}) {
    for (const Sizes& sizes :
         {Sizes{700, 3}, {9, 22}, {9, 64}, {5, 300}, {2, 1024}, {3, 1025}, {1, 9001}}) {
      const Op op =
          OP(Out{ArgSort(x[0]), ArgSort(x[0], {.descending = true}), TopK(x[0], 3).indices,
                 TopK(x[0], 1).indices, TopK(x[0], 1, {.smallest = true}).indices,
                 TopK(x[0], 70, {.smallest = true, .at_most = true}).indices,
                 TopK(x[0], 1500, {.at_most = true}).indices});
      EXPECT_TRUE(Agrees(op, {Any(dtype, sizes)}));
    }
  }
}

TEST_P(KernelPaths, SortsOfKeysThatDifferOnlyInTheirLastBits) {
  std::vector<int64_t> keys(3000);
  for (int64_t& key : keys)
    key = static_cast<int64_t>(random_() % 3 << 62 | random_() % 2 << 30 | random_() % 200);
  EXPECT_TRUE(Agrees(OP(Out{ArgSort(x[0]), ArgSort(x[0], {.descending = true})}),
                     {Must(Tensor::Of<int64_t>({3000}, keys))}));
}

TEST_P(KernelPaths, AScatterLeavesThePiecesOfItsBaseAsTheyWere) {
  const Op op = [](In x) {
    const Value piece = Concat({x[0], x[0] + 1}), base = Concat({Concat({piece, x[0]}), x[0]});
    return Out{Scatter(base, x[1], Flip(piece, {0})), Slice(piece, {.begin = 1})};
  };
  EXPECT_TRUE(Agrees(op, {Any(kI32, {20}), Indices(40, 80)}));
}

TEST_P(KernelPaths, Scatters) {
  // The base, and the number of indices.
  const std::pair<Sizes, int64_t> layouts[] = {
      {{2, 5, 3}, 32}, {{2, 5, 3}, 33}, {{1, 7, 1}, 9000}, {{2, 1500, 2}, 3000}};
  for (const auto& [sizes, count] : layouts) {
    for (const ScatterMode mode : {ScatterMode::kReplace, ScatterMode::kAdd}) {
      const ScatterOptions options{.axis = 1, .mode = mode};
      const Sizes updates = {sizes[0], count, sizes[2]};
      EXPECT_TRUE(Agrees(OP(Scatter(x[0], x[1], x[2], options)),
                         {Any(kI32, sizes), Indices(count, sizes[1]), Any(kI32, updates)}));
      EXPECT_TRUE(Agrees(OP(Scatter(x[0], x[1], x[2] / 3, options)),
                         {Small(kF32, sizes), Indices(count, sizes[1]), Small(kF32, updates)}));
    }
  }
}

// They are reported only after the kernels have run.
TEST_P(KernelPaths, IndicesOutOfRangeTouchNothing) {
  for (const int64_t count : {2, 40}) {
    for (const int64_t wrong : {int64_t{5}, int64_t{-6}, INT64_MAX, INT64_MIN}) {
      const Tensor indices = Indices(count, 5);
      indices.mutable_data<int64_t>()[1] = wrong;
      for (const DType dtype : {kI32, kF32}) {
        const std::vector<Tensor> inputs = {Small(dtype, {5, 500}), indices,
                                            Small(dtype, {count, 500})};
        for (const Op& op : {Op(OP(Gather(x[0], x[1]))),
                             Op(OP(Scatter(x[0], x[1], x[2], {.mode = ScatterMode::kAdd})))}) {
          EXPECT_TRUE(
              Fails(RunCase(Must(BuildCase(op, inputs, Inputs::kAllSymbolic)), inputs, device_),
                    std::to_string(wrong)));
        }
      }
    }
  }
}

// Small whole numbers multiply and add exactly in any order.
TEST_P(KernelPaths, Products) {
  const Op plain = OP(MatMul(x[0], x[1])), transposed = OP(MatMul(x[0], Transpose(x[1])));
  const Op by_heads = OP(MatMul(Transpose(x[0], {0, 2, 1, 3}), Transpose(x[1], {0, 2, 3, 1})));
  for (const DType dtype : {kF32, kF64, kI32}) {
    for (const auto [m, k, n] : {std::array{1, 1, 1},
                                 {1, 7, 5},
                                 {9, 1, 5},
                                 {9, 7, 1},
                                 {33, 17, 20},
                                 {35, 37, 3},
                                 {7, 5, 41},
                                 {23, 9, 13},
                                 {1, 70, 19},
                                 {5, 70, 53},
                                 {2, 500, 21},
                                 {3, 0, 4},
                                 {0, 2, 4}}) {
      const Tensor x = Small(dtype, {m, k}), y = Small(dtype, {k, n});
      EXPECT_TRUE(Agrees(plain, {x, y}));
      EXPECT_TRUE(Agrees(plain, {x, Must(Small(dtype, {k, n + 2}).Slice(1, 1, n + 1))}));
      EXPECT_TRUE(Agrees(plain, {Scrambled(x, random_), Scrambled(y, random_)}));
      EXPECT_TRUE(Agrees(transposed, {x, Small(dtype, {n, k})}));
      EXPECT_TRUE(Agrees(plain, {Small(dtype, {3, m, k}), y}));
      EXPECT_TRUE(Agrees(plain, {x, Small(dtype, {3, k, n})}));
      EXPECT_TRUE(Agrees(by_heads, {Small(dtype, {2, m, 3, k}), Small(dtype, {2, n, 3, k})}));
    }
  }
}

TEST_P(KernelPaths, LongAndWideRegions) {
  // Every early value is needed again at the end.
  const Op op = [](In x) {
    std::vector<Value> chain = {x[0]};
    for (int i = 1; i < 150; ++i) chain.push_back(chain.back() * 3 + i % 2);
    Value total = chain.back();
    for (int i = 0; i < 150; i += 4) total = total ^ chain[i];
    return Out{total, Sum(chain[20]), Concat(std::vector(40, chain[3]))};
  };
  EXPECT_TRUE(Agrees(op, {Any(kI32, {1001})}));
}

TEST_P(KernelPaths, TheHighestRank) {
  Sizes sizes(kMaxRank, 1);
  for (int axis = 0; axis < kMaxRank; axis += 4) sizes[axis] = 2;
  const Op op = OP(Out{Transpose(x[0]) + 1, Sum(x[0], {.axes = {0, 8, 31}})});
  EXPECT_TRUE(Agrees(op, {Any(kI32, sizes)}));
}

INSTANTIATE_TEST_SUITE_P(, KernelPaths, ::testing::ValuesIn(FastDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
