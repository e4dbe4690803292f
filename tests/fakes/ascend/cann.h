// Every function that the double exports, under CANN's names. Written from CANN's documents, and
// apart from the engine's declarations, so that each can be checked against the other.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

// NOLINTBEGIN(readability-identifier-naming)
using aclError = int;
using aclnnStatus = int32_t;
using aclrtContext = void*;
using aclrtStream = void*;
using aclrtEvent = void*;
using aclmdlRI = void*;

struct aclTensor;
struct aclScalar;
struct aclIntArray;
struct aclTensorList;
struct aclOpExecutor;

enum aclDataType : int {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_BF16 = 27,
};

enum aclFormat : int {
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_NHWC = 1,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_HWCN = 16,
  ACL_FORMAT_NDHWC = 27,
  ACL_FORMAT_FRACTAL_NZ = 29,
  ACL_FORMAT_NCDHW = 30,
  ACL_FORMAT_NC = 35,
  ACL_FORMAT_NCL = 47,
};

enum aclrtMemcpyKind : int {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
  ACL_MEMCPY_DEFAULT = 4,
};

enum aclrtMemMallocPolicy : int {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2,
  ACL_MEM_MALLOC_HUGE1G_ONLY = 6,
};

enum aclrtMemAttr : int { ACL_DDR_MEM = 0, ACL_HBM_MEM = 1 };

enum aclrtEventRecordedStatus : int {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
};

enum aclmdlRICaptureMode : int {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL = 0,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED = 2,
};

enum aclmdlRICaptureStatus : int {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE = 0,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE = 1,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED = 2,
};

enum aclrtMemLocationType : int {
  ACL_MEM_LOCATION_TYPE_HOST = 0,
  ACL_MEM_LOCATION_TYPE_DEVICE = 1,
  ACL_MEM_LOCATION_TYPE_UNREGISTERED = 2,
};

struct aclrtMemLocation {
  uint32_t id;
  aclrtMemLocationType type;
};

struct aclrtPtrAttributes {
  aclrtMemLocation location;
  uint32_t pageSize;
  uint32_t rsv[4];
};
// NOLINTEND(readability-identifier-naming)

// libacl_rt and libascendcl.
aclError aclInit(const char* config_path);
aclError aclFinalize();
const char* aclGetRecentErrMsg();
aclError aclrtGetDeviceCount(uint32_t* count);
const char* aclrtGetSocName();
aclError aclrtSetDevice(int32_t device);
aclError aclrtGetDevice(int32_t* device);
aclError aclrtResetDevice(int32_t device);
aclError aclrtCreateContext(aclrtContext* context, int32_t device);
aclError aclrtDestroyContext(aclrtContext context);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtGetCurrentContext(aclrtContext* context);
aclError aclrtCreateStream(aclrtStream* stream);
aclError aclrtSynchronizeStream(aclrtStream stream);
aclError aclrtDestroyStream(aclrtStream stream);
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
aclError aclrtSynchronizeEvent(aclrtEvent event);
aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status);
aclError aclrtDestroyEvent(aclrtEvent event);
aclError aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* pointer);
aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total);
aclError aclrtMallocHost(void** pointer, size_t bytes);
aclError aclrtFreeHost(void* pointer);
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind kind);
aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream);
aclError aclrtMemsetAsync(void* pointer, size_t room, int32_t value, size_t count,
                          aclrtStream stream);

// The same libraries, but not in every release.
aclError aclFinalizeReference(uint64_t* references);
aclError aclsysGetVersionStr(char* package, char* version);
aclError aclrtPointerGetAttributes(const void* pointer, aclrtPtrAttributes* attributes);
aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);
aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* model);
aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* model);
aclError aclmdlRIDestroy(aclmdlRI model);

// libnnopbase.
aclTensor* aclCreateTensor(const int64_t* view_dims, uint64_t view_rank, aclDataType dtype,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_dims, uint64_t storage_rank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dtype);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count);
aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclDestroyIntArray(const aclIntArray* array);
aclnnStatus aclDestroyTensorList(const aclTensorList* list);
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

// Both phases of an operator, from the parameters that are its own.
#define SG_ACLNN(name, ...)                                                        \
  aclnnStatus aclnn##name##GetWorkspaceSize(__VA_ARGS__, uint64_t* workspace_size, \
                                            aclOpExecutor** executor);             \
  aclnnStatus aclnn##name(void* workspace, uint64_t size, aclOpExecutor* executor, \
                          aclrtStream stream)
