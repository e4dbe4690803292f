// The functions of libnnopbase. Like the real ones, they leave most checks to the operators.
#include "stillgraph/tests/fakes/ascend/operators/descriptors.h"

#include "stillgraph/tests/fakes/ascend/state/call.h"

namespace stillgraph::test::ascend {
namespace {

template <class T>
std::vector<T> Copied(const T* values, uint64_t count) {
  Require(values != nullptr || count == 0, kOperatorParamNull, "an array is null");
  return {values, values + count};
}

Shape DenseStrides(const Shape& dims) {
  Shape strides(dims.size());
  uint64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) strides[axis] = stride;
  return strides;
}

template <class T>
aclnnStatus Destroy(const char* symbol, const void* handle) {
  return Serve(symbol, kReleases, [&] {
    if (handle != nullptr) Unregister(*Find<T>(handle, kOperatorInner));
  });
}

std::shared_ptr<Executor> FindExecutor(const aclOpExecutor* handle) {
  return Find<Executor>(handle, handle == nullptr ? kOperatorInnerNull : kOperatorInner);
}

}  // namespace

extern "C" {

aclTensor* aclCreateTensor(const int64_t* view_dims, uint64_t view_rank, aclDataType dtype,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_dims, uint64_t storage_rank, void* data) {
  return ServePointer(__func__, kNeedsNothing, [&] {
    auto tensor = std::make_shared<Tensor>();
    tensor->dtype = dtype;
    tensor->format = format;
    tensor->dims = Copied(view_dims, view_rank);
    tensor->strides = strides != nullptr ? Copied(strides, view_rank) : DenseStrides(tensor->dims);
    tensor->storage_dims = Copied(storage_dims, storage_rank);
    tensor->offset = offset;
    tensor->data = AddressOf(data);
    return static_cast<aclTensor*>(Register(std::move(tensor)));
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dtype) {
  return ServePointer(__func__, kNeedsNothing, [&] {
    Require(value != nullptr, kOperatorParamNull, "the value is null");
    Require(In(dtype, kAll), kOperatorParamInvalid, "the dtype is unknown");
    auto scalar = std::make_shared<Scalar>();
    scalar->dtype = dtype;
    Decode(dtype, static_cast<const char*>(value), 1, &scalar->real);
    if (!IsFloat(dtype)) Decode(dtype, static_cast<const char*>(value), 1, &scalar->integer);
    return static_cast<aclScalar*>(Register(std::move(scalar)));
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return ServePointer(__func__, kNeedsNothing, [&] {
    auto array = std::make_shared<IntArray>();
    array->values = Copied(values, count);
    return static_cast<aclIntArray*>(Register(std::move(array)));
  });
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count) {
  return ServePointer(__func__, kNeedsNothing, [&] {
    auto list = std::make_shared<TensorList>();
    list->members = Copied(tensors, count);
    for (const aclTensor* member : list->members) Find<Tensor>(member);
    return static_cast<aclTensorList*>(Register(std::move(list)));
  });
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return Destroy<Tensor>(__func__, tensor); }

aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return Destroy<Scalar>(__func__, scalar); }

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return Destroy<IntArray>(__func__, array);
}

aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return Serve(__func__, kReleases, [&] {
    if (list == nullptr) return;
    const auto found = Find<TensorList>(list, kOperatorInner);
    Unregister(*found);
    size_t destroyed = 0;
    for (const aclTensor* member : found->members) {
      if (!TheState().objects.contains(AddressOf(member))) continue;
      Unregister(*Find<Tensor>(member));
      ++destroyed;
    }
    Require(destroyed == found->members.size(), kOperatorInner, "a member is destroyed twice");
  });
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return Serve(__func__, kNeedsNothing, [&] {
    const auto found = FindExecutor(executor);
    Require(found->handle == ThisThread().fresh_executor, kOperatorInner,
            "it must come directly after the executor's first phase, on the same thread");
    if (!found->can_repeat || !TheState().settings.repeatable) {
      Decline(kOperatorInner, Words("this ", found->launcher, " cannot be repeated"));
    }
    found->repeatable = true;
  });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return Serve(__func__, kReleases, [&] { Unregister(*FindExecutor(executor)); });
}

}  // extern "C"

}  // namespace stillgraph::test::ascend
