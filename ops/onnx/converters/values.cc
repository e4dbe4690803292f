#include "stillgraph/ops/onnx/converters/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/engine/ir/size_elements.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/quantization.h"

namespace stillgraph::importer {
namespace {

using internal::ValueAccess;

// A longer constant is never a list of sizes, axes or scales.
constexpr int64_t kMaxListed = 1 << 16;

const internal::Primitive* PrimitiveOf(const Value& x) {
  if (!x.ok()) return nullptr;
  const internal::GraphData& graph = ValueAccess::AssemblerOf(x)->data();
  return &graph.primitives[graph.values[ValueAccess::IdOf(x)].primitive];
}

std::optional<Tensor> KnownTensor(const Value& x) {
  const internal::Primitive* primitive = PrimitiveOf(x);
  if (primitive == nullptr) return std::nullopt;
  if (Count(x.shape()) == 0) return OrThrow(Tensor::Empty(x.dtype(), {0}));
  if (primitive->known.is_null() || primitive->known.element_count() > kMaxListed)
    return std::nullopt;
  return OrThrow(internal::InMemory(primitive->known));
}

}  // namespace

int Rank(const Value& x) { return static_cast<int>(x.shape().size()); }

int AxisIn(int rank, int64_t axis) {
  if (axis < -rank || axis >= rank) Fail("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dim SizeOf(const Value& x, int64_t axis) { return x.shape()[AxisIn(Rank(x), axis)]; }

int64_t FixedSize(const Value& x, int64_t axis, std::string_view subject) {
  constexpr int64_t kMaxLength = 4096;
  const Dim size = SizeOf(x, axis);
  if (!size.size()) {
    throw Failure{absl::UnimplementedError(absl::StrCat(
        subject, " whose size is ", size,
        " and not a number is not supported; fix that with the option sizes, or with --dim"))};
  }
  if (*size.size() > kMaxLength) Refuse(subject, " of more than ", kMaxLength);
  return *size.size();
}

Shape ShapePart(const Value& x, int begin, int end) {
  const Shape shape = x.shape();
  if (begin < 0 || begin > end || end > Rank(x)) Fail(x.type(), " has too few axes");
  return {shape.begin() + begin, shape.begin() + end};
}

Shape Joined(std::initializer_list<Shape> parts) {
  Shape whole;
  for (const Shape& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Dim Count(const Shape& shape) { return internal::ElementCount(shape); }

Ints AxisRange(int64_t begin, int64_t end) {
  Ints axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::optional<Shape> KnownDims(const Value& x) {
  if (const std::optional<Ints> numbers = KnownInts(x))
    return Shape(numbers->begin(), numbers->end());
  if (!x.ok() || !IsInteger(x.dtype()) || !internal::IsSmall(x.type())) return std::nullopt;
  const internal::GraphData& graph = ValueAccess::AssemblerOf(x)->data();
  const std::vector<Dim> sizes =
      internal::SizesIn(graph.primitives, graph.values[ValueAccess::IdOf(x)].primitive);
  if (!std::ranges::all_of(sizes, internal::DimAlgebra::IsValid)) return std::nullopt;
  return Shape(sizes.begin(), sizes.end());
}

std::optional<Ints> KnownInts(const Value& x) {
  const std::optional<Tensor> known = KnownTensor(x);
  if (!known || !IsInteger(x.dtype())) return std::nullopt;
  const Sizes numbers = internal::IntegersOf(*known);
  return Ints(numbers.begin(), numbers.end());
}

std::optional<std::vector<double>> KnownReals(const Value& x) {
  const std::optional<Tensor> known = KnownTensor(x);
  if (!known) return std::nullopt;
  std::vector<double> numbers(known->element_count());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = std::visit([](auto number) { return static_cast<double>(number); },
                            internal::ScalarAt(*known, i).value());
  }
  return numbers;
}

std::optional<int64_t> Producer::Int(std::string_view name) const {
  const auto* number = internal::FindAttr<int64_t>(attrs, name);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<Producer> ProducerOf(const Value& x, std::string_view op) {
  if (!x.ok()) return std::nullopt;
  const auto& assembler = ValueAccess::AssemblerOf(x);
  const int index = assembler->data().values[ValueAccess::IdOf(x)].node;
  if (index < 0) return std::nullopt;
  const internal::Node& node = assembler->data().nodes[index];
  if (!op.empty() && node.op->name != op) return std::nullopt;
  assembler->MarkMerged(ValueAccess::IdOf(x));
  Producer producer{.op = node.op, .attrs = node.attrs};
  for (const internal::ValueId input : node.inputs)
    producer.inputs.push_back(input == internal::kOmitted ? Value()
                                                          : ValueAccess::Make(assembler, input));
  return producer;
}

bool IsStored(const Value& x) {
  if (!x.ok() || !PrimitiveOf(x)->inputs.empty()) return false;
  // The result of an If or a loop has no inputs either.
  return !PrimitiveOf(x)->As<internal::prim::Input>() || PrimitiveOf(x)->node < 0;
}

Value RowsOf(const Value& table, const Value& ids) {
  const std::optional<Producer> nibbles = ProducerOf(table, "UnpackNibbles");
  if (!nibbles || Rank(table) < 2 || Rank(nibbles->inputs[0]) != Rank(table))
    return Gather(table, ids);
  return UnpackNibbles(Gather(nibbles->inputs[0], ids), Joined({ids.shape(), ShapeFrom(table, 1)}));
}

Shape SizesIn(Builder& builder, const Value& sizes) {
  if (!IsInteger(sizes.dtype())) Fail("sizes must be integers, not ", sizes.type());
  if (std::optional<Shape> known = KnownDims(sizes)) return *std::move(known);
  const Value open = BroadcastToSizes(Filled(builder, false, kBool), Flat(CastTo(sizes, kI64)));
  if (!open.ok()) Fail("the sizes cannot be read");
  return open.shape();
}

Value ListOf(Builder& builder, const Ints& numbers) {
  return builder.Constant(Tensor::Of<int64_t>({std::ssize(numbers)}, numbers));
}

Value Number(Builder& builder, const Dim& size, DType dtype) {
  if (size.size()) return Filled(builder, *size.size(), dtype);
  return CastTo(Squeeze(Arange(builder, {.start = size, .stop = size + 1}), 0), dtype);
}

Value Iota(Builder& builder, const Dim& count, DType dtype) {
  return Arange(builder, {.stop = count, .dtype = dtype});
}

Value Filled(Builder& builder, const Scalar& number, DType dtype, const Shape& shape) {
  const Value one = builder.Constant(internal::TensorFrom(number, dtype));
  return shape.empty() ? one : BroadcastTo(one, shape);
}

Value PositionsAlong(Builder& builder, const Value& x, int axis) {
  return Trailing(Iota(builder, SizeOf(x, axis)), Rank(x) - 1 - axis);
}

Value CastTo(const Value& x, DType dtype) { return x.dtype() == dtype ? x : Cast(x, dtype); }

Value Wide(const Value& x) { return CastTo(x, internal::ComputeDType(x.dtype())); }

Value Reshaped(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : Reshape(x, shape);
}

Value Flat(const Value& x) { return Reshaped(x, {Count(x.shape())}); }

Value Scaled(const Value& x, double factor) {
  return factor == 1 ? x : CastTo(x * factor, x.dtype());
}

Value UnitFor(const Value& largest, double p) {
  const double reach = std::exp2(900 / p);
  const Value usable = Where(IsFinite(largest), Where(largest > 0, largest, 1), 1);
  return Where(usable > reach, usable, Where(usable < 1 / reach, usable, 1));
}

Value Norm(const Value& x, int64_t p, const ReduceOptions& options) {
  const auto norm = [&](const Value& terms) {
    if (p == 1) return Sum(Abs(terms), options);
    if (p == 2) return Sqrt(Sum(Square(terms), options));
    return Pow(Sum(Pow(Abs(terms), p), options), 1.0 / p);
  };
  const Value wide = CastTo(x, kF64);
  // An f64 holds the sixth power of any narrower number.
  if (p <= (x.dtype() == kF64 ? 1 : 6)) return norm(wide);

  const Value unit = UnitFor(Max(Abs(wide), {options.axes, true}), static_cast<double>(p));
  const Value scaled = norm(wide / unit);
  return scaled * Reshaped(unit, scaled.shape());
}

Value Trailing(const Value& x, int count) {
  return Reshaped(x, Joined({x.shape(), Shape(std::max(count, 0), 1)}));
}

Value At(const Value& x, int64_t axis, const Dim& position) {
  return Squeeze(Part(x, axis, position, 1), axis);
}

Value Part(const Value& x, int64_t axis, const Dim& begin, const Dim& count) {
  if (begin == 0 && count == SizeOf(x, axis)) return x;
  if (begin.size().value_or(0) < 0 || count.size().value_or(0) < 0) {
    Fail("more is cut from axis ", axis, " than ", x.type(), " has");
  }
  const Value part = Slice(x, {.axis = axis, .begin = begin, .end = begin + count});
  Shape shape = x.shape();
  shape[AxisIn(Rank(x), axis)] = count;
  return Reshaped(part, shape);
}

Value MoveAxis(const Value& x, int64_t from, int64_t to) {
  from = AxisIn(Rank(x), from);
  to = AxisIn(Rank(x), to);
  Ints order = AxisRange(0, Rank(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return from == to ? x : Transpose(x, order);
}

std::vector<Value> Columns(const Value& x) {
  std::vector<Value> columns(FixedSize(x, -1, "a last axis"));
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = At(x, -1, i);
  return columns;
}

Value PadAxis(const Value& x, int64_t axis, const Dim& before, const Dim& after,
              const Operand& value) {
  if (before == 0 && after == 0) return x;
  PadOptions options{.before = Shape(Rank(x)), .after = Shape(Rank(x)), .value = value};
  options.before[AxisIn(Rank(x), axis)] = before;
  options.after[AxisIn(Rank(x), axis)] = after;
  return Pad(x, options);
}

Value FlatIndices(Builder& builder, absl::Span<const Value> indices, const Shape& shape) {
  if (indices.size() != shape.size()) {
    Fail("an index has ", indices.size(), " entries, for ", shape.size(), " axes");
  }
  Value flat = Filled(builder, 0, kI64);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // Reading a table of the positions checks each, and counts negative ones from the end.
    const Value position = Gather(Iota(builder, shape[axis]), indices[axis]);
    flat = axis == 0 ? position : flat * Number(builder, shape[axis]) + position;
  }
  return flat;
}

Value RequireNotNegative(const Value& indices, std::string_view subject) {
  return Assert(indices >= 0, indices, absl::StrCat(subject, " cannot be negative"));
}

Value RequireEqual(Builder& builder, const Dim& a, const Dim& b, const Value& x,
                   std::string_view rule) {
  if (a == b) return x;
  if ((a - b).size()) Fail(rule, ": ", a, " is not ", b);
  return Assert(Number(builder, a) == Number(builder, b), x, rule);
}

}  // namespace stillgraph::importer
