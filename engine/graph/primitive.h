// The closed set of operations that every op lowers to, and that back ends implement.
// evaluate.cc is their executable definition.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

using PrimitiveId = int32_t;

// What a Map computes for each element. Operands share one dtype, Select's condition aside. Only
// the casts, Select and the three classifications take 16-bit floats.
enum class MapFn : uint8_t {
  kAdd,  // Integer arithmetic wraps.
  kSubtract,
  kMultiply,
  kDivide,   // Integers truncate, and take a divisor of 0 for 1.
  kMinimum,  // As Smaller and Larger in element.h.
  kMaximum,
  kAbs,
  kPow,  // An integer exponent is read as unsigned. On floats it is bounded, not exact.

  // Integers only; the last three take bools too.
  kFloorDivide,
  kShiftLeft,  // The count is read as unsigned. The width or more gives 0, or the sign.
  kShiftRight,
  kAnd,
  kOr,
  kXor,

  // Floats only.
  kNegate,
  kFloor,
  kCeil,
  kTruncate,
  kRoundEven,
  kSqrt,
  kCopySign,
  kRemainder,  // With the sign of the divisor.

  // Floats only, and bounded: a back end may differ from evaluate_map.cc by a few ULP.
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kLog2,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kAtan2,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kHypot,
  kErf,
  kSigmoid,
  kGelu,
  kGeluTanh,

  // These give bools. The three classifications are for floats only.
  kIsNan,
  kIsInf,
  kIsFinite,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,

  kSelect,   // condition, if true, if false.
  kCast,     // As Convert in element.h.
  kBitCast,  // To a dtype of the same width. Neither is bool.
};

constexpr bool IsPredicate(MapFn fn) { return fn >= MapFn::kIsNan && fn <= MapFn::kLessEqual; }

// None takes 16-bit floats.
enum class ReduceFn : uint8_t {
  kSum,  // Gives i64, u64 or f64.
  kMin,
  kMax,
  kArgMin,  // Gives the row-major position among the reduced axes, as i64.
  kArgMax,
  kProduct,  // Takes and gives i64, u64 or f64.
  kSpread,   // The sum of squared distances from the mean. Takes f32 and gives f64.
};

enum class ScatterFn : uint8_t { kReplace, kAdd, kMin, kMax, kMultiply };

// "add", "arg_min".
std::string_view NameOf(MapFn fn);
std::string_view NameOf(ReduceFn fn);

// Bit i stands for axis i.
using AxisSet = uint64_t;
constexpr bool Contains(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }
constexpr AxisSet AllAxes(int rank) { return (AxisSet{1} << rank) - 1; }

// Words for a failed Check, given the first failing element and the values of its details.
using Describe = std::function<std::string(int64_t element, absl::Span<const Tensor> details)>;

