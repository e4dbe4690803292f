// Runs every case of the tables on every device, in every way that it can be run.
#include <algorithm>
#include <cmath>

#include "stillgraph/engine/backends/ascend/lowering/graph_check.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

std::vector<Tensor> Parse(const std::vector<std::string>& texts) {
  std::vector<Tensor> tensors(texts.size());
  std::ranges::transform(texts, tensors.begin(), T);
  return tensors;
}

std::vector<ErrorCase> Joined(std::vector<ErrorCase> first, const std::vector<ErrorCase>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int RowInputs(const Case& test, const std::vector<Tensor>& inputs, const Tensor& output) {
  if (output.rank() == 0 || output.sizes()[0] == 0) return kNotByRows;
  if (test.row_inputs >= 0) return test.row_inputs;
  const auto matches = [&](const Tensor& input) {
    return input.rank() > 0 && input.sizes()[0] == output.sizes()[0];
  };
  return std::ranges::all_of(inputs, matches) ? (1 << inputs.size()) - 1 : kNotByRows;
}

bool AllFinite(const std::vector<Tensor>& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& tensor) {
    for (int64_t i = 0; IsFloat(tensor.dtype()) && i < tensor.element_count(); ++i) {
      if (!std::isfinite(std::get<double>(internal::ScalarAt(tensor, i).value()))) return false;
    }
    return true;
  });
}

class Conformance : public OnDevice {
 protected:
  void Expect(const std::vector<Case>& cases) {
    for (const Case& test : cases) {
      const ::testing::ScopedTrace trace(test.where.file_name(), test.where.line(), test.inputs[0]);
      EXPECT_NO_THROW(Expect(test));
    }
    EXPECT_GT(cases_run_, 0);
  }

  // By default a 310P gives the right answer or refuses. Where it may saturate, as `device_` may,
  // it promises nothing for infinities and NaN, and refuses just what `check` says that it will.
  bool Departs(const Case& test, const std::vector<Tensor>& inputs,
               const std::vector<Tensor>& outputs) {
    const Graph graph = Must(BuildCase(test.op, inputs, Inputs::kSymbolic, test.fixed_inputs));
    const auto by_default = RunCase(graph, inputs, Must(Device::Ascend(0, {.pool_bytes = 0})));
    if (!Fails(by_default, "the Ascend 310P cannot run this"))
      EXPECT_TRUE(AllSame(by_default, outputs)) << "with default options";
    const auto refused = internal::ascend::RefusedNodes(graph, *chip_, {.saturate_floats = true});
    for (const auto& node : refused)
      EXPECT_TRUE(Fails(RunCase(graph, inputs, device_), node.error.message()));
    return !refused.empty() || !AllFinite(inputs) || !AllFinite(outputs);
  }

  void Expect(const Case& test) {
    const std::vector<Tensor> inputs = Parse(test.inputs), outputs = Parse(test.outputs);
    if (saturates() && Departs(test, inputs, outputs)) return;
    ++cases_run_;
    Random random(1);
    std::vector<Tensor> strided = inputs;
    for (Tensor& tensor : strided) tensor = Scrambled(tensor, random);
    for (const Inputs kind : {Inputs::kStatic, Inputs::kSymbolic, Inputs::kConstants}) {
      SCOPED_TRACE(static_cast<int>(kind));
      const Graph graph = Must(BuildCase(test.op, strided, kind, test.fixed_inputs));
      EXPECT_TRUE(AllSame(RunCase(graph, inputs, device_), outputs));
      EXPECT_TRUE(AllSame(RunCase(graph, strided, device_), outputs)) << "strided";
      for (const GraphFormat format : {GraphFormat::kText, GraphFormat::kBinary}) {
        const Graph loaded = Must(ParseGraph(Must(SerializeGraph(graph, format))));
        EXPECT_TRUE(AllSame(RunCase(loaded, inputs, device_), outputs)) << "saved and loaded";
      }
    }
    if (const int rows = RowInputs(test, inputs, outputs[0]); rows != kNotByRows) {
      // The reference has no boundaries.
      const auto lengths = is_reference() ? std::vector<int64_t>{1, 129} : BoundaryLengths();
      EXPECT_TRUE(HoldsAtLengths(test.op, inputs, outputs, rows, lengths, device_));
    }
  }

  absl::Status BuildAndRun(const ErrorCase& test, Inputs kind) {
    const std::vector<Tensor> inputs = Parse(test.inputs);
    const absl::StatusOr<Graph> graph = BuildCase(test.op, inputs, kind, test.fixed_inputs);
    return graph.ok() ? RunCase(*graph, inputs, device_).status() : graph.status();
  }

