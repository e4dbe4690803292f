#include "stillgraph/engine/ir/evaluate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/functional/overload.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/boxes.h"

namespace stillgraph::internal {
namespace {

using Inputs = absl::Span<const Tensor>;

Sizes StridesAlong(const Tensor& tensor, const prim::SourceAxes& source) {
  Sizes strides;
  for (const int axis : source)
    strides.push_back(axis == prim::kNoAxis ? 0 : tensor.strides()[axis]);
  return strides;
}

absl::StatusOr<Tensor> EvaluateView(const prim::View& view, const Tensor& input, const Sizes& sizes,
                                    const Bindings& bindings) {
  if (CountOf(sizes) == 0) return ViewOf(input, 0, sizes, {});
  int64_t offset = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    offset += *Evaluate(view.start[axis], bindings) * input.strides()[axis];
  }
  Sizes strides = StridesAlong(input, view.source);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    strides[axis] *= sizes[axis] > 1 ? *Evaluate(view.steps[axis], bindings) : 0;
  }
  return ViewOf(input, offset, sizes, strides);
}

absl::Status EvaluateConcat(int axis, Inputs pieces, const Tensor& result) {
  int64_t begin = 0;
  for (const Tensor& piece : pieces) {
    const int64_t end = begin + piece.sizes()[axis];
    SG_ASSIGN_OR_RETURN(const Tensor place, result.Slice(axis, begin, end));
    CopyElements(piece, place);
    begin = end;
  }
  return absl::OkStatus();
}

// Each Fill writes a contiguous `result`. T is the element type of the first input.

template <class T>
void Fill(const prim::Gather& gather, Inputs inputs, const Tensor& result) {
  const Tensor& table = inputs[0];
  const int64_t size = table.sizes()[gather.axis];
  const Sizes strides = StridesAlong(table, gather.source);
  for (int64_t i = 0; i < result.element_count(); ++i) {
    const int64_t index = std::get<int64_t>(ScalarAt(inputs[1], i).value());
    const int64_t position = std::max<int64_t>(0, std::min(FromStart(index, size), size - 1));
    const int64_t offset =
        OffsetOf(i, result.sizes(), strides) + position * table.strides()[gather.axis];
    result.mutable_data<T>()[i] = size == 0 ? Convert<T>(0) : table.data<T>()[offset];
  }
}

template <class T>
  requires(!Half<T>)
void Fill(const prim::Scatter& scatter, Inputs inputs, const Tensor& result) {
  CopyElements(inputs[0], result);
  const Tensor& updates = inputs[2];
  const int64_t size = result.sizes()[1];
  for (int64_t i = 0; i < updates.element_count(); ++i) {
    const Sizes at = Unravel(i, updates.sizes());
    const int64_t position = FromStart(ElementAt<int64_t>(inputs[1], at[1]), size);
    if (position < 0 || position >= size) continue;
    T& target = result.mutable_data<T>()[(at[0] * size + position) * result.sizes()[2] + at[2]];
    const T update = updates.dtype() == result.dtype() ? ElementAt<T>(updates, i)
                                                       : Convert<T>(ElementAt<float>(updates, i));
    using Sum = std::conditional_t<Float<T>, T, uint64_t>;
    if (scatter.fn == ScatterFn::kReplace) target = update;
    if (scatter.fn == ScatterFn::kAdd) target = static_cast<Sum>(target) + static_cast<Sum>(update);
    if (scatter.fn == ScatterFn::kMultiply) {
      target = static_cast<T>(static_cast<Sum>(target) * static_cast<Sum>(update));
    }
    if (scatter.fn == ScatterFn::kMin) target = Smaller(target, update);
    if (scatter.fn == ScatterFn::kMax) target = Larger(target, update);
  }
}

// Reduces the elements at(0) to at(count - 1) into element `out` of `result`.
template <class T>
void ReduceOne(ReduceFn fn, const auto& at, int64_t count, const Tensor& result, int64_t out) {
  if (fn == ReduceFn::kMin || fn == ReduceFn::kMax) {
    const bool min = fn == ReduceFn::kMin;
    T best = min ? Highest<T>() : Lowest<T>();
    for (int64_t i = 0; i < count; ++i) best = min ? Smaller(best, at(i)) : Larger(best, at(i));
    result.mutable_data<T>()[out] = best;
  } else if (fn == ReduceFn::kArgMin || fn == ReduceFn::kArgMax) {
    const auto beats = fn == ReduceFn::kArgMin ? BeatsMinimum<T> : BeatsMaximum<T>;
    int64_t best = 0;
    for (int64_t i = 1; i < count; ++i) best = beats(at(i), at(best)) ? i : best;
    result.mutable_data<int64_t>()[out] = best;
  } else {
    const bool multiplies = fn == ReduceFn::kProduct;
    Total<T> total = multiplies;
    for (int64_t i = 0; i < count; ++i) total = multiplies ? total * at(i) : total + at(i);
    if (fn == ReduceFn::kM2) {
      const double mean = static_cast<double>(std::exchange(total, 0)) / count;
      for (int64_t i = 0; i < count; ++i) total += (at(i) - mean) * (at(i) - mean);
    }
    static_cast<Total<T>*>(result.mutable_data())[out] = total;
  }
}

