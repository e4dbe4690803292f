#include "stillgraph/ops/pieces.h"

#include <algorithm>
#include <limits>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/slice_bounds.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLongStep = 1 << 8;
constexpr int64_t kMaxParts = 1 << 16;

Expr Stepped(Expr x, int axis, const Dim& first, const Dim& length, int64_t step) {
  // A step beyond the axis is never taken, and its product with a stride might overflow.
  return x.Slice(axis, first, (length - 1) / step + 1,
                 step > kLongStep ? MinOf(step, x.shape()[axis]) : step);
}

// As x[begin:end:step], for a positive step.
absl::StatusOr<Expr> SliceForwards(Lowering& op, Expr x, int axis, const std::optional<Dim>& begin,
                                   const std::optional<Dim>& end, int64_t step = 1) {
  const Dim size = x.shape()[axis];
  SG_ASSIGN_OR_RETURN(const Dim first, Clamped(op, begin.value_or(0), size));
  SG_ASSIGN_OR_RETURN(const Dim last, end ? Clamped(op, *end, size) : size);
  // Where the bounds are numbers, the length is written so that slices of slices simplify.
  const std::optional<int64_t> from = begin.value_or(0).size(),
                               to = end ? end->size() : std::nullopt;
  Dim length;
  if (first == 0 || last == size) {
    length = last - first;
  } else if (from && to && (*from < 0) == (*to < 0)) {
    length = *from < *to ? last - first : 0;
  } else if (from >= 0 && to && *to < 0) {
    length = size - MinOf(*from - std::max(*to, *from - kLargest), size);
  } else {
    length = last - MinOf(first, last);
  }
  return Stepped(x, axis, first, length, step);
}

absl::StatusOr<Outputs> LowerSlice(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  const int64_t step = op.attr<int64_t>("step").value_or(1);
  if (step == 0) return Invalid("step cannot be 0");
  if (op.flag("inside")) {
    if (step < 0) return Invalid("inside goes only with a positive step");
    SG_ASSIGN_OR_RETURN(const auto run, RunInside(op, x.shape()[axis]));
    return Stepped(x, axis, run.first, run.length, step);
  }
  std::optional<Dim> bounds[] = {op.size("begin"), op.size("end")};
  if (step > 0) return SliceForwards(op, x, axis, bounds[0], bounds[1], step);
  // Position p of an axis is position -1 - p of its mirror image.
  for (std::optional<Dim>& bound : bounds) {
    if (!bound) continue;
    const Dim& size = x.shape()[axis];
    if (!bound->size()) SG_RETURN_IF_ERROR(Clamped(op, *bound, size).status());
    bound = bound->size() ? Dim(-1 - *bound->size()) : size - MinOf(*bound + 1, size);
  }
  return SliceForwards(op, x.Flip(axis), axis, bounds[0], bounds[1], -std::max(step, -kLargest));
}

absl::StatusOr<Outputs> LowerFlip(Lowering& op) {
  const Expr x = op.input(0);
  const auto listed = op.attr<std::vector<int64_t>>("axes");
  SG_ASSIGN_OR_RETURN(const AxisSet axes, listed ? AxesOf(*listed, x.rank()) : AllAxes(x.rank()));
  prim::View mirrored;
  for (int axis = 0; axis < x.rank(); ++axis) {
    mirrored.start.push_back(Contains(axes, axis) ? x.shape()[axis] - 1 : 0);
    mirrored.source.push_back(axis);
    mirrored.steps.push_back(Contains(axes, axis) ? -1 : 1);
  }
  return axes == 0 ? x : x.Emit(std::move(mirrored), x.type());
}

size_t CountParts(absl::Span<const Attr> attrs) {
  if (const auto* count = FindAttr<int64_t>(attrs, "count"))
    return std::clamp<int64_t>(*count, 1, kMaxParts);
  if (const auto* cuts = FindAttr<std::vector<int64_t>>(attrs, "at")) return cuts->size() + 1;
  const auto* cuts = FindAttr<std::vector<Dim>>(attrs, "at");
  return cuts ? cuts->size() + 1 : 1;
}