  int cases_run_ = 0;
};

TEST_P(Conformance, Arithmetic) { Expect(ArithmeticCases()); }
TEST_P(Conformance, Box) {
  if (!chip_) return Expect(BoxCases());
  const Case test = BoxCases()[0];
  EXPECT_TRUE(Fails(BuildAndRun({test.op, test.inputs}, Inputs::kStatic), "cannot run this"));
}
TEST_P(Conformance, Cast) { Expect(CastCases()); }
TEST_P(Conformance, Comparison) { Expect(ComparisonCases()); }
TEST_P(Conformance, Component) {
  if (!chip_) return Expect(ComponentCases());
  const Case test = ComponentCases()[0];
  EXPECT_TRUE(Fails(BuildAndRun({test.op, test.inputs}, Inputs::kStatic), "cannot run this"));
}
TEST_P(Conformance, Control) { Expect(ControlCases()); }
TEST_P(Conformance, Convolution) { Expect(ConvolutionCases()); }
TEST_P(Conformance, Cumulative) { Expect(CumulativeCases()); }
TEST_P(Conformance, Equality) { Expect(EqualityCases()); }
TEST_P(Conformance, Extreme) { Expect(ExtremeCases()); }
TEST_P(Conformance, Filter) { Expect(FilterCases()); }
TEST_P(Conformance, Gather) { Expect(GatherCases()); }
TEST_P(Conformance, Image) {
  Expect(ImageCases());
  // Four have an infinity or NaN. No chip may refuse any.
  EXPECT_EQ(cases_run_, ImageCases().size() - (saturates() ? 4 : 0));
}
TEST_P(Conformance, Layer) { Expect(LayerCases()); }
TEST_P(Conformance, Logic) { Expect(LogicCases()); }
TEST_P(Conformance, Math) { Expect(MathCases()); }
TEST_P(Conformance, Measure) { Expect(MeasureCases()); }
TEST_P(Conformance, Morphology) { Expect(MorphologyCases()); }
TEST_P(Conformance, Piece) { Expect(PieceCases()); }
TEST_P(Conformance, Pooling) { Expect(PoolingCases()); }
TEST_P(Conformance, PowerAndRemainder) { Expect(PowerAndRemainderCases()); }
TEST_P(Conformance, ProductAndNorm) { Expect(ProductAndNormCases()); }
TEST_P(Conformance, Quantization) { Expect(QuantizationCases()); }
TEST_P(Conformance, Ranking) { Expect(RankingCases()); }
TEST_P(Conformance, Reduction) { Expect(ReductionCases()); }
TEST_P(Conformance, Resize) { Expect(ResizeCases()); }
TEST_P(Conformance, Scatter) { Expect(ScatterCases()); }
TEST_P(Conformance, Search) { Expect(SearchCases()); }
TEST_P(Conformance, Shape) { Expect(ShapeCases()); }
TEST_P(Conformance, SignAndRounding) { Expect(SignAndRoundingCases()); }
TEST_P(Conformance, Sorting) { Expect(SortingCases()); }
TEST_P(Conformance, Sparse) { Expect(SparseCases()); }
TEST_P(Conformance, Statistics) { Expect(StatisticsCases()); }
TEST_P(Conformance, View) { Expect(ViewCases()); }
TEST_P(Conformance, Warp) { Expect(WarpCases()); }

