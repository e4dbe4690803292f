#include "stillgraph/engine/graph/evaluate.h"

#include <algorithm>
#include <cmath>

#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<Tensor> EvaluateView(const prim::View& view, const Tensor& input, const Sizes& sizes,
                                    const Bindings& bindings) {
  int64_t offset = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    offset += *Evaluate(view.start[axis], bindings) * input.strides()[axis];
  }
  Sizes strides;
  for (const int source : view.source) {
    strides.push_back(source == prim::View::kBroadcast ? 0 : input.strides()[source]);
  }
  return ViewOf(input, offset, sizes, strides);
}

absl::Status EvaluateConcat(int axis, absl::Span<const Tensor> pieces, const Tensor& result) {
  int64_t begin = 0;
  for (const Tensor& piece : pieces) {
    const int64_t end = begin + piece.sizes()[axis];
    SG_ASSIGN_OR_RETURN(const Tensor place, result.Slice(axis, begin, end));
    CopyElements(piece, place);
    begin = end;
  }
  return absl::OkStatus();
}

template <class T>
void EvaluateReduce(const prim::Reduce& reduce, const Tensor& input, const Tensor& result) {
  Sizes sizes[2], strides[2];  // Of the kept axes, then of the reduced ones.
  int64_t count = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool reduced = Contains(reduce.axes, axis);
    sizes[reduced].push_back(input.sizes()[axis]);
    strides[reduced].push_back(input.strides()[axis]);
    if (reduced) count *= input.sizes()[axis];
  }
  for (int64_t out = 0; out < result.element_count(); ++out) {
    const int64_t first = OffsetOf(out, sizes[0], strides[0]);
    const auto at = [&](int64_t i) {
      return input.data<T>()[first + OffsetOf(i, sizes[1], strides[1])];
    };
    if (reduce.fn == ReduceFn::kSum) {
      std::conditional_t<Float<T>, double, uint64_t> sum = 0;
      for (int64_t i = 0; i < count; ++i) sum += at(i);
      static_cast<decltype(sum)*>(result.mutable_data())[out] = sum;
    } else if (reduce.fn == ReduceFn::kMin || reduce.fn == ReduceFn::kMax) {
      const bool min = reduce.fn == ReduceFn::kMin;
      T best = min ? Highest<T>() : Lowest<T>();
      for (int64_t i = 0; i < count; ++i) best = min ? Smaller(best, at(i)) : Larger(best, at(i));
      result.mutable_data<T>()[out] = best;
    } else {
      const auto beats = reduce.fn == ReduceFn::kArgMin ? BeatsMinimum<T> : BeatsMaximum<T>;
      int64_t best = 0;
      for (int64_t i = 1; i < count; ++i) best = beats(at(i), at(best)) ? i : best;
      result.mutable_data<int64_t>()[out] = best;
    }
  }
}

template <class T>
void EvaluateSearch(bool right, const Tensor& table, const Tensor& values, const Tensor& result) {
  const auto below = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const int64_t length = table.sizes()[1];
  for (int64_t i = 0; i < values.element_count(); ++i) {
    const T value = ElementAt<T>(values, i);
    const int64_t row = i / values.sizes()[1];
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const T entry = ElementAt<T>(table, row * length + middle);
      if (right ? !below(value, entry) : below(entry, value)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (result.dtype() == DType::kI32) {
      result.mutable_data<int32_t>()[i] = low;
    } else {
      result.mutable_data<int64_t>()[i] = low;
    }
  }
}

}  // namespace

absl::StatusOr<Tensor> Evaluate(const Primitive& primitive, absl::Span<const Tensor> inputs,
                                const Bindings& bindings) {
  if (!primitive.known.is_null()) return primitive.known;
  const Sizes sizes = *Evaluate(primitive.type.shape, bindings);
  if (const auto* view = primitive.As<prim::View>()) {
    return EvaluateView(*view, inputs[0], sizes, bindings);
  }
  if (primitive.As<prim::Reshape>()) {
    SG_ASSIGN_OR_RETURN(const Tensor dense, inputs[0].is_dense() ? inputs[0] : inputs[0].Copy());
    return ViewOf(dense, 0, sizes, {});
  }

  SG_ASSIGN_OR_RETURN(Tensor result, Tensor::Empty(primitive.type.dtype, sizes));
  if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
    std::ranges::copy(*Evaluate(symbolic->elements, bindings), result.mutable_data<int64_t>());
  } else if (const auto* map = primitive.As<prim::Map>()) {
    EvaluateMap(map->fn, inputs, result);
  } else if (const auto* concat = primitive.As<prim::Concat>()) {
    SG_RETURN_IF_ERROR(EvaluateConcat(concat->axis, inputs, result));
  } else {
    VisitDType(inputs[0].dtype(), [&]<class T>() {
      if constexpr (!Half<T>) {
        if (const auto* reduce = primitive.As<prim::Reduce>()) {
          EvaluateReduce<T>(*reduce, inputs[0], result);
        } else {
          EvaluateSearch<T>(primitive.As<prim::Search>()->right, inputs[0], inputs[1], result);
        }
      }
    });
  }
  return result;
}

std::optional<int64_t> FirstTrue(const Tensor& condition) {
  for (int64_t i = 0; i < condition.element_count(); ++i) {
    if (ElementAt<bool>(condition, i)) return i;
  }
  return std::nullopt;
}

}  // namespace stillgraph::internal
