#include "stillgraph/engine/backends/ascend/lowering/array.h"

#include <algorithm>

#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"

namespace stillgraph::internal::ascend {

Array Array::Like(const Scalar& value) const { return writer->Number(value, dtype); }

Array Array::Slice(int axis, int64_t start, int64_t count) const {
  Array part = *this;
  part.offset += start * strides[axis];
  part.sizes[axis] = count;
  return part;
}

Array Array::BroadcastTo(const Sizes& to) const {
  Array wide = *this;
  wide.sizes = to;
  wide.strides.assign(to.size(), 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] != 1) wide.strides[to.size() - rank() + axis] = strides[axis];
  }
  return wide;
}

Array Array::Arranged(absl::Span<const int> axes) const {
  Array view = *this;
  view.sizes.clear();
  view.strides.clear();
  for (const int axis : axes) {
    view.sizes.push_back(axis < 0 ? 1 : sizes[axis]);
    view.strides.push_back(axis < 0 ? 0 : strides[axis]);
  }
  return view;
}

std::optional<Array> Array::ViewAs(const Sizes& to) const {
  Array runs = *this, view = *this;
  view.sizes = to;
  view.strides = ContiguousStrides(to);
  if (count() == 0) return view;
  // A reshape is a view only if each run of evenly spaced elements is divided among whole axes.
  MergeAxes({&runs, 1});
  int run = runs.rank() - 1;
  int64_t taken = 1;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (taken == runs.sizes[run] && run > 0) --run, taken = 1;
    view.strides[axis] = runs.strides[run] * taken;
    taken *= to[axis];
    if (runs.sizes[run] % taken != 0) return std::nullopt;
  }
  return view;
}

Array Array::Reinterpreted(DType to) const {
  if (to == dtype) return *this;
  const int ratio = ByteSize(dtype) / ByteSize(to);
  Array view{writer, buffer, to, sizes, strides, offset * ratio};
  for (int64_t& stride : view.strides) stride *= ratio;
  return view;
}

Array Bits(const Array& x) {
  using enum DType;
  const int bytes = ByteSize(x.dtype);
  return x.Reinterpreted(bytes == 1 ? kI8 : bytes == 2 ? kI16 : bytes == 4 ? kI32 : kI64);
}

void MergeAxes(absl::Span<Array> arrays) {
  const Sizes sizes = arrays[0].sizes;
  Sizes merged;
  absl::InlinedVector<int, 6> innermost;  // Of each merged axis.
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    const auto continues = [&](const Array& array) {
      return array.strides[innermost.back()] == array.strides[axis] * sizes[axis];
    };
    if (merged.empty() || !std::ranges::all_of(arrays, continues)) {
      merged.push_back(1);
      innermost.push_back(axis);
    }
    merged.back() *= sizes[axis];
    innermost.back() = axis;
  }
  for (Array& array : arrays) {
    array.strides = merged.empty() ? Sizes{1} : array.Arranged(innermost).strides;
    array.sizes = merged.empty() ? Sizes{1} : merged;
  }
}

}  // namespace stillgraph::internal::ascend