// Arange has no operand from which a case could reach the builder.
TEST_P(Conformance, Arange) {
  const std::vector<Tensor> five = {T("u8 [0, 0, 0, 0, 0]")};
  const auto arange = [&](const ArangeOptions& options) -> absl::StatusOr<std::vector<Tensor>> {
    Builder builder;
    builder.Placeholder("x", DType::kU8, {"n"});
    builder.Fetch("y", Arange(builder, options));
    SG_ASSIGN_OR_RETURN(const Graph graph, builder.Build());
    SG_ASSIGN_OR_RETURN(const Graph loaded,
                        ParseGraph(Must(SerializeGraph(graph, GraphFormat::kText))));
    return RunCase(loaded, five, device_);
  };
  const std::pair<ArangeOptions, const char*> cases[] = {
      {{.stop = 3}, "i64 [0, 1, 2]"},
      {{.stop = -3}, "i64[0]"},
      {{-2, 5, 3}, "i64 [-2, 1, 4]"},
      {{5, -1, -3}, "i64 [5, 2]"},
      {{1, 5, -1}, "i64[0]"},
      {{.stop = "n"}, "i64 [0, 1, 2, 3, 4]"},
      {{Dim("n") - 1, -1, -2}, "i64 [4, 2, 0]"},
      {{"n", 3}, "i64[0]"},
      {{254, 258, 1, DType::kU8}, "u8 [254, 255, 0, 1]"},
      {{2047, 2051, 1, DType::kF16}, "f16 [2047, 2048, 2048, 2050]"},
      {{INT64_MAX - 2, INT64_MAX}, "i64 [9223372036854775805, 9223372036854775806]"},
  };
  for (const auto& [options, expected] : cases) {
    EXPECT_TRUE(AllSame(arange(options), {T(expected)})) << expected;
  }
  EXPECT_TRUE(Fails(arange({0, 3, 0}), "Arange: step cannot be 0"));
  EXPECT_TRUE(Fails(arange({.stop = "m"}), "Arange: no placeholder has the symbol \"m\""));
  EXPECT_TRUE(Fails(arange({.stop = INT64_MAX}), "overflows 64 bits"));
  EXPECT_TRUE(Fails(arange({INT64_MIN, INT64_MAX}), "overflow"));
}

TEST_P(Conformance, TypeErrorsHaveTheSameWordsWhenSizesAreSymbols) {
  for (const ErrorCase& test :
       Joined(Joined(TypeErrors(), AxisErrors()),
              Joined(Joined(WindowErrors(), ImageErrors()), QuantizationErrors()))) {
    const ::testing::ScopedTrace trace(test.where.file_name(), test.where.line(), "");
    EXPECT_TRUE(Fails(BuildCase(test.op, Parse(test.inputs), Inputs::kStatic), test.message));
    // An error found before the symbols are bound shows them in the types that end its message.
    const std::string rule = test.message.substr(0, test.message.rfind("; "));
    const absl::Status status = BuildAndRun(test, Inputs::kSymbolic);
    // A refusal comes before any size is known.
    if (!saturates() || !absl::IsUnimplemented(status)) EXPECT_TRUE(Fails(status, rule));
  }
}

TEST_P(Conformance, ValueErrorsHaveTheSameWordsAtConstructionAndInARun) {
  for (const ErrorCase& test :
       Joined(Joined(ValueErrors(), IndexErrors()), Joined(RankingErrors(), WarpErrors()))) {
    const ::testing::ScopedTrace trace(test.where.file_name(), test.where.line(), "");
    EXPECT_TRUE(Fails(BuildCase(test.op, Parse(test.inputs), Inputs::kConstants), test.message));
    EXPECT_TRUE(BuildCase(test.op, Parse(test.inputs), Inputs::kStatic).ok());
    for (const Inputs kind : {Inputs::kStatic, Inputs::kSymbolic}) {
      const absl::Status status = BuildAndRun(test, kind);
      EXPECT_TRUE(Fails(status, test.message));
      EXPECT_TRUE(Fails(status, "(node \"y0\")"));
    }
  }
}

TEST_P(Conformance, DividingBytesBy255IsNotMultiplyingByItsReciprocal) {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  const std::vector<Tensor> input = {Must(Tensor::Of<uint8_t>({256}, bytes))};
  const Graph graph = Must(BuildCase(OP(x[0] / 255), input, Inputs::kStatic));
  const Tensor quotients = Must(RunCase(graph, input, device_))[0];
  int differing = 0;
  for (const uint8_t byte : bytes) {
    EXPECT_EQ(quotients.data<float>()[byte], byte / 255.0F);
    differing += quotients.data<float>()[byte] != byte * (1 / 255.0F);
  }
  EXPECT_EQ(differing, 126);
}

TEST_P(Conformance, TheLowestFailingElementIsReported) {
  const Tensor divisors = Repeated(T("i32 [3]"), 300000);
  for (const int at : {299999, 170001, 170000}) divisors.mutable_data<int32_t>()[at] = 0;
  const Op op = OP(Divide(7, x[0], {.mode = DivideMode::kFloor}));
  const std::string words = "integer division by zero at y[170000]";
  EXPECT_TRUE(
      Fails(RunCase(Must(BuildCase(op, {divisors}, Inputs::kStatic)), {divisors}, device_), words));
  EXPECT_TRUE(Fails(BuildCase(op, {divisors}, Inputs::kConstants), words));
}

INSTANTIATE_TEST_SUITE_P(, Conformance, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
