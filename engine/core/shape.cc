#include "stillgraph/engine/core/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph {

std::string TensorType::ToString() const {
  return absl::StrCat(dtype, internal::FormatShape(shape));
}

namespace internal {
namespace {

// What is wrong with these sizes, if anything.
const char* Objection(DType dtype, absl::Span<const int64_t> sizes) {
  static_assert(kMaxRank == 32);
  if (!IsValid(dtype)) return "has no valid dtype";
  if (sizes.size() > kMaxRank) return "has more than 32 axes";
  int64_t bytes = ByteSize(dtype);
  for (const int64_t size : sizes) {
    if (size < 0) return "has a negative size";
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      return "is too large: its size in bytes overflows 64 bits";
    }
  }
  return nullptr;
}

}  // namespace

std::string FormatShape(absl::Span<const Dim> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

Dim ElementCount(absl::Span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

absl::Status CheckSizes(DType dtype, absl::Span<const int64_t> sizes) {
  const char* objection = Objection(dtype, sizes);
  return objection ? Invalid(dtype, FormatList(sizes), " ", objection) : absl::OkStatus();
}

absl::Status CheckType(const TensorType& type) {
  Sizes known;
  for (const Dim& dim : type.shape) {
    if (!DimAlgebra::IsValid(dim)) {
      return Invalid(type, " has a size that overflows, divides by zero or is too complex");
    }
    known.push_back(dim.size().value_or(1));
  }
  const char* objection = Objection(type.dtype, known);
  return objection ? Invalid(type, " ", objection) : absl::OkStatus();
}

std::optional<Sizes> Evaluate(absl::Span<const Dim> shape, const Bindings& bindings) {
  Sizes sizes;
  for (const Dim& dim : shape) {
    const std::optional<int64_t> size = Evaluate(dim, bindings);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

Shape Substitute(absl::Span<const Dim> shape, const Bindings& bindings) {
  Shape result;
  for (const Dim& dim : shape) result.push_back(Substitute(dim, bindings));
  return result;
}

bool IsContiguous(absl::Span<const int64_t> sizes, absl::Span<const int64_t> strides) {
  bool dense = true;
  int64_t expected = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    dense &= sizes[axis] == 1 || strides[axis] == expected;
    expected *= sizes[axis];
  }
  return dense || expected == 0;
}

Sizes Unravel(int64_t element, absl::Span<const int64_t> sizes) {
  Sizes position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; element /= sizes[axis]) {
    position[axis] = element % sizes[axis];
  }
  return position;
}

int64_t OffsetOf(int64_t element, absl::Span<const int64_t> sizes,
                 absl::Span<const int64_t> strides) {
  int64_t offset = 0;
  for (size_t axis = sizes.size(); axis-- > 0; element /= sizes[axis]) {
    offset += element % sizes[axis] * strides[axis];
  }
  return offset;
}

}  // namespace internal
}  // namespace stillgraph