absl::StatusOr<Outputs> LowerSplit(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  const std::optional<int64_t> count = op.attr<int64_t>("count");
  const std::optional<Shape> cuts = op.sizes("at");
  if (count.has_value() == cuts.has_value()) return Invalid("takes either \"count\" or \"at\"");
  Outputs parts;
  if (cuts) {
    for (size_t i = 0; i <= cuts->size(); ++i) {
      const auto end = i < cuts->size() ? std::optional((*cuts)[i]) : std::nullopt;
      SG_ASSIGN_OR_RETURN(parts.emplace_back(),
                          SliceForwards(op, x, axis, i > 0 ? (*cuts)[i - 1] : 0, end));
    }
    return parts;
  }
  if (*count < 1 || *count > kMaxParts)
    return Invalid("count must be from 1 to 2^16, not ", *count);
  const Dim length = x.shape()[axis] / *count;
  SG_RETURN_IF_ERROR(
      op.Require(length * *count, Guard::kEqual, x.shape()[axis],
                 absl::StrCat("axis ", axis, " does not divide into ", *count, " equal parts")));
  for (int64_t i = 0; i < *count; ++i) parts.push_back(x.Slice(axis, length * i, length));
  return parts;
}

template <bool kNewAxis>
absl::StatusOr<Outputs> LowerJoin(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireOneDType(op));
  int first = 0;  // Its dtype is that of the result.
  while (op.scalar(first) && first + 1 < op.input_count()) ++first;
  const TensorType type = op.input(first).type();
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, op.input(first).rank() + kNewAxis, 0));
  std::vector<Expr> pieces;
  for (int i = 0; i < op.input_count(); ++i) {
    SG_ASSIGN_OR_RETURN(Expr piece, InputInto(op, i, type.dtype));
    const std::string rule =
        absl::StrCat(op.input_name(i), " must have the shape of ", op.input_name(first),
                     kNewAxis ? "" : absl::StrCat(", but for axis ", axis));
    if (piece.rank() != type.shape.size()) return Invalid(rule);
    Shape shape = type.shape;
    if (!kNewAxis) shape[axis] = piece.shape()[axis];
    prim::SourceAxes source;
    for (int other = 0; other < piece.rank(); ++other) {
      SG_RETURN_IF_ERROR(op.Require(piece.shape()[other], Guard::kEqual, shape[other], rule));
      source.push_back(other);
    }
    if (kNewAxis) {
      shape.insert(shape.begin() + axis, 1);
      source.insert(source.begin() + axis, prim::kNoAxis);
    }
    pieces.push_back(piece.View(source, shape));
  }
  return Concat(pieces, axis);
}

absl::StatusOr<Outputs> LowerPad(Lowering& op) {
  Expr x = op.input(0);
  const Shape before = *op.sizes("before"), after = *op.sizes("after");
  if (before.size() != x.rank() || after.size() != x.rank()) {
    return Invalid("before and after must each have a width for every axis");
  }
  SG_RETURN_IF_ERROR(RequireOneDType(op));
  SG_ASSIGN_OR_RETURN(const Expr value, op.has_input(1) ? InputInto(op, 1, x.dtype()) : x.Like(0));
  const auto mode = op.choice<PadMode>("mode");
  if (op.has_input(1) && mode != PadMode::kConstant) {
    return Invalid("value goes only with mode \"constant\"");
  }
  if (value.rank() != 0) return Invalid("value must have rank 0");
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    for (const Dim& width : {before[axis], after[axis]}) {
      SG_RETURN_IF_ERROR(op.Require(0, Guard::kAtMost, width, "a width cannot be negative"));
      if (mode == PadMode::kConstant) continue;
      SG_RETURN_IF_ERROR(op.Require(MinOf(width, 1), Guard::kAtMost, x.shape()[axis],
                                    "an empty axis has no edge"));
    }
    x = WithPadding(x, axis, before[axis], after[axis], value, mode);
  }
  return x;
}

absl::StatusOr<Outputs> LowerTile(Lowering& op) {
  const Expr x = op.input(0);
  Shape repeats = *op.sizes("repeats");
  if (repeats.size() < x.rank()) repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  // Each axis gets a broadcast one before it, and the two are then read as one.
  Shape apart, joined;
  prim::SourceAxes source;
  int axis = x.rank() - static_cast<int>(repeats.size());
  for (const Dim& times : repeats) {
    SG_RETURN_IF_ERROR(op.Require(0, Guard::kAtMost, times, "repeats cannot be negative"));
    const Dim size = axis < 0 ? 1 : x.shape()[axis];
    for (const auto& [length, along] : {std::pair(times, prim::kNoAxis), {size, axis++}}) {
      if (length == 1) continue;
      apart.push_back(length);
      source.push_back(along);
    }
    joined.push_back(times * size);
  }
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), joined}));
  return x.View(source, apart).Reshape(joined);
}

constexpr AttrDef kPadMode{
    "mode", AttrKind::kString, false, {"constant", "edge", "reflect", "symmetric", "wrap"}};