#define SG_ACLNN_UNARY(name) SG_ACLNN(name, const aclTensor* self, aclTensor* out)
#define SG_ACLNN_BINARY(name) \
  SG_ACLNN(name, const aclTensor* self, const aclTensor* other, aclTensor* out)

// libopapi_math and libopapi.
SG_ACLNN(Add, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out);
SG_ACLNN(Sub, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out);
SG_ACLNN(DivMod, const aclTensor* self, const aclTensor* other, int mode, aclTensor* out);
SG_ACLNN_BINARY(Mul);
SG_ACLNN_BINARY(Div);
SG_ACLNN_BINARY(FmodTensor);
SG_ACLNN_BINARY(PowTensorTensor);
SG_ACLNN_BINARY(Maximum);
SG_ACLNN_BINARY(Minimum);
SG_ACLNN_BINARY(Atan2);
SG_ACLNN_BINARY(EqTensor);
SG_ACLNN_BINARY(NeTensor);
SG_ACLNN_BINARY(GtTensor);
SG_ACLNN_BINARY(LeTensor);
SG_ACLNN_BINARY(LogicalAnd);
SG_ACLNN_BINARY(LogicalOr);
SG_ACLNN_BINARY(BitwiseAndTensor);
SG_ACLNN_BINARY(BitwiseOrTensor);
SG_ACLNN_BINARY(BitwiseXorTensor);
SG_ACLNN_UNARY(LogicalNot);
SG_ACLNN_UNARY(IsFinite);
SG_ACLNN_UNARY(Abs);
SG_ACLNN_UNARY(Sqrt);
SG_ACLNN_UNARY(Exp);
SG_ACLNN_UNARY(Expm1);
SG_ACLNN_UNARY(Log);
SG_ACLNN_UNARY(Log1p);
SG_ACLNN_UNARY(Log10);
SG_ACLNN_UNARY(Sin);
SG_ACLNN_UNARY(Cos);
SG_ACLNN_UNARY(Tan);
SG_ACLNN_UNARY(Asin);
SG_ACLNN_UNARY(Acos);
SG_ACLNN_UNARY(Atan);
SG_ACLNN_UNARY(Sinh);
SG_ACLNN_UNARY(Cosh);
SG_ACLNN_UNARY(Tanh);
SG_ACLNN_UNARY(Asinh);
SG_ACLNN_UNARY(Acosh);
SG_ACLNN_UNARY(Atanh);
SG_ACLNN_UNARY(Erf);
SG_ACLNN_UNARY(Erfc);
SG_ACLNN(Log2, const aclTensor* self, const aclTensor* out);
SG_ACLNN(IsInf, const aclTensor* self, const aclTensor* out);
SG_ACLNN(SWhere, const aclTensor* condition, const aclTensor* self, const aclTensor* other,
         aclTensor* out);
SG_ACLNN(Cast, const aclTensor* self, aclDataType dtype, aclTensor* out);
SG_ACLNN(InplaceCopy, aclTensor* out, const aclTensor* source);
SG_ACLNN(ReduceSum, const aclTensor* self, const aclIntArray* axes, bool keep_axes,
         aclDataType dtype, aclTensor* out);
SG_ACLNN(Amax, const aclTensor* self, const aclIntArray* axes, bool keep_axes, aclTensor* out);
SG_ACLNN(Amin, const aclTensor* self, const aclIntArray* axes, bool keep_axes, aclTensor* out);
SG_ACLNN(Cumsum, const aclTensor* self, int64_t axis, aclDataType dtype, aclTensor* out);
SG_ACLNN(Cumprod, const aclTensor* self, const aclScalar* axis, aclDataType dtype, aclTensor* out);
SG_ACLNN(Sort, const aclTensor* self, bool stable, int64_t axis, bool descending, aclTensor* values,
         aclTensor* indices);
SG_ACLNN(SearchSorted, const aclTensor* sorted, const aclTensor* self, bool out_int32, bool right,
         const aclTensor* sorter, aclTensor* out);

// libopapi_nn and libopapi.
SG_ACLNN_UNARY(Sigmoid);
SG_ACLNN(IndexSelect, const aclTensor* self, int64_t axis, const aclTensor* index, aclTensor* out);
SG_ACLNN(Matmul, const aclTensor* self, const aclTensor* other, aclTensor* out,
         int8_t cube_math_type);

#undef SG_ACLNN_BINARY
#undef SG_ACLNN_UNARY
#undef SG_ACLNN

}  // extern "C"
