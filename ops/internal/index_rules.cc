#include "stillgraph/ops/internal/index_rules.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {

using enum DType;

absl::StatusOr<Expr> CheckedIndices(Lowering& op, int input, const Dim& size, bool from_end) {
  const Expr given = op.input(input);
  const std::string name = op.input_name(input);
  if (!IsInteger(given.dtype())) {
    return Invalid(name, " must be integers",
                   given.dtype() == kBool ? "; NonZero turns a mask into indices" : "");
  }
  const bool narrow = ByteSize(given.dtype()) < 8 && given.dtype() != kU32 &&
                      size.size().value_or(INT64_MAX) <= INT32_MAX;
  const Expr indices = CastClampingIntegers(given, narrow ? kI32 : kI64);
  // A byte is always within a table of 256.
  if (IsUnsigned(given.dtype()) && size.size() > 0 && !Fits(*size.size(), given.dtype()))
    return indices;

  // Read as unsigned, an index below the range is far above it, so one comparison does for both
  // ends.
  const Expr limit = op.FromDims({size}, {});
  const Expr span = limit.Cast(narrow ? kU32 : kU64), position = indices.Cast(span.dtype());
  const auto describe = [name](int64_t element, absl::Span<const Tensor> details) {
    return absl::StrCat("index ", ScalarAt(details[0], element).ToString(),
                        PlaceIn(name, details[0], element), " is out of range for size ",
                        IntegersOf(details[1])[0]);
  };
  const Expr outside = from_end ? span + span <= position + span : span <= position;
  // A file may date from when negative ids were allowed. It must open, so that it can be mended.
  if (!from_end && op.node().from_file && !given.primitive().known.is_null()) {
    SG_RETURN_IF_ERROR(op.Check(span + span <= position + span, {given, limit}, describe));
    op.CheckInRuns(outside, {given, limit}, describe);
  } else {
    SG_RETURN_IF_ERROR(op.Check(outside, {given, limit}, describe));
  }
  return indices;
}

Shape GatheredShape(Expr x, int axis, Expr indices) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return shape;
}

Expr Take(Expr x, Expr indices, int axis) {
  const Shape shape = GatheredShape(x, axis, indices);
  // One known index, as in x[:, 0], makes a view, which is read with whole vectors.
  const Tensor& known = indices.primitive().known;
  if (const std::optional<int64_t> size = x.shape()[axis].size();
      size && known.element_count() == 1) {
    const int64_t index = IntegersOf(known)[0];
    if (index >= -*size && index < *size)
      return x.At(axis, index < 0 ? index + *size : index).Reshape(shape);
  }
  prim::Gather gather{axis};
  prim::SourceAxes of_indices;
  for (int i = 0; i < shape.size(); ++i) {
    const bool indexed = i >= axis && i < axis + indices.rank();
    of_indices.push_back(indexed ? i - axis : prim::kNoAxis);
    gather.source.push_back(indexed ? prim::kNoAxis : i < axis ? i : i - indices.rank() + 1);
  }
  return x.Emit(std::move(gather), {x.dtype(), shape}, {indices.View(of_indices, shape)});
}

Expr TakeAlong(Expr x, Expr indices, int axis) {
  prim::Gather gather{axis};
  for (int other = 0; other < x.rank(); ++other) {
    gather.source.push_back(other == axis || x.shape()[other] == 1 ? prim::kNoAxis : other);
  }
  return x.Emit(std::move(gather), {x.dtype(), indices.shape()}, {indices});
}

Expr TakeWeighted(Expr x, Expr indices, Expr weights, int axis, bool unrolls) {
  const auto decompose = [&](absl::Span<const Expr> in) {
    const auto term = [&](Expr at, Expr by) {
      by = WithTrailing(by, x.rank() - axis - 1);
      // An infinity that gets no weight must not spread.
      return Select(by == by.Like(0), by, Take(in[0], at, axis).Cast(by.dtype()) * by);
    };
    if (!unrolls) {
      return term(in[1].MoveAxis(1, 0), in[2].MoveAxis(1, 0))
          .Reduce(ReduceFn::kSum, AxisSet{1} << axis)
          .Cast(weights.dtype());
    }
    Expr sum = term(in[1].At(1, 0), in[2].At(1, 0));
    for (int64_t i = 1; i < indices.shape()[1].size(); ++i)
      sum = sum + term(in[1].At(1, i), in[2].At(1, i));
    return sum;
  };
  // The kernel widens the pixels of an image as it reads them.
  if (x.dtype() != kU8 && x.dtype() != kU16) x = x.Cast(weights.dtype());
  return EmitComposite({"weighted_gather", prim::Composite::kAlongAxis, {{"axis", int64_t{axis}}}},
                       {x, indices, weights}, decompose);
}

Expr CountIds(Expr ids, const Dim& bins) {
  const Dim images = ids.shape()[0], channels = ids.shape()[2], total = images * channels * bins;
  const auto decompose = [&](absl::Span<const Expr> in) {
    Emitter& emitter = *in[0].emitter;
    const auto number = [&](const Dim& dim) { return emitter.FromDims({dim}, {}); };
    Expr places = in[0].Cast(kI64);
    if (total != bins) {
      const Expr firsts = emitter.Iota(images * channels) * number(bins);
      places = Select(places < number(bins), places + firsts.Reshape({images, 1, channels}),
                      number(total));
    }
    return ScatterInto(number(0).BroadcastTo({total}), 0, places,
                       number(1).BroadcastTo(places.shape()), ScatterFn::kAdd)
        .Reshape({images, channels, bins});
  };
  if (!bins.size()) return decompose({ids});
  return EmitComposite({"histogram", prim::Composite::kCounting, {{"bins", *bins.size()}}}, {ids},
                       decompose);
}

Expr ScatterInto(Expr base, int axis, Expr indices, Expr updates, ScatterFn fn) {
  const Expr target = base.Around(axis);
  const Dim count = ElementCount(indices.shape());
  return target
      .Emit(prim::Scatter{fn}, target.type(),
            {indices.Cast(kI64).Reshape({count}),
             updates.Reshape({target.shape()[0], count, target.shape()[2]})})
      .Reshape(base.shape());
}

Expr WithTrailing(Expr x, int count) {
  Shape shape = x.shape();
  shape.resize(x.rank() + count, 1);
  return x.Reshape(shape);
}

Expr SortedOrder(Expr list, bool descending) {
  const Shape row = {1, list.shape()[0]};
  return list.Reshape(row).Emit(prim::Sort{descending}, {kI64, row}).Reshape(list.shape());
}

Expr CountBelow(Expr sorted, Expr values, bool or_equal) {
  const Shape row = {1, ElementCount(values.shape())};
  return sorted.Reshape({1, sorted.shape()[0]})
      .Emit(prim::Search{or_equal}, {kI64, row}, {values.Reshape(row)})
      .Reshape(values.shape());
}

Found Find(Expr sorted, Expr values) {
  const Expr position = CountBelow(sorted, values), near = Take(sorted, position, 0);
  Expr is_equal = near == values;
  if (IsFloat(values.dtype()))
    is_equal = is_equal | (Map(MapFn::kIsNan, {near}) & Map(MapFn::kIsNan, {values}));
  return {position, is_equal & (position < NumberLike(position, sorted.shape()[0]))};
}

}  // namespace stillgraph::internal
