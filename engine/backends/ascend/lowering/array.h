// A strided view of a buffer on the device. Making one view from another calls no operator.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/scalar.h"

namespace stillgraph::internal::ascend {

class ScriptWriter;

struct Array {
  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t count() const { return CountOf(sizes); }
  bool is_dense() const { return IsContiguous(sizes, strides); }
  // Whether all positions on the axis are the same memory.
  bool Repeats(int axis) const { return sizes[axis] == 1 || strides[axis] == 0; }

  // A rank-0 array of this value, in this array's dtype.
  Array Like(const Scalar& value) const;

  Array Slice(int axis, int64_t start, int64_t count) const;
  Array BroadcastTo(const Sizes& to) const;
  // Axis i is this array's `axes[i]`, or of size 1 if that is negative. Others stay at position 0.
  Array Arranged(absl::Span<const int> axes) const;
  // The same elements in row-major order, if strides can say so.
  std::optional<Array> ViewAs(const Sizes& to) const;
  // Views the same bits as another dtype. A narrower dtype sees the low bytes of each element.
  Array Reinterpreted(DType to) const;

  ScriptWriter* writer = nullptr;
  int buffer = -1;
  DType dtype = DType::kBool;
  Sizes sizes, strides;
  int64_t offset = 0;           // Like the strides, in elements.
  std::optional<Scalar> known;  // Set if every element is known to have this value.
};

// The same bits as a signed integer.
Array Bits(const Array& x);

// For arrays of one shape: drops axes of size 1, and joins neighbours wherever all arrays allow it.
// One axis always remains.
void MergeAxes(absl::Span<Array> arrays);

}  // namespace stillgraph::internal::ascend