// A position on an axis, where a negative index counts from the end. It may be out of range.
constexpr int64_t FromStart(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

namespace prim {

// For each axis of a result, the axis of an input that it runs along.
using SourceAxes = absl::InlinedVector<int, 6>;
inline constexpr int kNoAxis = -1;

// A placeholder's value.
struct Input {
  bool operator==(const Input&) const = default;
};

// The tensor in Primitive::known.
struct Constant {
  bool operator==(const Constant&) const = default;
};

// A small i64 tensor whose elements are known as soon as sizes are bound.
struct Symbolic {
  bool operator==(const Symbolic&) const = default;
  std::vector<Dim> elements;
};

// 0, 1, 2 and so on, as i64 of rank 1.
struct Iota {
  bool operator==(const Iota&) const = default;
};

// Element by element, on operands that all have the result's shape.
struct Map {
  bool operator==(const Map&) const = default;
  MapFn fn;
};

// Slices, transposes and broadcasts. The result's origin is the input's position `start`, and a
// step along the result's axis i is `steps[i]` steps along the input's axis `source[i]`.
struct View {
  bool operator==(const View&) const = default;
  Shape start;
  SourceAxes source;
  Shape steps;
};

// The same elements in row-major order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

struct Concat {
  bool operator==(const Concat&) const = default;
  int axis;
};

// From a table, and i32 or i64 indices in the result's shape. An element's index gives its position
// on the table's `axis`, and `source` leads to the rest. An index out of range is clamped, and an
// empty axis gives zeros.
struct Gather {
  bool operator==(const Gather&) const = default;
  int axis;
  SourceAxes source;
};

// A base [outer, n, inner], into which updates [outer, m, inner] go at i64 indices [m], in order.
// An index out of range is skipped. No 16-bit floats; f32 updates may be added to an f64 base.
struct Scatter {
  bool operator==(const Scatter&) const = default;
  ScatterFn fn;
};

// The result lacks the reduced axes.
struct Reduce {
  bool operator==(const Reduce&) const = default;
  ReduceFn fn;
  AxisSet axes;
};

// Running sums or products along the middle axis of [outer, n, inner], in order. Takes and gives
// i64, u64, f32 or f64; floats run in f64.
struct Scan {
  bool operator==(const Scan&) const = default;
  bool multiplies;
};

// For [rows, n], the i64 positions [rows, k] of the first k elements of each row in sorted order.
// Stable; NaN is largest, and the zeros tie. No 16-bit floats.
struct Sort {
  bool operator==(const Sort&) const = default;
  bool descending;
};

// For a table [rows, n] and values [rows, m], counts the elements of its row that are below each
// value, or with `right` not above it. NaN is largest. Gives i32 or i64.
struct Search {
  bool operator==(const Search&) const = default;
  bool right;
};

// The i64 positions at which a rank-1 bool tensor is true. The result has room for just those.
struct Positions {
  bool operator==(const Positions&) const = default;
};

// [batch..., m, k] by [batch..., k, n], in f32, f64, or 32- or 64-bit integers, which wrap.
// For a back end that asks for composites, f32 may also be multiplied by a constant 16-bit float.
struct MatMul {
  bool operator==(const MatMul&) const = default;
};

// Greedy suppression of overlapping boxes. From f32 boxes [rows, n, 4], each its two lower and then
// its two upper bounds, bools [rows, n] that say which are candidates, and an f32 [1] threshold, it
// gives bools [rows, n]. A candidate is kept unless it overlaps an earlier kept box of its row, as
// Overlaps in boxes.h says. A row keeps at most the i64 [1] that is the last input.
struct Suppress {
  bool operator==(const Suppress&) const = default;
};

// Fails the run if its first input is true anywhere. It has no value. The other inputs are the
// details for the message, and are computed only after a failure.
struct Check {
  // Of two on one condition, only the first can be reported.
  bool operator==(const Check&) const { return true; }
  Describe describe;
};

// Binds a symbol to its input, an i64 of rank 0. The runtime does this between programs, so no back
// end sees one.
struct Measure {
  bool operator==(const Measure&) const = default;
  std::string symbol;
  Dim most;
};

// The rest are composites: shorter ways to say, in f32, what the primitives above can. Only a back
// end that asks for them meets any.

// Of x [batch, channels, ...] by weights [filters, channels / groups, ...] of fixed sizes, on one
// or two axes. In a graph, a third input is the same value spelled out. In a program, x and the
// result have their channels last.
struct Conv {
  bool operator==(const Conv&) const = default;
  int64_t groups;
  Sizes stride, dilation, before;
};

// Along the last axis.
struct Softmax {
  bool operator==(const Softmax&) const = default;
};

// Each element's distance from the mean of its row, over sqrt(variance + epsilon).
struct Standardise {
  bool operator==(const Standardise&) const = default;
  double epsilon;
  // As exporters write it: all but the sums is in f32, and the last step is a division.
  bool stepwise;
};

}  // namespace prim

// Maps that go on from the result of a MatMul or a composite while it is still in the cache.
struct Epilogue {
  static constexpr int kMostSteps = 12, kMostOperands = 12;

  // Value 0 is that result. Then come the operands, and then the steps, of which the last is kept.
  struct Step {
    MapFn fn;
    DType dtype;
    absl::InlinedVector<int, 3> values;
  };

  int operands = 0;  // They are the primitive's last inputs, and have its shape.
  std::vector<Step> steps;
};

struct Primitive {
  using Kind = std::variant<prim::Input, prim::Constant, prim::Symbolic, prim::Iota, prim::Map,
                            prim::View, prim::Reshape, prim::Concat, prim::Gather, prim::Scatter,
                            prim::Reduce, prim::Scan, prim::Sort, prim::Search, prim::Positions,
                            prim::MatMul, prim::Suppress, prim::Check, prim::Measure, prim::Conv,
                            prim::Softmax, prim::Standardise>;

  template <class Alternative>
  const Alternative* As() const {
    return std::get_if<Alternative>(&kind);
  }
  // "matmul".
  std::string_view name() const;
  // A View or a Reshape: another way to address its input's memory.
  bool is_alias() const { return As<prim::View>() || As<prim::Reshape>(); }
  // Whether its elements are known before a run, as numbers or as Dims.
  bool is_known() const { return As<prim::Constant>() || As<prim::Symbolic>(); }
  // It runs though nothing reads it.
  bool is_effect() const { return As<prim::Check>() || As<prim::Measure>(); }

  Kind kind;
  TensorType type;
  absl::InlinedVector<PrimitiveId, 3> inputs;  // Each is earlier than this primitive.
  Tensor known;                                // The value of a Constant.
  int node = -1;                               // The node that lowered to it.
  PrimitiveId origin = -1;                     // In a Program, its id in the graph.
  Epilogue epilogue;                           // Only a Program has any.
};

}  // namespace stillgraph::internal
