#include "stillgraph/ops/shape.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

constexpr std::string_view kNegative = "a size is negative", kTwoFree = "only one size may be -1",
                           kAmbiguous = "beside a size of 0, -1 could stand for any size",
                           kOtherCount = "the number of elements must stay the same";

std::string CannotReshape(const Shape& shape, std::string_view rule) {
  return absl::StrCat("cannot reshape to ", FormatShape(shape), ": ", rule);
}

absl::StatusOr<Expr> Reshaped(Lowering& op, Shape shape) {
  const Expr x = op.input(0);
  const Shape asked = shape;
  Dim* inferred = nullptr;
  for (Dim& dim : shape) {
    if (dim.size().value_or(0) < -1) return Invalid(CannotReshape(asked, kNegative));
    if (dim != -1) continue;
    if (inferred != nullptr) return Invalid(CannotReshape(asked, kTwoFree));
    inferred = &(dim = 1);
  }
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), shape}));
  const Dim count = ElementCount(x.shape());
  if (inferred != nullptr) {
    const Dim others = ElementCount(shape);
    SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, others, CannotReshape(asked, kAmbiguous)));
    *inferred = count / others;
  }
  SG_RETURN_IF_ERROR(
      op.Require(ElementCount(shape), Guard::kEqual, count, CannotReshape(asked, kOtherCount)));
  return x.Reshape(shape);
}

// What `size` stands for where a 0 keeps the `old` size of the axis.
Dim UnlessZero(Lowering& op, const Dim& size, const Dim& old) {
  if (size.size()) return size == 0 ? old : size;
  if (!DimAlgebra::IsValid(size) || ZeroImplies(size, old)) return size;
  return op.graph().Named(size + (1 - MinOf(size, 1)) * old);
}

// Checks the sizes of input 1 in the run, and works out their 0s and their -1.
Expr CompletedInRuns(Lowering& op) {
  const Expr x = op.input(0);
  Expr asked = op.input(1).Cast(DType::kI64);
  const Expr zero = asked.Like(0), one = asked.Like(1);
  if (op.flag("zero_keeps")) {
    std::vector<Dim> old(x.shape().begin(), x.shape().end());
    old.resize(*asked.shape()[0].size());
    asked = Select(asked == zero, op.FromDims(old, asked.shape()), asked);
  }
  const Expr is_free = asked == asked.Like(-1), count = op.FromDims({ElementCount(x.shape())}, {});
  const Expr frees = is_free.Reduce(ReduceFn::kSum, 1);
  const Expr others = Select(is_free, one, asked).Reduce(ReduceFn::kProduct, 1);
  const Expr rest = Select(
      zero < frees, Map(MapFn::kFloorDivide, {count, Map(MapFn::kMaximum, {others, one})}), one);
  const auto describe = [](int64_t, absl::Span<const Tensor> details) {
    const Sizes sizes = IntegersOf(details[0]);
    const auto free = std::ranges::count(sizes, -1);
    return CannotReshape(Shape(sizes.begin(), sizes.end()),
                         std::ranges::min(sizes) < -1                    ? kNegative
                         : free > 1                                      ? kTwoFree
                         : free == 1 && std::ranges::count(sizes, 0) > 0 ? kAmbiguous
                                                                         : kOtherCount);
  };
  op.CheckInRuns((asked.Reduce(ReduceFn::kMin, 1) < asked.Like(-1)) | (one < frees) |
                     ((zero < frees) & (others == zero)) | (others * rest != count),
                 {asked}, describe);
  return Select(is_free, rest, asked);
}

absl::StatusOr<Outputs> LowerReshape(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Shape shape, PartlyKnownShape(op));
  const Shape& old = op.input(0).shape();
  for (size_t axis = 0; op.flag("zero_keeps") && axis < std::min(shape.size(), old.size()); ++axis)
    shape[axis] = UnlessZero(op, shape[axis], old[axis]);
  if (op.node().is_value_dependent()) {
    std::ranges::replace(shape, Dim(-1), DimAlgebra::Invalid());
    SG_ASSIGN_OR_RETURN(shape, op.MeasureSizes(shape, CompletedInRuns(op)));
    return Reshaped(op, std::move(shape));
  }
  SG_ASSIGN_OR_RETURN(const Expr result, Reshaped(op, std::move(shape)));
  SG_RETURN_IF_ERROR(op.NameSizes(result.shape()).status());
  return result;
}

absl::StatusOr<Outputs> LowerShape(Lowering& op) {
  const Shape& shape = op.input(0).shape();
  return op.FromDims({shape.begin(), shape.end()}, {shape.size()});
}

absl::StatusOr<Outputs> LowerBroadcastTo(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Shape shape, PartlyKnownShape(op));
  const Expr x = op.input(0);
  if (op.node().is_value_dependent()) {
    const Expr sizes = op.input(1).Cast(DType::kI64);
    op.CheckInRuns(sizes < sizes.Like(0), {sizes},
                   [dtype = x.dtype()](int64_t, absl::Span<const Tensor> details) {
                     return std::string(CheckSizes(dtype, IntegersOf(details[0])).message());
                   });
    SG_ASSIGN_OR_RETURN(shape, op.MeasureSizes(shape, sizes));
  } else {
    SG_RETURN_IF_ERROR(op.NameSizes(shape).status());
  }
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), shape}));
  return op.Broadcast(x, shape, "x");
}

absl::StatusOr<Outputs> LowerTranspose(Lowering& op) {
  const Expr x = op.input(0);
  const auto order = op.attr<std::vector<int64_t>>("axes");
  if (order) {
    SG_RETURN_IF_ERROR(AxesOf(*order, x.rank()).status());
    if (order->size() != x.rank()) return Invalid("axes must list every axis once");
  }
  prim::SourceAxes source;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    source.push_back(FromStart(order ? (*order)[axis] : -1 - axis, x.rank()));
    shape.push_back(x.shape()[source.back()]);
  }
  return x.View(source, shape);
}

