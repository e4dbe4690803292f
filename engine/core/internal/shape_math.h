// Checked arithmetic on shapes, sizes and strides.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph::internal {

// "[rows,3]".
std::string FormatShape(absl::Span<const Dim> shape);

Dim ElementCount(absl::Span<const Dim> shape);
inline Dim BytesOf(const TensorType& type) {
  return ElementCount(type.shape) * ByteSize(type.dtype);
}

// The sizes must be those of a tensor that can exist.
inline int64_t CountOf(absl::Span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

// Whether a tensor of this type can exist. Its bytes must stay below 2^63 even without its empty
// axes, so that no stride overflows.
absl::Status CheckSizes(DType dtype, absl::Span<const int64_t> sizes);

// The same, as far as can be told while symbols are unknown.
absl::Status CheckType(const TensorType& type);

std::optional<Sizes> Evaluate(absl::Span<const Dim> shape, const Bindings& bindings);
Shape Substitute(absl::Span<const Dim> shape, const Bindings& bindings);

// The row-major strides, in elements.
template <class List>
List ContiguousStrides(const List& sizes) {
  List strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

bool IsContiguous(absl::Span<const int64_t> sizes, absl::Span<const int64_t> strides);

// The position of the `element`th element in row-major order.
Sizes Unravel(int64_t element, absl::Span<const int64_t> sizes);

// That element's distance from the first, under `strides`.
int64_t OffsetOf(int64_t element, absl::Span<const int64_t> sizes,
                 absl::Span<const int64_t> strides);

}  // namespace stillgraph::internal
