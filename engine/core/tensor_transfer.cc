// The members of Tensor that concern a device's memory.
#include <utility>

#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/core/internal/work_queue.h"
#include "stillgraph/engine/core/stream.h"

namespace stillgraph {
namespace internal {
namespace {

using Access = TensorAccess;

int64_t ContiguousBytes(const Tensor& tensor) {
  return tensor.element_count() * ByteSize(tensor.dtype());
}

// Memory that one vendor's library has pinned is ordinary memory to another's.
bool IsPinnedFor(const Tensor& host, const Tensor& on_device) {
  return Access::PinnedBy(host) == Access::Where(on_device)->vendor();
}

// A view is downloaded together with the gaps between its elements, and the host then picks the
// elements out.
absl::Status Download(const Tensor& from, const Tensor& to, WorkQueue& work) {
  if (from.is_dense() && to.is_dense()) {
    return IsPinnedFor(to, from) ? work.queue().Copy(Queue::kToHost, Access::Address(to),
                                                     Access::Address(from), ContiguousBytes(to))
                                 : work.staging().ToHost(Access::Address(to), Access::Address(from),
                                                         ContiguousBytes(to));
  }
  const Extent extent(from);
  SG_ASSIGN_OR_RETURN(const auto memory, Allocate(extent.bytes()));
  SG_RETURN_IF_ERROR(work.staging().ToHost(memory.get(), extent.data(), extent.bytes()));
  SG_ASSIGN_OR_RETURN(
      const Tensor view,
      Tensor::Wrap(from.dtype(), memory.get() + (Access::Address(from) - extent.data()),
                   from.sizes(), from.strides()));
  CopyElements(view, to);
  return absl::OkStatus();
}

absl::Status Upload(const Tensor& from, const Tensor& to, WorkQueue& work) {
  std::byte* const target = Access::Address(to);
  if (from.is_dense() && !from.on_host()) {
    return work.queue().Copy(Queue::kWithinDevice, target, Access::Address(from),
                             ContiguousBytes(to));
  }
  if (from.is_dense() && IsPinnedFor(from, to)) {
    return work.queue().Copy(Queue::kToDevice, target, from.data(), ContiguousBytes(to));
  }
  if (from.is_dense()) return work.staging().ToDevice(target, from.data(), ContiguousBytes(to));
  SG_ASSIGN_OR_RETURN(const Tensor dense, Tensor::Empty(from.dtype(), from.sizes()));
  if (from.on_host()) {
    // A queued copy may not have filled this pinned memory yet.
    if (Access::PinnedBy(from) != Vendor::kNone) SG_RETURN_IF_ERROR(work.queue().Drain());
    CopyElements(from, dense);
  } else {
    SG_RETURN_IF_ERROR(Download(from, dense, work));
  }
  return work.staging().ToDevice(target, dense.data(), ContiguousBytes(to));
}

// Each is on the host or on the queue's device, and not both on the host.
absl::Status Transfer(const Tensor& from, const Tensor& to, WorkQueue& work) {
  if (from.element_count() == 0) return absl::OkStatus();
  return to.on_host() ? Download(from, to, work) : Upload(from, to, work);
}

absl::Status CheckCopy(const Tensor& from, const Tensor& to) {
  if (from.is_null())
    return Invalid("cannot copy the null tensor", internal::TensorAccess::WhyNull(from));
  if (to.is_null())
    return Invalid("cannot copy to the null tensor", internal::TensorAccess::WhyNull(to));
  const auto refuse = [&](const auto&... reason) {
    return Invalid("cannot copy ", from.type(), " to ", reason...);
  };
  if (from.dtype() != to.dtype() || from.sizes() != to.sizes()) return refuse(to.type());
  if (!to.is_writable()) return refuse("a read-only tensor");
  if (!to.on_host() && !to.is_dense()) {
    return refuse("strides ", FormatList(to.strides()), " on ", to.place(), ": it must be dense");
  }
  if (from.element_count() > 0 && SameMemory(Access::Where(from), Access::Where(to)) &&
      Extent(from).Overlaps(Extent(to))) {
    return refuse("memory that overlaps it");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> TensorAccess::Empty(
    DType dtype, const Sizes& sizes, std::shared_ptr<Accelerator> where,
    absl::FunctionRef<Accelerator::Memory(int64_t bytes)> allocate) {
  SG_RETURN_IF_ERROR(CheckSizes(dtype, sizes));
  Accelerator::Memory memory = allocate(CountOf(sizes) * ByteSize(dtype));
  if (!memory.ok()) return Within(absl::StrCat(dtype, FormatList(sizes)), memory.status());
  void* const data = memory->get();
  SG_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Wrap(dtype, data, sizes, {}, *std::move(memory)));
  tensor.accelerator_ = std::move(where);
  return tensor;
}

absl::StatusOr<Tensor> TensorAccess::Empty(DType dtype, const Sizes& sizes,
                                           const std::shared_ptr<Accelerator>& where) {
  return Empty(dtype, sizes, where,
               [&](int64_t bytes) { return where ? where->Allocate(bytes) : Allocate(bytes); });
}

}  // namespace internal

using internal::Accelerator;
using internal::Invalid;
using internal::SameMemory;
using internal::TensorAccess;
using internal::WorkQueue;

absl::StatusOr<Tensor> Tensor::Empty(DType dtype, const Sizes& sizes, const Device& device) {
  return TensorAccess::Empty(dtype, sizes, device.accelerator());
}

absl::StatusOr<Tensor> Tensor::Pinned(DType dtype, const Sizes& sizes, const Device& device) {
  if (device.accelerator() == nullptr) return Empty(dtype, sizes);
  const auto pin = [&](int64_t bytes) { return device.accelerator()->AllocatePinned(bytes); };
  SG_ASSIGN_OR_RETURN(Tensor tensor, TensorAccess::Empty(dtype, sizes, nullptr, pin));
  tensor.pinned_by_ = device.accelerator()->vendor();
  return tensor;
}

absl::StatusOr<Tensor> Tensor::WrapOnDevice(const Device& device, DType dtype, void* data,
                                            const Sizes& sizes, const Sizes& strides,
                                            std::shared_ptr<const void> owner) {
  SG_ASSIGN_OR_RETURN(Tensor tensor, Wrap(dtype, data, sizes, strides, std::move(owner)));
  tensor.accelerator_ = device.accelerator();
  if (tensor.on_host() || tensor.element_count_ == 0) return tensor;
  const internal::Extent extent(tensor);
  for (const std::byte* end : {extent.data(), extent.data() + extent.bytes() - 1}) {
    const absl::Status status = tensor.accelerator_->CheckAddress(end);
    if (absl::IsInvalidArgument(status)) {
      return internal::Reworded(
          status,
          absl::StrCat("cannot wrap memory as ", tensor.type(), ": its ",
                       end == extent.data() ? "first" : "last", " byte ", status.message()));
    }
    SG_RETURN_IF_ERROR(status);
  }
  return tensor;
}

absl::StatusOr<Tensor> Tensor::WrapOnDevice(const Device& device, DType dtype, const void* data,
                                            const Sizes& sizes, const Sizes& strides,
                                            std::shared_ptr<const void> owner) {
  SG_ASSIGN_OR_RETURN(Tensor tensor, WrapOnDevice(device, dtype, const_cast<void*>(data), sizes,
                                                  strides, std::move(owner)));
  tensor.writable_ = false;
  return tensor;
}

std::string_view Tensor::place() const {
  return on_host() ? "host" : std::string_view(accelerator_->name());
}

absl::StatusOr<Tensor> Tensor::CopiedTo(const std::shared_ptr<Accelerator>& where) const {
  if (is_null())
    return Invalid("cannot copy the null tensor", internal::TensorAccess::WhyNull(*this));
  SG_ASSIGN_OR_RETURN(Tensor copy, TensorAccess::Empty(dtype_, sizes_, where));
  SG_RETURN_IF_ERROR(CopyTo(copy));
  return copy;
}

absl::StatusOr<Tensor> Tensor::Copy() const { return CopiedTo(accelerator_); }

absl::StatusOr<Tensor> Tensor::ToHost() const {
  return !is_null() && on_host() ? *this : CopiedTo(nullptr);
}

absl::StatusOr<Tensor> Tensor::ToDevice(const Device& device) const {
  const bool is_there = !is_null() && SameMemory(accelerator_.get(), device.accelerator().get());
  return is_there ? *this : CopiedTo(device.accelerator());
}

absl::Status Tensor::CopyTo(const Tensor& target) const {
  SG_RETURN_IF_ERROR(internal::CheckCopy(*this, target));
  Accelerator* const device = (on_host() ? target : *this).accelerator_.get();
  if (device == nullptr) {
    internal::CopyElements(*this, target);
    return absl::OkStatus();
  }
  if (!target.on_host() && !SameMemory(device, target.accelerator_.get())) {
    SG_ASSIGN_OR_RETURN(const Tensor between, ToHost());
    return between.CopyTo(target);
  }
  return device->RunAndWait(
      [&](WorkQueue& work) { return internal::Transfer(*this, target, work); });
}

absl::Status Tensor::CopyTo(const Tensor& target, const Stream& stream) const {
  SG_RETURN_IF_ERROR(internal::CheckCopy(*this, target));
  const auto is_there = [&](const Tensor& tensor) {
    return SameMemory(tensor.accelerator_.get(), stream.device().accelerator().get());
  };
  if (!(is_there(*this) && (is_there(target) || target.on_host())) &&
      !(is_there(target) && on_host())) {
    return Invalid("cannot copy from ", internal::PlaceName(accelerator_.get()), " to ",
                   internal::PlaceName(target.accelerator_.get()), " on a stream of ",
                   stream.device().name());
  }
  WorkQueue* const work = stream.work();
  if (work == nullptr) return CopyTo(target);
  SG_RETURN_IF_ERROR(work->queue().CheckUsable());
  work->Hold(owner_);
  work->Hold(target.owner_);
  absl::Status status = internal::Transfer(*this, target, *work);
  if (status.ok()) status = work->Submit().status();
  return status.ok() ? status : work->WaitAfter(status);
}

}  // namespace stillgraph