template <class T>
  requires(!Half<T>)
void Fill(const prim::Reduce& reduce, Inputs inputs, const Tensor& result) {
  const Tensor& input = inputs[0];
  Sizes sizes[2], strides[2];  // Of the kept axes, then of the reduced ones.
  for (int axis = 0; axis < input.rank(); ++axis) {
    sizes[Contains(reduce.axes, axis)].push_back(input.sizes()[axis]);
    strides[Contains(reduce.axes, axis)].push_back(input.strides()[axis]);
  }
  for (int64_t out = 0; out < result.element_count(); ++out) {
    const int64_t first = OffsetOf(out, sizes[0], strides[0]);
    const auto at = [&](int64_t i) {
      return input.data<T>()[first + OffsetOf(i, sizes[1], strides[1])];
    };
    ReduceOne<T>(reduce.fn, at, CountOf(sizes[1]), result, out);
  }
}

template <class T>
  requires(sizeof(T) >= 4)
void Fill(const prim::Cumulative& scan, Inputs inputs, const Tensor& result) {
  const int64_t length = result.sizes()[1], inner = result.sizes()[2];
  for (int64_t line = 0; line < result.element_count() / length; ++line) {
    Total<T> total = 0;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t i = (line / inner * length + step) * inner + line % inner;
      const Total<T> term = ElementAt<T>(inputs[0], i);
      total = step == 0 ? term : scan.multiplies ? total * term : total + term;
      result.mutable_data<T>()[i] = static_cast<T>(total);
    }
  }
}

template <class T>
  requires(!Half<T>)
void Fill(const prim::Sort& sort, Inputs inputs, const Tensor& result) {
  const int64_t length = inputs[0].sizes()[1], kept = result.sizes()[1];
  std::vector<int64_t> order(length);
  for (int64_t row = 0; row < result.sizes()[0]; ++row) {
    const auto at = [&](int64_t i) { return ElementAt<T>(inputs[0], row * length + i); };
    const auto before = [&](int64_t i, int64_t j) {
      return sort.descending ? SortsBefore(at(j), at(i)) : SortsBefore(at(i), at(j));
    };
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), absl::FunctionRef<bool(int64_t, int64_t)>(before));
    std::copy_n(order.begin(), kept, result.mutable_data<int64_t>() + row * kept);
  }
}

template <class T>
  requires(sizeof(T) >= 4)
