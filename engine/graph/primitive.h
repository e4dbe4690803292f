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
// Cast, Select and the three classifications take 16-bit floats.
enum class MapFn : uint8_t {
  kAdd,  // Integer arithmetic wraps.
  kSubtract,
  kMultiply,
  kDivide,       // Integers truncate, and take a divisor of 0 for 1.
  kFloorDivide,  // Integers only.
  kMinimum,      // As Smaller and Larger in element.h.
  kMaximum,
  kAbs,
  kFloor,  // Floats only, as are the next five.
  kTruncate,
  kRoundEven,
  kIsNan,
  kIsInf,
  kIsFinite,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kAnd,  // Bools only.
  kOr,
  kSelect,  // condition, if true, if false.
  kCast,    // As Convert in element.h.
};

// None takes 16-bit floats.
enum class ReduceFn : uint8_t {
  kSum,  // Gives i64, u64 or f64.
  kMin,
  kMax,
  kArgMin,  // Gives the row-major position among the reduced axes, as i64.
  kArgMax,
};

// Bit i stands for axis i.
using AxisSet = uint64_t;
constexpr bool Contains(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }
constexpr AxisSet AllAxes(int rank) { return (AxisSet{1} << rank) - 1; }

// Words for a failed Check, given the first failing element and the values of its details.
using Describe = std::function<std::string(int64_t element, absl::Span<const Tensor> details)>;

namespace prim {

// A placeholder's value.
struct Input {};

// The tensor in Primitive::known.
struct Constant {};

// A small i64 tensor whose elements are known as soon as sizes are bound.
struct Symbolic {
  std::vector<Dim> elements;
};

// Element by element, on operands that all have the result's shape.
struct Map {
  MapFn fn;
};

// Slices, transposes and broadcasts. The result's origin is the input's position `start`, and a
// step along the result's axis i is a step along the input's axis `source[i]`.
struct View {
  static constexpr int kBroadcast = -1;  // As a source: the step leads nowhere.
  Shape start;
  absl::InlinedVector<int, 6> source;
};

// The same elements in row-major order.
struct Reshape {};

struct Concat {
  int axis;
};

// The result lacks the reduced axes.
struct Reduce {
  ReduceFn fn;
  AxisSet axes;
};

// For a table [rows, n] and values [rows, m], counts the elements of its row that are below each
// value, or with `right` not above it. NaN is largest. Gives i32 or i64.
struct Search {
  bool right;
};

// Fails the run if its first input is true anywhere. It has no value. The other inputs are the
// details for the message, and are computed only after a failure.
struct Check {
  Describe describe;
};

}  // namespace prim

struct Primitive {
  template <class Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&kind);
  }

  std::variant<prim::Input, prim::Constant, prim::Symbolic, prim::Map, prim::View, prim::Reshape,
               prim::Concat, prim::Reduce, prim::Search, prim::Check>
      kind;
  TensorType type;
  absl::InlinedVector<PrimitiveId, 3> inputs;  // Each is earlier than this primitive.
  Tensor known;                                // The value of a Constant.
  int node = -1;                               // The node that lowered to it.
};

}  // namespace stillgraph::internal
