// The closed set of operations that every op lowers to, and that back ends implement.
// evaluate.cc is their executable definition.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/ir/scalar_functions.h"

namespace stillgraph::internal {

using PrimitiveId = int32_t;

// None takes 16-bit floats.
enum class ReduceFn : uint8_t {
  kSum,  // Gives i64, u64 or f64.
  kMin,
  kMax,
  kArgMin,  // Gives the row-major position among the reduced axes, as i64.
  kArgMax,
  kProduct,  // Takes and gives i64, u64 or f64.
  kM2,       // The sum of squared distances from the mean. Takes f32 and gives f64.
};

enum class ScatterFn : uint8_t { kReplace, kAdd, kMin, kMax, kMultiply };

// "sum", "arg_min".
std::string_view NameOf(ReduceFn fn);

// Bit i stands for axis i.
using AxisSet = uint64_t;
constexpr bool Contains(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }
constexpr AxisSet AllAxes(int rank) { return (AxisSet{1} << rank) - 1; }

// Makes the message for a failed Check, given the first failing element and the values of its
// details.
using Describe = std::function<std::string(int64_t element, absl::Span<const Tensor> details)>;

// A position on an axis, where a negative index counts from the end. It may be out of range.
constexpr int64_t FromStart(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

struct Primitive;
struct UserKernel;

namespace prim {

// For each axis of a result, the axis of an input that it runs along.
using SourceAxes = absl::InlinedVector<int, 6>;
inline constexpr int kNoAxis = -1;

// A placeholder's value, or one that the runtime provides: a result of an If, or a value that a
// loop gives.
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

// Applies a scalar function element by element, to operands that all have the result's shape.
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
struct Cumulative {
  bool operator==(const Cumulative&) const = default;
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
struct NonZero {
  bool operator==(const NonZero&) const = default;
};

// [batch..., m, k] by [batch..., k, n], in f32, f64, or 32- or 64-bit integers, which wrap.
// NarrowMatMuls may give it operands of 16-bit floats or of i8, where the back end takes those.
struct MatMul {
  bool operator==(const MatMul&) const = default;
};

// Non-maximum suppression. From f32 boxes [rows, n, 4], each its two lower and then its two upper
// bounds, bools [rows, n] that say which are candidates, and an f32 [1] threshold, it gives bools
// [rows, n]. A candidate is kept unless it overlaps an earlier kept box of its row, as Overlaps in
// boxes.h says. The last input, an i64 [1], is the most that a row keeps.
struct Nms {
  bool operator==(const Nms&) const = default;
};

// From i64 links [k, n], which join each of n nodes to k others, it gives the lowest node that each
// is connected to, as i64 [n]. A link outside 0 to n - 1 joins nothing.
struct Components {
  bool operator==(const Components&) const = default;
};

// Fails the run if its first input is true anywhere. It has no value. The other inputs are the
// details for the message, and are computed only after a failure.
struct Check {
  // Two Checks of one condition count as equal, since only the first could be reported.
  bool operator==(const Check&) const { return true; }
  Describe describe;
};

// Binds a symbol to its input, an i64 of rank 0. The runtime does this between programs, so no back
// end sees one.
struct Measure {
  bool operator==(const Measure&) const = default;
  std::string symbol;
  Dim most;  // It is invalid if there is no bound.
};

// Calls a user's own kernel on its inputs. It has no value, and a KernelResult for each of
// `results` follows it in the graph. The runtime does this between programs, so no back end sees
// either.
struct Kernel {
  // Each call has a UserKernel of its own, so two are never merged.
  bool operator==(const Kernel& other) const { return kernel == other.kernel; }

  std::shared_ptr<const UserKernel> kernel;
  // The outputs at their largest, and then an i64 of rank 0 for each size that the kernel decides.
  std::vector<TensorType> results;
  std::vector<Dim> rooms;  // What each of those sizes is in the outputs.
  bool only_asks;          // Whether the call is only to learn what room the next one needs.
};

// One result of its input, which is a Kernel.
struct KernelResult {
  bool operator==(const KernelResult&) const = default;
  int index;
};

// An operation such as a convolution, for which a back end may have a kernel of its own. It carries
// its decomposition into other primitives, which InlineComposites gives to every other back end.
// Its floats are f32 until NarrowMatMuls has seen them.
struct Composite {
  // What the compiler may assume about the kernel.
  enum Form : uint8_t {
    // Like a Map: the operands and the result have one type, which may be of integers.
    kElementWise,
    // Each row of the result, along the last axis, depends only on the same row of the operand.
    kRowWise,
    // The first operand and the result are images: NCHW in a graph, and NHWC for the kernel.
    kChannelsLast,
    // It changes one or two axes of the first operand, from the attribute `axis` on, and treats the
    // others alike. That operand is contiguous for the kernel, and it and the result may be of
    // narrow
    // integers.
    kAlongAxis,
    // It counts or adds up one operand of integers, which is contiguous for the kernel.
    kCounting,
    // A product of matrices, whose first operand is contiguous for the kernel.
    kProduct,
    // The first operand is rows of features, and the others are the constant tables of trees.
    kForest,
    // Nothing is assumed.
    kOpaque,
    // The operands are a query, a key, a value and any masks, not yet broadcast.
    kAttention,
  };
  struct Attribute {
    bool operator==(const Attribute&) const = default;
    std::string_view name;
    std::variant<bool, int64_t, double, Sizes> value;
  };

  // Decompositions are not compared: the name, the attributes and the types determine them.
  bool operator==(const Composite& other) const {
    return name == other.name && attributes == other.attributes;
  }

  // The attribute must be there.
  template <class T>
  const T& Get(std::string_view attribute) const {
    return std::get<T>(std::ranges::find(attributes, attribute, &Attribute::name)->value);
  }

  std::string_view name;  // A literal, such as "softmax", by which back ends look up their kernels.
  Form form;
  std::vector<Attribute> attributes;
  // Its first primitives stand for the operands, and its last is the result. It is null once the
  // compiler has chosen the kernel.
  std::shared_ptr<const std::deque<Primitive>> decomposition;
};

}  // namespace prim

// Element-wise maps that are applied to the result of a MatMul or a composite while it is still in
// the cache.
struct Epilogue {
  static constexpr int kMaxInstructions = 20, kMaxOperands = 16;

  // Value 0 is that result. Then come the operands, and then the instructions' results, of which
  // the last is kept.
  struct Instruction {
    MapFn fn;
    DType dtype;
    absl::InlinedVector<int, 3> values;
  };

  DType source = DType::kF32;  // The dtype of value 0.
  int operands = 0;            // The operands are the primitive's last inputs, and have its shape.
  std::vector<Instruction> instructions;
};

// For a visitor that treats several kinds alike. Unlike a bare `auto`, it leaves a new kind
// unhandled, so the code does not compile until someone decides what to do with it.
template <class Kind, class... Kinds>
concept OneOf = (std::same_as<Kind, Kinds> || ...);

struct Primitive {
  using Kind = std::variant<prim::Input, prim::Constant, prim::Symbolic, prim::Iota, prim::Map,
                            prim::View, prim::Reshape, prim::Concat, prim::Gather, prim::Scatter,
                            prim::Reduce, prim::Cumulative, prim::Sort, prim::Search, prim::NonZero,
                            prim::MatMul, prim::Nms, prim::Components, prim::Check, prim::Measure,
                            prim::Kernel, prim::KernelResult, prim::Composite>;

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
  // Whether it must run even if nothing reads it.
  bool is_effect() const { return As<prim::Check>() || As<prim::Measure>() || As<prim::Kernel>(); }

  Kind kind;
  TensorType type;
  absl::InlinedVector<PrimitiveId, 3> inputs;  // Each is earlier than this primitive.
  Tensor known;                                // The value of a Constant.
  int node = -1;                               // The node that lowered to it.
  PrimitiveId origin = -1;                     // In a Program, its id in the graph.
  Epilogue epilogue;                           // Empty in a graph. FuseEpilogues fills it in.
};

}  // namespace stillgraph::internal
