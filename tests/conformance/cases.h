// The tables of the conformance suite. Expected values come from the written semantics, from
// arithmetic by hand, or from NumPy; never from stillgraph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "stillgraph/stillgraph.h"

namespace stillgraph::test {

using In = const std::vector<Value>&;

struct Out : std::vector<Value> {
  using vector::vector;
  Out(const Value& only) : vector{only} {}
  Out(std::vector<Value> all) : vector(std::move(all)) {}
  Out(const TopKResult& r) : vector{r.values, r.indices} {}
  Out(const SparseReshapeResult& r) : vector{r.indices, r.shape} {}
  Out(const Quantized& r) : vector{r.integers, r.scale, r.zero_point} {}
  Out(const MinMaxResult& r) : vector{r.min, r.max} {}
  Out(const MinMaxLocResult& r) : vector{r.min, r.max, r.min_loc, r.max_loc} {}
  Out(const ComponentsResult& r) : vector{r.labels, r.stats, r.centroids} {}
};

using Op = std::function<Out(In)>;

// The op of a case, as an expression in its inputs x[0], x[1], ...
#define OP(...) [=](In x) -> Out { return __VA_ARGS__; }

// Tensors are written as for test::T.
struct Case {
  Op op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The inputs that go row by row with the first output: bit i stands for input i. The case also
  // runs with those rows repeated to many lengths. By default, all if all have as many rows.
  int row_inputs = -1;
  // The inputs whose sizes the op must know, and which therefore never get a symbol.
  int fixed_inputs = 0;
  std::source_location where = std::source_location::current();
};

inline constexpr int kNotByRows = 0;

// For a table in which rows seldom stand alone: only the cases that name their row inputs have any.
inline std::vector<Case> ByRowsOnlyIfMarked(std::vector<Case> cases) {
  for (Case& test : cases) test.row_inputs = std::max(test.row_inputs, kNotByRows);
  return cases;
}

struct ErrorCase {
  Op op;
  std::vector<std::string> inputs;
  std::string message;  // From the op's name on, or a part of that.
  int fixed_inputs = 0;
  std::source_location where = std::source_location::current();
};

std::vector<Case> ArithmeticCases();
std::vector<Case> BoxCases();
std::vector<Case> CastCases();
std::vector<Case> ComparisonCases();
std::vector<Case> ComponentCases();
std::vector<Case> ControlCases();
std::vector<Case> ConvolutionCases();
std::vector<Case> CumulativeCases();
std::vector<Case> EqualityCases();
std::vector<Case> ExtremeCases();
std::vector<Case> FilterCases();
std::vector<Case> GatherCases();
std::vector<Case> ImageCases();
std::vector<Case> LayerCases();
std::vector<Case> LogicCases();
std::vector<Case> MathCases();
std::vector<Case> MeasureCases();
std::vector<Case> MorphologyCases();
std::vector<Case> PieceCases();
std::vector<Case> PoolingCases();
std::vector<Case> PowerAndRemainderCases();
std::vector<Case> ProductAndNormCases();
std::vector<Case> QuantizationCases();
std::vector<Case> RankingCases();
std::vector<Case> ReductionCases();
std::vector<Case> ResizeCases();
std::vector<Case> ScatterCases();
std::vector<Case> SearchCases();
std::vector<Case> ShapeCases();
std::vector<Case> SignAndRoundingCases();
std::vector<Case> SortingCases();
std::vector<Case> SparseCases();
std::vector<Case> StatisticsCases();
std::vector<Case> ViewCases();
std::vector<Case> WarpCases();

// Found from types, so at construction unless sizes are symbols.
std::vector<ErrorCase> TypeErrors();
std::vector<ErrorCase> AxisErrors();
std::vector<ErrorCase> WindowErrors();
std::vector<ErrorCase> ImageErrors();
std::vector<ErrorCase> QuantizationErrors();
// Found from values, so at construction only if the inputs are constants.
std::vector<ErrorCase> ValueErrors();
std::vector<ErrorCase> IndexErrors();
std::vector<ErrorCase> RankingErrors();
std::vector<ErrorCase> WarpErrors();

}  // namespace stillgraph::test
