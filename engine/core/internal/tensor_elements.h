// Simple, unoptimised access to the elements of tensors of any layout.
#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// The `element`th element in row-major order. T must be the element type.
template <class T>
T ElementAt(const Tensor& tensor, int64_t element) {
  const int64_t offset =
      tensor.is_dense() ? element : OffsetOf(element, tensor.sizes(), tensor.strides());
  return static_cast<const T*>(tensor.data())[offset];
}

Scalar ScalarAt(const Tensor& tensor, int64_t element);

// The elements of an integer tensor.
Sizes IntegersOf(const Tensor& tensor);

// Whether `dtype` can hold the number: exactly if it is bool or an integer, and otherwise after
// rounding, without overflow.
bool Fits(const Scalar& scalar, DType dtype);

// Makes a contiguous tensor from row-major numbers, each of which must fit the dtype.
absl::StatusOr<Tensor> TensorFrom(absl::FunctionRef<Scalar(int64_t)> number_at, DType dtype,
                                  const Sizes& sizes);

// Rank 0, converted as by a cast.
Tensor TensorFrom(const Scalar& scalar, DType dtype);

// A read-only view that keeps `source` alive. The offset and strides count elements.
absl::StatusOr<Tensor> ViewOf(const Tensor& source, int64_t offset, const Sizes& sizes,
                              const Sizes& strides);

// Both have the same dtype and sizes, and `to` is writable.
void CopyElements(const Tensor& from, const Tensor& to);

// Nested lists. A tensor of more than `limit` elements shows only the ends of each axis.
std::string FormatElements(const Tensor& tensor, int64_t limit);
// The same, with the text of each element from its row-major position.
std::string FormatElements(const Tensor& tensor, int64_t limit,
                           absl::FunctionRef<std::string(int64_t)> text_of);

}  // namespace stillgraph::internal