void Fill(const prim::Search& search, Inputs inputs, const Tensor& result) {
  const Tensor &table = inputs[0], &values = inputs[1];
  const int64_t length = table.sizes()[1];
  for (int64_t i = 0; i < values.element_count(); ++i) {
    const T value = ElementAt<T>(values, i);
    const int64_t row = i / values.sizes()[1];
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const T entry = ElementAt<T>(table, row * length + middle);
      if (search.right ? !SortsBefore(value, entry) : SortsBefore(entry, value)) {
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

template <std::same_as<bool> T>
void Fill(const prim::NonZero&, Inputs inputs, const Tensor& result) {
  for (int64_t i = 0, found = 0; i < inputs[0].element_count() && found < result.element_count();
       ++i) {
    if (ElementAt<bool>(inputs[0], i)) result.mutable_data<int64_t>()[found++] = i;
  }
}

template <class T>
  requires(sizeof(T) >= 4)
void Fill(const prim::MatMul&, Inputs inputs, const Tensor& result) {
  const Tensor &a = inputs[0], &b = inputs[1];
  const int64_t depth = a.sizes().back(), columns = b.sizes().back();
  const int64_t rows = a.sizes()[a.rank() - 2];
  for (int64_t i = 0; i < result.element_count(); ++i) {
    const int64_t row = i / columns, batch = row / rows;
    Total<T> total = 0;
    for (int64_t k = 0; k < depth; ++k) {
      total += static_cast<Total<T>>(ElementAt<T>(a, row * depth + k)) *
               static_cast<Total<T>>(ElementAt<T>(b, (batch * depth + k) * columns + i % columns));
    }
    result.mutable_data<T>()[i] = static_cast<T>(total);
  }
}

template <std::same_as<float> T>
void Fill(const prim::Nms&, Inputs inputs, const Tensor& result) {
  const int64_t length = result.sizes()[1];
  const auto box = [&](int64_t i) {
    const auto bound = [&](int which) { return ElementAt<float>(inputs[0], 4 * i + which); };
    return Box{{bound(0), bound(1)}, {bound(2), bound(3)}};
  };
  for (int64_t first = 0; first < result.element_count(); first += length) {
    std::vector<Box> kept;
    for (int64_t i = first; i < first + length; ++i) {
      const auto hides = [&](const Box& earlier) {
        return Overlaps(earlier, box(i), ElementAt<float>(inputs[2], 0));
      };
      const bool keep = result.mutable_data<bool>()[i] =
          ElementAt<bool>(inputs[1], i) && std::ssize(kept) < ElementAt<int64_t>(inputs[3], 0) &&
          std::ranges::none_of(kept, hides);
      if (keep) kept.push_back(box(i));
    }
  }
}

// A flood fill, since the back ends that it judges use union-find.
template <std::same_as<int64_t> T>
void Fill(const prim::Components&, Inputs inputs, const Tensor& result) {
  const int64_t count = result.element_count();
  std::vector<std::vector<int64_t>> neighbours(count);
  for (int64_t i = 0; i < inputs[0].element_count(); ++i) {
    const int64_t other = ElementAt<T>(inputs[0], i);
    if (other < 0 || other >= count) continue;
    neighbours[i % count].push_back(other);
    neighbours[other].push_back(i % count);
  }
  T* const lowest = result.mutable_data<T>();
  std::fill_n(lowest, count, -1);
  for (int64_t seed = 0; seed < count; ++seed) {
    for (std::vector<int64_t> pending = {seed}; !pending.empty();) {
      const int64_t node = pending.back();
      pending.pop_back();
      if (lowest[node] >= 0) continue;
      lowest[node] = seed;
      pending.insert(pending.end(), neighbours[node].begin(), neighbours[node].end());
    }
  }
}

}  // namespace

absl::StatusOr<Tensor> Evaluate(const Primitive& primitive, Inputs inputs,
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
  if (result.element_count() == 0) return result;
  const auto undefined = [&] {
    return absl::InternalError(absl::StrCat("cannot evaluate ", primitive.name()));
  };
  const absl::Overload fill{
      [&](const prim::Symbolic& symbolic) {
        std::ranges::copy(*Evaluate(symbolic.elements, bindings), result.mutable_data<int64_t>());
        return absl::OkStatus();
      },
      [&](const prim::Iota&) {
        auto* const first = result.mutable_data<int64_t>();
        std::iota(first, first + sizes[0], int64_t{0});
        return absl::OkStatus();
      },
      [&](const prim::Map& map) {
        EvaluateMap(map.fn, inputs, result);
        return absl::OkStatus();
      },
      [&](const prim::Concat& concat) { return EvaluateConcat(concat.axis, inputs, result); },
      [&](const OneOf<prim::Gather, prim::Scatter, prim::Reduce, prim::Cumulative, prim::Sort,
                      prim::Search, prim::NonZero, prim::MatMul, prim::Nms, prim::Components> auto&
              kind) {
        const bool takes_dtype = VisitDType(inputs[0].dtype(), [&]<class T>() {
          constexpr bool kDefined = requires { Fill<T>(kind, inputs, result); };
          if constexpr (kDefined) Fill<T>(kind, inputs, result);
          return kDefined;
        });
        return takes_dtype ? absl::OkStatus() : undefined();
      },
      [&](const OneOf<prim::Input, prim::Constant, prim::View, prim::Reshape, prim::Check,
                      prim::Measure, prim::Kernel, prim::KernelResult, prim::Composite> auto&) {
        return undefined();
      },
  };
  SG_RETURN_IF_ERROR(std::visit(fill, primitive.kind));
  return result;
}

std::optional<int64_t> FirstTrue(const Tensor& condition) {
  for (int64_t i = 0; i < condition.element_count(); ++i) {
    if (ElementAt<bool>(condition, i)) return i;
  }
  return std::nullopt;
}

}  // namespace stillgraph::internal
