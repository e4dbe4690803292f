#include "stillgraph/engine/core/tensor.h"

#include <cstring>
#include <utility>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph {
namespace {

using internal::CountOf;
using internal::FormatList;
using internal::Invalid;

// Whether every offset, and one step beyond, can be computed in bytes.
bool StridesFit(DType dtype, const Sizes& sizes, const Sizes& strides) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t span;
    if (__builtin_mul_overflow(strides[axis], std::max<int64_t>(sizes[axis] - 1, 1), &span) ||
        __builtin_mul_overflow(span, span < 0 ? -ByteSize(dtype) : ByteSize(dtype), &span) ||
        __builtin_add_overflow(reach, span, &reach)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  data_ = std::exchange(other.data_, nullptr);
  owner_ = std::move(other.owner_);
  accelerator_ = std::move(other.accelerator_);
  sizes_ = std::move(other.sizes_);
  strides_ = std::move(other.strides_);
  other.sizes_.clear();
  other.strides_.clear();
  element_count_ = std::exchange(other.element_count_, 0);
  room_ = std::exchange(other.room_, 0);
  dtype_ = std::exchange(other.dtype_, DType::kBool);
  dense_ = std::exchange(other.dense_, true);
  writable_ = std::exchange(other.writable_, false);
  output_rule_ = std::exchange(other.output_rule_, internal::OutputRule::kResize);
  pinned_by_ = std::exchange(other.pinned_by_, internal::Vendor::kNone);
  return *this;
}

absl::StatusOr<Tensor> Tensor::Empty(DType dtype, const Sizes& sizes) {
  return internal::TensorAccess::Empty(dtype, sizes, nullptr);
}

absl::StatusOr<Tensor> Tensor::FromValues(DType dtype, const Sizes& sizes, const void* values,
                                          size_t count) {
  SG_RETURN_IF_ERROR(internal::CheckSizes(dtype, sizes));
  if (CountOf(sizes) != count) {
    return Invalid(dtype, FormatList(sizes), " takes ", internal::Counted(CountOf(sizes), "value"),
                   ", not ", count);
  }
  SG_ASSIGN_OR_RETURN(const Tensor view, Wrap(dtype, values, sizes));
  return view.Copy();
}

absl::StatusOr<Tensor> Tensor::Wrap(DType dtype, void* data, const Sizes& sizes,
                                    const Sizes& strides, std::shared_ptr<const void> owner) {
  SG_RETURN_IF_ERROR(internal::CheckSizes(dtype, sizes));
  const auto refuse = [&](const auto&... reason) {
    return Invalid("cannot wrap memory as ", dtype, FormatList(sizes), ": ", reason...);
  };
  Tensor tensor;
  tensor.room_ = tensor.element_count_ = CountOf(sizes);
  // An empty std::vector has no address, but its tensor must not be the null tensor.
  alignas(8) static std::byte nothing;
  if (data == nullptr && tensor.element_count_ == 0) data = &nothing;
  if (data == nullptr) return refuse("the pointer is null");
  if (!internal::CanAddress(owner, data, dtype)) {
    return refuse("the pointer is not aligned to ", ByteSize(dtype), " bytes");
  }
  if (!strides.empty() && strides.size() != sizes.size()) {
    return refuse("it needs a stride for each axis, not ", FormatList(strides));
  }
  if (!strides.empty() && !StridesFit(dtype, sizes, strides)) {
    return refuse("strides ", FormatList(strides), " reach beyond 64 bits");
  }
  tensor.data_ = data;
  tensor.owner_ = std::move(owner);
  tensor.dtype_ = dtype;
  tensor.sizes_ = sizes;
  tensor.dense_ = strides.empty() || internal::IsContiguous(sizes, strides);
  tensor.strides_ = tensor.dense_ ? internal::ContiguousStrides(sizes) : strides;
  tensor.writable_ = true;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Wrap(DType dtype, const void* data, const Sizes& sizes,
                                    const Sizes& strides, std::shared_ptr<const void> owner) {
  SG_ASSIGN_OR_RETURN(Tensor tensor,
                      Wrap(dtype, const_cast<void*>(data), sizes, strides, std::move(owner)));
  tensor.writable_ = false;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Slice(int axis, int64_t begin, int64_t end) const {
  if (is_null())
    return Invalid("cannot slice the null tensor", internal::TensorAccess::WhyNull(*this));
  if (axis < -rank() || axis >= rank()) return Invalid(type(), " has no axis ", axis);
  if (axis < 0) axis += rank();
  const int64_t first = begin < 0 ? begin + sizes_[axis] : begin;
  const int64_t last = end < 0 ? end + sizes_[axis] : end;
  if (first < 0 || first > last || last > sizes_[axis]) {
    return Invalid("cannot take positions ", begin, " to ", end, " of axis ", axis, " of ", type());
  }
  Sizes sizes = sizes_;
  sizes[axis] = last - first;
  const int64_t offset = CountOf(sizes) == 0 ? 0 : first * strides_[axis] * ByteSize(dtype_);
  SG_ASSIGN_OR_RETURN(
      Tensor view, Wrap(dtype_, static_cast<std::byte*>(data_) + offset, sizes, strides_, owner_));
  view.accelerator_ = accelerator_;
  view.writable_ = writable_;
  view.pinned_by_ = pinned_by_;
  return view;
}

absl::StatusOr<Tensor> Tensor::ContiguousAs(DType dtype) const {
  if (is_null())
    return Invalid("cannot read the null tensor", internal::TensorAccess::WhyNull(*this));
  if (dtype != dtype_) return Invalid("cannot read ", type(), " as ", dtype);
  return dense_ && on_host() ? *this : CopiedTo(nullptr);
}

std::string Tensor::ToString() const {
  constexpr int64_t kMaxShown = 1000;
  if (is_null()) return "null" + internal::TensorAccess::WhyNull(*this);
  const absl::StatusOr<Tensor> here = ToHost();
  return absl::StrCat(type(), on_host() ? "" : absl::StrCat(" on ", place()), " ",
                      here.ok() ? internal::FormatElements(*here, kMaxShown)
                                : absl::StrCat("(", here.status().message(), ")"));
}

}  // namespace stillgraph
