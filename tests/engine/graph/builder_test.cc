#include "absl/strings/str_cat.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

std::string Here(std::source_location where = std::source_location::current()) {
  return absl::StrCat(where.file_name(), ":", where.line(), ": ");
}

TEST(Builder, InfersSymbolicTypes) {
  Builder b;
  const Value x = b.Placeholder("x", kU8, {"rows", 3});
  EXPECT_EQ((x / 255).type().ToString(), "f32[rows,3]");
  EXPECT_EQ(Reshape(x, {-1}).type().ToString(), "u8[3*rows]");
  EXPECT_EQ(Reshape(x, {2, -1}).type().ToString(), "u8[2,((3*rows)/2)]");
  EXPECT_EQ(Sum(x, {.axes = {1}, .keepdims = true}).type().ToString(), "u64[rows,1]");
  EXPECT_EQ((x + b.Placeholder("y", kU8, {5, "columns"})).type().ToString(), "u8[5,3]");
  EXPECT_EQ((b.Constant(2) * 1.5).type().ToString(), "f64[]");
  EXPECT_TRUE(b.status().ok());
}

TEST(Builder, AnErrorHasItsPlaceOpRuleAndTypes) {
  Builder b;
  const Value table = b.Placeholder("table", kF64, {2, 2, 3});
  const Value values = b.Placeholder("values", kF64, {2, 3, 5});
  const auto [found, place] = std::pair(SearchSorted(table, values), Here());
  EXPECT_FALSE(found.ok());
  EXPECT_EQ(b.status().code(), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(b.status().message(), place +
                                      "SearchSorted: leading dimensions must match; sorted is "
                                      "f64[2,2,3], values is f64[2,3,5]");
}

TEST(Builder, OperatorsKnowTheirLine) {
  Builder b;
  const Value x = b.Placeholder("x", kU8, {});
  const auto [sum, place] = std::pair(300 + x, Here());
  EXPECT_TRUE(Fails(b.status(), place + "Add: 300 does not fit u8"));
}

TEST(Builder, OneMistakeMakesOneError) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {2});
  const Value bad = x + T("i32 1");
  b.Fetch("y", MinMaxLoc(Sum(bad * x)).max_loc);
  EXPECT_EQ(std::ranges::count(b.status().message(), '\n'), 0);
  b.Fetch("z", Sum(x, {.axes = {4}}));
  EXPECT_EQ(std::ranges::count(b.status().message(), '\n'), 1);
  EXPECT_EQ(b.Build().status(), b.status());
  EXPECT_EQ(Eval(bad, Device::Cpu()).status(), b.status());
}

TEST(Builder, AllocatesNothingByATensorsSize) {
  Builder b;
  const Value table = b.Placeholder("table", kF64, {2, 2, 1LL << 34});
  const Value values = b.Placeholder("values", kF64, {2, 2, 5});
  const double one = 1;
  const Value huge = b.Constant(Tensor::Wrap(&one, {1LL << 20, 1LL << 20}, {0, 0}));
  b.Fetch("a", SearchSorted(table * 2, values));
  b.Fetch("b", Reshape(IsNan(Cast(huge + 1, kI8)), {-1}));
  EXPECT_TRUE(b.Build().ok());
  SearchSorted(table, values, {.out_int32 = true});
  EXPECT_TRUE(Fails(b.status(),
                    "the last dimension of sorted must be below 2^31-1; sorted is "
                    "f64[2,2,17179869184]"));
}

TEST(Builder, RefusesMisuse) {
  const std::vector<std::pair<std::function<void(Builder&)>, std::string>> cases = {
      {[](Builder& b) { b.Placeholder("", kF32, {}); }, "\"\" is not a name"},
      {[](Builder& b) { b.Placeholder("a\nb", kF32, {}); }, R"("a\nb" is not a name)"},
      {[](Builder& b) { b.Placeholder("\xFF", kF32, {}); }, R"("\377" is not a name)"},
      {[](Builder& b) { b.Placeholder("x", kF32, {""}); }, "symbol: \"\" is not a name"},
      {[](Builder& b) { b.Placeholder("x", kF32, {-1}); }, "name an unknown size with a symbol"},
      {[](Builder& b) { b.Placeholder("x", kF32, {1LL << 62}); }, "overflows 64 bits"},
      {[](Builder& b) { b.Placeholder("x", kF32, {2}, T("f32 [1]")); },
       "placeholder \"x\": default: expected f32[2], got f32[1]"},
      {[](Builder& b) { b.Name("x", b.Placeholder("x", kF32, {}) + 1); },
       "the name \"x\" is already taken"},
      {[](Builder& b) { b.Constant(Tensor()); }, "a constant cannot be the null tensor"},
      {[](Builder& b) { b.Constant(Tensor::Of<float>({2}, {1})); }, "f32[2] takes 2 values, not 1"},
      {[](Builder& b) { b.Fetch("y", Value()); }, "the Value was never assigned"},
      {[](Builder& b) { b.Constant(1) + Builder().Constant(2); }, "belongs to another Builder"},
      {[](Builder& b) { b.Fetch("y", Abs(T("f32 1"))); },
       "Abs: at least one operand must be a Value"},
      {[](Builder& b) { ReshapeTo(1, b.Placeholder("s", kI64, {"n"})); },
       "must have a fixed length"},
      {[](Builder& b) {
         const Value shape = b.Placeholder("s", kI64, {"r"});
         SparseReshape(b.Placeholder("i", kI64, {"n", "r"}), shape, shape);
       },
       "must be numbers, not symbols"},
      {[](Builder& b) {
         b.Placeholder("x", kU8, {1LL << 40, 1}) + b.Placeholder("y", kU8, {1LL << 40});
       },
       "Add: u8[1099511627776,1099511627776] is too large"},
  };
  for (const auto& [misuse, words] : cases) {
    Builder b;
    misuse(b);
    EXPECT_TRUE(Fails(b.Build(), words));
  }
}

TEST(Builder, GeneratedNamesGiveWayToTheUsers) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {});
  b.Fetch("Abs_0", Abs(x) + x);
  const Graph graph = Must(b.Build());
  const NamedTensors fetched =
      Must(Executor(Device::Cpu()).Run(graph, {{"x", T("i32 -2")}}, {"Abs_0", "Abs_1"}));
  EXPECT_TRUE(Same(fetched["Abs_0"], T("i32 0")));
  EXPECT_TRUE(Same(fetched["Abs_1"], T("i32 2")));
}

TEST(Builder, AGraphIsASnapshotAndValuesOutliveTheBuilder) {
  std::optional<Builder> b(std::in_place);
  const Value two = b->Fetch("two", b->Constant(T("f32 2")));
  const Graph graph = Must(b->Build());
  b->Fetch("four", two * two);
  b.reset();
  EXPECT_EQ(graph.fetches(), std::vector<std::string>{"two"});
  EXPECT_EQ(graph.TypeOf("four").status().code(), absl::StatusCode::kNotFound);
  EXPECT_TRUE(Same(Must(Eval(two + 1, Device::Cpu())), T("f32 3")));
}

TEST(Builder, AnyAxisOfAPoisonedValueMayBeRead) {
  Builder b;
  const Value poisoned = NonZero(b.Placeholder("x", DType::kF32, {}));
  const absl::Status first = b.status();
  Arange(b, {.stop = poisoned.shape()[7]});
  EXPECT_EQ(b.status(), first);
}

TEST(Builder, ARangeNeedsItsStop) {
  Builder b;
  Arange(b, {5});
  EXPECT_TRUE(Fails(b.status(), "attribute \"stop\" is required"));
}

}  // namespace
}  // namespace stillgraph::test
