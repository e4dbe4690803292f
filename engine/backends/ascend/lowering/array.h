// A strided view of a buffer on the device, and other views of the same memory. None makes a call.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/core/shape_math.h"

namespace stillgraph::internal::ascend {

class ScriptWriter;

struct Array {
  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t count() const { return CountOf(sizes); }
  bool is_dense() const { return IsDense(sizes, strides); }
  // Whether all positions on the axis are the same memory.
  bool Repeats(int axis) const { return sizes[axis] == 1 || strides[axis] == 0; }

  // Of rank 0, in this dtype.
  Array Like(const Scalar& value) const;

  Array Slice(int axis, int64_t start, int64_t count) const;
  Array BroadcastTo(const Sizes& to) const;
  // Axis i is this array's `axes[i]`, or of size 1 if that is negative. Others stay at position 0.
  Array Arranged(absl::Span<const int> axes) const;
  // The same elements in row-major order, if strides can say so.
  std::optional<Array> ViewAs(const Sizes& to) const;
  // The same bits; in a narrower dtype, each element's low ones.
  Array Reinterpreted(DType to) const;

  ScriptWriter* writer = nullptr;
  int buffer = -1;
  DType dtype = DType::kBool;
  Sizes sizes, strides;
  int64_t offset = 0;           // Like the strides, in elements.
  std::optional<Scalar> known;  // If every element is this.
};

// The same bits as a signed integer.
Array Bits(const Array& x);

// For arrays of one shape: drops axes of size 1, and joins neighbours wherever all arrays allow it.
// One axis always remains.
void MergeAxes(absl::Span<Array> arrays);

}  // namespace stillgraph::internal::ascend