constexpr OpDef kSlice{
    "Slice",
    {"x"},
    {"part"},
    {kAxisAttr,
     {"begin", AttrKind::kSize},
     {"end", AttrKind::kSize},
     {"step", AttrKind::kInt},
     {"inside", AttrKind::kBool}},
    LowerSlice,
    "`x[begin:end:step]` along `axis` (0), as in Python: negative numbers count from the end, and "
    "bounds are clamped. One with symbols cannot be negative, but for "
    "[`inside`](op-rules.md#slice)"};
constexpr OpDef kFlip{"Flip",      {"x"},     {"result"},
                      {kAxesAttr}, LowerFlip, "Reversed along `axes` (all)"};
constexpr OpDef kSplit{.name = "Split",
                       .inputs = {"x"},
                       .outputs = {"parts"},
                       .attrs = {kAxisAttr, {"count", AttrKind::kInt}, {"at", AttrKind::kDims}},
                       .lower = LowerSplit,
                       .doc =
                           "`count` equal parts of `axis` (0), or the slices between the positions "
                           "`at`. In C++ the second is `SplitAt`",
                       .count_outputs = CountParts};
constexpr OpDef kConcat{.name = "Concat",
                        .inputs = {"pieces"},
                        .outputs = {"result"},
                        .attrs = {kAxisAttr},
                        .lower = LowerJoin<false>,
                        .doc = "Joined along `axis` (0)",
                        .variadic = true};
constexpr OpDef kStack{.name = "Stack",
                       .inputs = {"pieces"},
                       .outputs = {"result"},
                       .attrs = {kAxisAttr},
                       .lower = LowerJoin<true>,
                       .doc = "Pieces of one shape, joined along a new `axis` (0)",
                       .variadic = true};
constexpr OpDef kPad{
    "Pad",
    {"x", "value"},
    {"result"},
    {{"before", AttrKind::kDims, true}, {"after", AttrKind::kDims, true}, kPadMode},
    LowerPad,
    "With [margins](op-rules.md#pad) of value (0), or of its own elements; a width for each axis",
    1};
constexpr OpDef kTile{
    "Tile",     {"x"},
    {"result"}, {{"repeats", AttrKind::kDims, true}},
    LowerTile,  "x repeated so many times along each axis, counted from the last"};

constexpr const OpDef* kOps[] = {&kSlice, &kFlip, &kSplit, &kConcat, &kStack, &kPad, &kTile};

}  // namespace

OpRegistry PieceOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Slice(const Operand& x, const SliceOptions& options) {
  std::vector<internal::Attr> attrs = {{"axis", options.axis}};
  if (options.begin) attrs.push_back(internal::SizeAttr("begin", *options.begin));
  if (options.end) attrs.push_back(internal::SizeAttr("end", *options.end));
  if (options.step != 1) attrs.push_back({"step", options.step});
  return Apply(internal::kSlice, {&x},
               internal::Flags({{"inside", options.inside}}, std::move(attrs)))[0];
}

Value Flip(const Operand& x) { return Apply(internal::kFlip, {&x})[0]; }

Value Flip(const Operand& x, const std::vector<int64_t>& axes) {
  return Apply(internal::kFlip, {&x}, {{"axes", axes}})[0];
}

std::vector<Value> Split(const Operand& x, int64_t count, const PieceOptions& options) {
  return Apply(internal::kSplit, {&x}, {{"axis", options.axis}, {"count", count}});
}

std::vector<Value> SplitAt(const Operand& x, const Shape& positions, const PieceOptions& options) {
  return Apply(internal::kSplit, {&x},
               {{"axis", options.axis}, internal::SizesAttr("at", positions)});
}

Value Concat(const Operands& pieces, const PieceOptions& options) {
  return ApplyToAll(internal::kConcat, pieces, {{"axis", options.axis}})[0];
}

Value Stack(const Operands& pieces, const PieceOptions& options) {
  return ApplyToAll(internal::kStack, pieces, {{"axis", options.axis}})[0];
}

Value Pad(const Operand& x, const PadOptions& options) {
  return Apply(
      internal::kPad, {&x, &options.value},
      {internal::SizesAttr("before", options.before), internal::SizesAttr("after", options.after),
       ChoiceAttr(internal::kPadMode, options.mode)})[0];
}

Value Tile(const Operand& x, const Shape& repeats) {
  return Apply(internal::kTile, {&x}, {internal::SizesAttr("repeats", repeats)})[0];
}

}  // namespace stillgraph