absl::StatusOr<Outputs> LowerExpandDims(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank() + 1, 0));
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return x.Reshape(shape);
}

absl::StatusOr<Outputs> LowerSqueeze(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  SG_RETURN_IF_ERROR(op.Require(x.shape()[axis], Guard::kEqual, 1,
                                absl::StrCat("axis ", axis, " must have size 1")));
  return x.At(axis, 0);
}

absl::StatusOr<Outputs> LowerArange(Lowering& op) {
  const Dim start = op.size("start").value_or(0), stop = *op.size("stop");
  const int64_t step = op.attr<int64_t>("step").value_or(1);
  if (step == 0) return Invalid("step cannot be 0");
  const Dim count = MaxOf(0 - (start - stop) / step, 0);
  SG_RETURN_IF_ERROR(CheckType({DType::kI64, {count}}));
  Expr values = op.Iota(count);
  if (step != 1) values = values * values.Like(step);
  if (start != 0) values = values + op.FromDims({start}, {});
  return values.Cast(op.attr<DType>("dtype").value_or(DType::kI64));
}

constexpr AttrDef kRequiredAxis{"axis", AttrKind::kInt, true};

constexpr OpDef kShape{"Shape", {"x"},      {"sizes"},
                       {},      LowerShape, "The sizes of x, as i64. In C++, `ShapeOf`"};
constexpr OpDef kReshape{
    "Reshape",
    {"x", "shape"},
    {"result"},
    {kShapeAttr, kSymbolAttr, {"zero_keeps", AttrKind::kBool}},
    LowerReshape,
    "The same elements in [another shape](op-rules.md#shapes). One size may "
    "be -1; 0 is a size, but for `zero_keeps`. In C++, `ReshapeTo` takes the input",
    1};
constexpr OpDef kBroadcastTo{"BroadcastTo",
                             {"x", "shape"},
                             {"result"},
                             {kShapeAttr, kSymbolAttr},
                             LowerBroadcastTo,
                             "x repeated along new leading axes and those of size 1. In C++, "
                             "`BroadcastToSizes` takes the input",
                             1};
constexpr OpDef kTranspose{"Transpose",    {"x"},
                           {"result"},     {kAxesAttr},
                           LowerTranspose, "The axes in the order of `axes`, or else reversed"};
constexpr OpDef kExpandDims{"ExpandDims",    {"x"},           {"result"},
                            {kRequiredAxis}, LowerExpandDims, "With a new axis of size 1"};
constexpr OpDef kSqueeze{"Squeeze",       {"x"},        {"result"},
                         {kRequiredAxis}, LowerSqueeze, "Without an axis, which must have size 1"};
constexpr OpDef kArange{
    "Arange",
    {},
    {"result"},
    {{"start", AttrKind::kSize},
     {"stop", AttrKind::kSize, true},
     {"step", AttrKind::kInt},
     {"dtype", AttrKind::kDType}},
    LowerArange,
    "The integers from `start` (0) up to `stop`, `step` (1) apart, cast to `dtype` (i64)"};

constexpr const OpDef* kOps[] = {&kShape,      &kReshape, &kBroadcastTo, &kTranspose,
                                 &kExpandDims, &kSqueeze, &kArange};

}  // namespace

OpRegistry ShapeOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Reshape(const Operand& x, const Shape& shape, const ReshapeOptions& options) {
  return Apply(internal::kReshape, {&x},
               internal::Flags({{"zero_keeps", options.zero_keeps}},
                               {internal::SizesAttr("shape", shape)}))[0];
}

Value ReshapeTo(const Operand& x, const Operand& sizes, const SizesOptions& options) {
  return Apply(internal::kReshape, {&x, &sizes},
               internal::Flags({{"zero_keeps", options.zero_keeps}},
                               internal::SymbolAttrs(options.symbol)))[0];
}

Value ShapeOf(const Operand& x) { return Apply(internal::kShape, {&x})[0]; }

Value BroadcastTo(const Operand& x, const Shape& shape) {
  return Apply(internal::kBroadcastTo, {&x}, {internal::SizesAttr("shape", shape)})[0];
}

Value BroadcastToSizes(const Operand& x, const Operand& sizes, const SizesOptions& options) {
  return Apply(internal::kBroadcastTo, {&x, &sizes},
               internal::Flags({{"zero_keeps", options.zero_keeps}},
                               internal::SymbolAttrs(options.symbol)))[0];
}

Value Transpose(const Operand& x) { return Apply(internal::kTranspose, {&x})[0]; }

Value Transpose(const Operand& x, const std::vector<int64_t>& axes) {
  return Apply(internal::kTranspose, {&x}, {{"axes", axes}})[0];
}

Value ExpandDims(const Operand& x, int64_t axis) {
  return Apply(internal::kExpandDims, {&x}, {{"axis", axis}})[0];
}

Value Squeeze(const Operand& x, int64_t axis) {
  return Apply(internal::kSqueeze, {&x}, {{"axis", axis}})[0];
}

Value Arange(Builder& builder, const ArangeOptions& options, std::source_location where) {
  std::vector<internal::Attr> attrs = {
      internal::SizeAttr("start", options.start), {"step", options.step}, {"dtype", options.dtype}};
  if (options.stop) attrs.insert(attrs.begin() + 1, internal::SizeAttr("stop", *options.stop));
  return ApplyIn(builder, where, internal::kArange, std::move(attrs));
}

}  // namespace stillgraph
