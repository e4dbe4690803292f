#include "stillgraph/engine/backends/ascend/launch.h"

#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal::ascend {
namespace {

constexpr int64_t kAxis = 1;

int CodeOf(DType dtype) {
#define SG_CASE(ours, theirs, value) \
  case DType::ours:                  \
    return value;
  switch (dtype) { SG_ACL_DTYPES(SG_CASE) }
  return -1;
}

}  // namespace

absl::Status Launch::Queue(const Launcher& launcher) {
  Addresses addresses;
  for (const auto* arrays : {&call_.inputs, &call_.outputs}) {
    for (const Array& array : *arrays) addresses.push_back(launcher.buffers[array.buffer]);
  }
  const auto queue = [&]() -> absl::Status {
    if (executor_ == nullptr || addresses != addresses_) {
      Release();
      addresses_ = addresses;
      SG_RETURN_IF_ERROR(Prepare(launcher));
    }
    SG_ASSIGN_OR_RETURN(void* const workspace,
                        launcher.workspace(static_cast<int64_t>(workspace_bytes_)));
    // The second phase deletes an executor that is not repeatable, even if it fails.
    AclExecutor* const executor = is_repeatable_ ? executor_ : std::exchange(executor_, nullptr);
    return cann_.Check(
        OperatorOf(call_.op).name,
        cann_.phases(call_.op).second(workspace, workspace_bytes_, executor, launcher.stream));
  };
  absl::Status status = queue();
  if (!status.ok() || !is_repeatable_) Release();
  return status;
}

absl::Status Launch::Prepare(const Launcher& launcher) {
  for (const auto* arrays : {&call_.inputs, &call_.outputs}) {
    for (const Array& array : *arrays) SG_RETURN_IF_ERROR(Describe(array, launcher));
  }
  SG_RETURN_IF_ERROR(CreateAttributes());
  // Some operators refuse by succeeding without an executor.
  if (const int code = FirstPhase(); code != 0 || executor_ == nullptr) {
    executor_ = nullptr;
    return cann_.Failure(OperatorOf(call_.op).first_phase, code);
  }
  if (is_repeatable_ && cann_.aclSetAclOpExecutorRepeatable.address(executor_) != 0) {
    cann_.ForgetMessage();
    is_repeatable_ = false;
  }
  return absl::OkStatus();
}

absl::Status Launch::Describe(const Array& array, const Launcher& launcher) {
  const ScriptBuffer& buffer = launcher.script.buffers[array.buffer];
  const int width = ByteSize(array.dtype);
  std::byte* data = launcher.buffers[array.buffer];
  int64_t offset = array.offset, stored = buffer.bytes / width;
  if (buffer.kind == ScriptBuffer::kFeed || buffer.kind == ScriptBuffer::kOutput) {
    // A caller's tensor may be any part of an allocation. So it is described as a view, from the
    // boundary before it.
    data += offset * width;
    offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) % kAlignment) / width;
    data -= offset * width;
    stored = offset + 1 + OffsetOf(array.count() - 1, array.sizes, array.strides);
    // What follows an output is not padding, and the operator must leave it alone.
    stored += buffer.kind == ScriptBuffer::kOutput;
  }
  SG_ASSIGN_OR_RETURN(
      AclTensor* const tensor,
      cann_.aclCreateTensor(array.sizes.data(), array.rank(), CodeOf(array.dtype),
                            array.strides.data(), offset, kPlainFormat, &stored, 1, data));
  tensors_.push_back(tensor);
  return absl::OkStatus();
}

absl::Status Launch::CreateAttributes() {
  const Form form = OperatorOf(call_.op).form;
  if (form == Form::kSum || form == Form::kExtreme) {
    SG_ASSIGN_OR_RETURN(axes_, cann_.aclCreateIntArray(&kAxis, 1));
  } else if (form == Form::kScaled || form == Form::kRunningProduct) {
    // This scalar is the operator's `alpha`, which scales the second operand, or else its axis.
    const Tensor one = TensorFrom(1, form == Form::kScaled ? call_.inputs[0].dtype : DType::kI32);
    SG_ASSIGN_OR_RETURN(one_, cann_.aclCreateScalar(one.mutable_data(), CodeOf(one.dtype())));
  }
  return absl::OkStatus();
}

int Launch::FirstPhase() {
  const auto call = [&]<class Phase>(Phase*, auto... arguments) {
    return reinterpret_cast<Phase*>(cann_.phases(call_.op).first)(arguments..., &workspace_bytes_,
                                                                  &executor_);
  };
  AclTensor *const x = tensors_[0], *const y = tensors_[1], *const out = tensors_.back();
  const int dtype = CodeOf(call_.outputs[0].dtype);
  constexpr bool kKeepAxis = true, kStable = true, kDescending = false;
#define SG_FORM(form, ...) \
  case Form::k##form:      \
    return call(static_cast<form##Phase*>(nullptr), __VA_ARGS__)
  switch (OperatorOf(call_.op).form) {
    SG_FORM(Unary, x, out);
    SG_FORM(UnaryToConst, x, out);
    SG_FORM(Binary, x, y, out);
    SG_FORM(Scaled, x, y, one_, out);
    SG_FORM(Quotient, x, y, kFloorMode, out);
    SG_FORM(Ternary, x, y, tensors_[2], out);
    SG_FORM(Convert, x, dtype, out);
    SG_FORM(Copy, out, x);
    SG_FORM(Sum, x, axes_, kKeepAxis, dtype, out);
    SG_FORM(Extreme, x, axes_, kKeepAxis, out);
    SG_FORM(RunningSum, x, kAxis, dtype, out);
    SG_FORM(RunningProduct, x, one_, dtype, out);
    SG_FORM(Sort, x, kStable, kAxis, kDescending, y, out);
    SG_FORM(Search, x, y, call_.outputs[0].dtype == DType::kI32, call_.option, nullptr, out);
    SG_FORM(Take, x, kAxis, y, out);
    SG_FORM(Product, x, y, out, call_.option ? kAllowF16 : kKeepDType);
  }
  return -1;
}

// The executor goes first, since it points into the descriptors.
void Launch::Release() {
  if (executor_ != nullptr) cann_.aclDestroyAclOpExecutor(executor_).IgnoreError();
  for (const AclTensor* tensor : tensors_) cann_.aclDestroyTensor(tensor).IgnoreError();
  if (one_ != nullptr) cann_.aclDestroyScalar(one_).IgnoreError();
  if (axes_ != nullptr) cann_.aclDestroyIntArray(axes_).IgnoreError();
  executor_ = nullptr;
  tensors_.clear();
  one_ = nullptr;
  axes_ = nullptr;
}

}  // namespace stillgraph::internal::ascend
