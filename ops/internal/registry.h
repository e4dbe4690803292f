// Every standard op, by family. The tables are explicit because a static initialiser that
// registered an op would be dropped from a static library.
#pragma once

#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::internal {

OpRegistry ArithmeticOps();
OpRegistry BoxOps();
OpRegistry CastOps();
OpRegistry ComparisonOps();
OpRegistry ControlOps();
OpRegistry ConvolutionOps();
OpRegistry FilterOps();
OpRegistry FourierOps();
OpRegistry ImageOps();
OpRegistry IndexingOps();
OpRegistry LayerOps();
OpRegistry LogicOps();
OpRegistry MathOps();
OpRegistry MeasureOps();
OpRegistry MorphologyOps();
OpRegistry NormalisationOps();
OpRegistry PieceOps();
OpRegistry PoolingOps();
OpRegistry QuantizationOps();
OpRegistry RandomOps();
OpRegistry RankingOps();
OpRegistry ReductionOps();
OpRegistry ResizeOps();
OpRegistry SearchOps();
OpRegistry ShapeOps();
OpRegistry SortingOps();
OpRegistry SparseOps();
OpRegistry TreeOps();
OpRegistry WarpOps();

// A section of the op reference.
struct OpFamily {
  std::string_view title;
  std::string_view header;
  OpRegistry (*ops)();
  std::string_view doc;
};

absl::Span<const OpFamily> OpFamilies();

// The ops of all the families.
OpRegistry StandardOps();

}  // namespace stillgraph::internal
