// What converters do with Values, beyond the public ops. Errors are thrown, as in failure.h, or are
// left with the builder.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/op_def.h"
#include "stillgraph/ops/arithmetic.h"
#include "stillgraph/ops/cast.h"
#include "stillgraph/ops/comparison.h"
#include "stillgraph/ops/control.h"
#include "stillgraph/ops/import/failure.h"
#include "stillgraph/ops/indexing.h"
#include "stillgraph/ops/layers.h"
#include "stillgraph/ops/logic.h"
#include "stillgraph/ops/math.h"
#include "stillgraph/ops/pieces.h"
#include "stillgraph/ops/reduction.h"
#include "stillgraph/ops/shape.h"
#include "stillgraph/ops/sorting.h"

namespace stillgraph::importer {

using Ints = std::vector<int64_t>;
using enum DType;

// Shapes. A negative axis counts from the end.
int Rank(const Value& x);
int AxisIn(int rank, int64_t axis);
Dim SizeOf(const Value& x, int64_t axis);
// The length of a list that decides a rank or a number of axes, which must be a number. `subject`
// is for the refusal.
int64_t FixedSize(const Value& x, int64_t axis, std::string_view subject);
Shape ShapePart(const Value& x, int begin, int end);
inline Shape ShapeFrom(const Value& x, int begin) { return ShapePart(x, begin, Rank(x)); }
Shape Joined(std::initializer_list<Shape> parts);
Dim Count(const Shape& shape);
// From `begin` up to `end`.
Ints AxisRange(int64_t begin, int64_t end);

// Elements that are known at construction.
std::optional<Shape> KnownDims(const Value& x);
std::optional<Ints> KnownInts(const Value& x);
std::optional<std::vector<double>> KnownReals(const Value& x);
// The elements of a list of sizes. Those that are not known are symbols, which the run binds.
Shape SizesIn(Builder& builder, const Value& sizes);

// The node that made a value.
struct Producer {
  std::optional<int64_t> Int(std::string_view name) const;

  const internal::OpDef* op;
  std::vector<Value> inputs;  // One that is left out is not ok().
  std::vector<internal::Attr> attrs;
};
// Nothing for a constant or a placeholder, or if `op` names another standard op. The caller may
// read past x to these inputs, so x can no longer be fed.
std::optional<Producer> ProducerOf(const Value& x, std::string_view op = "");
// Whether it is a constant or a placeholder, which no run computes.
bool IsStored(const Value& x);

// New values.
Value ListOf(Builder& builder, const Ints& numbers);
Value Number(Builder& builder, const Dim& size, DType dtype = kI64);
Value Iota(Builder& builder, const Dim& count, DType dtype = kI64);
Value Filled(Builder& builder, const Scalar& number, DType dtype, const Shape& shape = {});
// The position on `axis` of each element of a tensor like `x`, laid out to broadcast against it.
Value PositionsAlong(Builder& builder, const Value& x, int axis);

// These add no node if there is nothing to do.
Value CastTo(const Value& x, DType dtype);
// The 16-bit floats as f32, for a formula that should round once.
Value Wide(const Value& x);
Value Reshaped(const Value& x, const Shape& shape);
Value Flat(const Value& x);
Value Scaled(const Value& x, double factor);

// What to divide f64 numbers of up to `largest` by, so that their pth powers neither overflow nor
// vanish. It is 1 for all ordinary numbers, whose bits so stay as they are.
Value UnitFor(const Value& largest, double p);

// The p-norm, in f64. Its powers neither overflow nor vanish.
Value Norm(const Value& x, int64_t p, const ReduceOptions& options);

// Appends `count` axes of size 1.
Value Trailing(const Value& x, int count);
// At selects one position and drops the axis. Part selects a range, which must lie within the axis.
Value At(const Value& x, int64_t axis, const Dim& position);
Value Part(const Value& x, int64_t axis, const Dim& begin, const Dim& count);
Value MoveAxis(const Value& x, int64_t from, int64_t to);
// Gather on axis 0. Of a table of nibbles it unpacks only those rows.
Value RowsOf(const Value& table, const Value& ids);
// The slices of the last axis.
std::vector<Value> Columns(const Value& x);
// Pads one axis.
Value PadAxis(const Value& x, int64_t axis, const Dim& before, const Dim& after,
              const Operand& value = std::nullopt);

// Row-major positions in `shape`, from indices for each axis, which are checked and may be
// negative.
Value FlatIndices(Builder& builder, absl::Span<const Value> indices, const Shape& shape);

// For indices that ONNX does not count from the end, as our own ops would.
Value RequireNotNegative(const Value& indices, std::string_view subject);

// `x`, provided that the two sizes are equal.
Value RequireEqual(Builder& builder, const Dim& a, const Dim& b, const Value& x,
                   std::string_view rule);

}  // namespace stillgraph::importer
