// The parts of Huawei's CANN that we call. They are declared here so that the build needs no SDK;
// tests/fakes/ascend holds them against Huawei's headers where those are installed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillgraph::internal::ascend {

using ContextHandle = void*;
using StreamHandle = void*;
using EventHandle = void*;
struct AclTensor;
struct AclScalar;
struct AclIntArray;
struct AclExecutor;

struct PointerAttributes {
  uint32_t device;
  int place;
  uint32_t page_size;
  uint32_t reserved[4];
};

// Each function returns an int that is 0 for success, and takes an int for an enum.
// clang-format off

// Two more functions return strings, and so are not in the list above: `const char*
// aclrtGetSocName()` and `const char* aclGetRecentErrMsg()`.
#define SG_ACL_FUNCTIONS(F)                                                                       \
  F(aclInit, const char*)                                                                         \
  F(aclrtGetDeviceCount, uint32_t*)                                                               \
  F(aclrtSetDevice, int32_t)                                                                      \
  F(aclrtResetDevice, int32_t)                                                                    \
  F(aclrtGetCurrentContext, ContextHandle*)                                                       \
  F(aclrtSetCurrentContext, ContextHandle)                                                        \
  F(aclrtCreateStream, StreamHandle*)                                                             \
  F(aclrtDestroyStream, StreamHandle)                                                             \
  F(aclrtSynchronizeStream, StreamHandle)                                                         \
  F(aclrtStreamWaitEvent, StreamHandle, EventHandle)                                              \
  F(aclrtCreateEventExWithFlag, EventHandle*, uint32_t)                                           \
  F(aclrtDestroyEvent, EventHandle)                                                               \
  F(aclrtRecordEvent, EventHandle, StreamHandle)                                                  \
  F(aclrtQueryEventStatus, EventHandle, int*)                                                     \
  F(aclrtSynchronizeEvent, EventHandle)                                                           \
  F(aclrtMalloc, void**, size_t, int)                                                             \
  F(aclrtFree, void*)                                                                             \
  F(aclrtMallocHost, void**, size_t)                                                              \
  F(aclrtFreeHost, void*)                                                                         \
  F(aclrtMemcpy, void*, size_t, const void*, size_t, int)                                         \
  F(aclrtMemcpyAsync, void*, size_t, const void*, size_t, int, StreamHandle)

// Older releases lack these, which only check what a user hands us.
#define SG_ACL_OPTIONAL_FUNCTIONS(F)                                                              \
  F(aclrtPointerGetAttributes, const void*, PointerAttributes*)                                   \
  F(aclmdlRICaptureGetInfo, StreamHandle, int*, void**)

#define SG_ACLNN_FUNCTIONS(F)                                                                     \
  F(aclDestroyTensor, const AclTensor*)                                                           \
  F(aclDestroyScalar, const AclScalar*)                                                           \
  F(aclDestroyIntArray, const AclIntArray*)                                                       \
  F(aclSetAclOpExecutorRepeatable, AclExecutor*)                                                  \
  F(aclDestroyAclOpExecutor, AclExecutor*)

// These return what they create, or null.
#define SG_ACLNN_FACTORIES(F)                                                                     \
  F(aclCreateTensor, AclTensor, const int64_t*, uint64_t, int, const int64_t*, int64_t, int,      \
    const int64_t*, uint64_t, void*)                                                              \
  F(aclCreateScalar, AclScalar, void*, int)                                                       \
  F(aclCreateIntArray, AclIntArray, const int64_t*, uint64_t)

// The parameter lists of the operators' first phases (aclnnXxxGetWorkspaceSize). Each list ends
// with `uint64_t* workspace_bytes, AclExecutor**`.
#define SG_ACLNN_FORMS(F)                                                                         \
  F(Unary, const AclTensor*, AclTensor*)                                                          \
  F(UnaryToConst, const AclTensor*, const AclTensor*)                                             \
  F(Binary, const AclTensor*, const AclTensor*, AclTensor*)                                       \
  F(Scaled, const AclTensor*, const AclTensor*, const AclScalar*, AclTensor*)                     \
  F(Quotient, const AclTensor*, const AclTensor*, int, AclTensor*)                                \
  F(Ternary, const AclTensor*, const AclTensor*, const AclTensor*, AclTensor*)                    \
  F(Convert, const AclTensor*, int, AclTensor*)                                                   \
  F(Copy, AclTensor*, const AclTensor*)                                                           \
  F(Sum, const AclTensor*, const AclIntArray*, bool, int, AclTensor*)                             \
  F(Extreme, const AclTensor*, const AclIntArray*, bool, AclTensor*)                              \
  F(RunningSum, const AclTensor*, int64_t, int, AclTensor*)                                       \
  F(RunningProduct, const AclTensor*, const AclScalar*, int, AclTensor*)                          \
  F(Sort, const AclTensor*, bool, int64_t, bool, AclTensor*, AclTensor*)                          \
  F(Search, const AclTensor*, const AclTensor*, bool, bool, const AclTensor*, AclTensor*)         \
  F(Take, const AclTensor*, int64_t, const AclTensor*, AclTensor*)                                \
  F(Product, const AclTensor*, const AclTensor*, AclTensor*, int8_t)

// The one table of operators: the name after "aclnn", its form, and the dtypes in which we trust
// it, which may be fewer than it takes. F is f16, bf16 and f32; D f64; L i64; W that and i32; N
// those and i8, u8 and i16; U u16, u32 and u64; B bool.
// EqTensor and NeTensor must never get D: their kernel for f64 has a relative tolerance of 1e-9.
#define SG_ACLNN_OPERATORS(F_)                                                                    \
  F_(Add,              Scaled,         F | D | W)                                                 \
  F_(Sub,              Scaled,         F | D | W)                                                 \
  F_(Mul,              Binary,         F | D | W)                                                 \
  F_(Div,              Binary,         F | D)                                                     \
  F_(DivMod,           Quotient,       L)                                                         \
  F_(FmodTensor,       Binary,         D)                                                         \
  F_(Abs,              Unary,          F | D)                                                     \
  F_(Maximum,          Binary,         N)                                                         \
  F_(Minimum,          Binary,         N)                                                         \
  F_(BitwiseAndTensor, Binary,         W)                                                         \
  F_(BitwiseOrTensor,  Binary,         W)                                                         \
  F_(BitwiseXorTensor, Binary,         W)                                                         \
  F_(Sqrt,             Unary,          F | D)                                                     \
  F_(Exp,              Unary,          F | D)                                                     \
  F_(Log,              Unary,          F | D)                                                     \
  F_(Log1p,            Unary,          D)                                                         \
  F_(Log2,             UnaryToConst,   D)                                                         \
  F_(Log10,            Unary,          D)                                                         \
  F_(Sin,              Unary,          D)                                                         \
  F_(Cos,              Unary,          D)                                                         \
  F_(Tan,              Unary,          D)                                                         \
  F_(Asin,             Unary,          D)                                                         \
  F_(Acos,             Unary,          D)                                                         \
  F_(Atan,             Unary,          D)                                                         \
  F_(Atan2,            Binary,         D)                                                         \
  F_(Sinh,             Unary,          D)                                                         \
  F_(Cosh,             Unary,          D)                                                         \
  F_(Asinh,            Unary,          D)                                                         \
  F_(Acosh,            Unary,          D)                                                         \
  F_(Atanh,            Unary,          D)                                                         \
  F_(Erf,              Unary,          D)                                                         \
  F_(Erfc,             Unary,          D)                                                         \
  F_(PowTensorTensor,  Binary,         D)                                                         \
  F_(EqTensor,         Binary,         F | N | B)                                                 \
  F_(NeTensor,         Binary,         F | N | B)                                                 \
  F_(GtTensor,         Binary,         F | D | N | U | B)                                         \
  F_(LeTensor,         Binary,         F | D | N | B)                                             \
  F_(LogicalAnd,       Binary,         B)                                                         \
  F_(LogicalOr,        Binary,         B)                                                         \
  F_(LogicalNot,       Unary,          B)                                                         \
  F_(IsInf,            UnaryToConst,   F)                                                         \
  F_(IsFinite,         Unary,          F | D)                                                     \
  F_(SWhere,           Ternary,        F | D | N | U | B)                                         \
  F_(Cast,             Convert,        F | D | N | U | B)                                         \
  F_(InplaceCopy,      Copy,           N)                                                         \
  F_(IndexSelect,      Take,           F | D | N | U | B)                                         \
  F_(ReduceSum,        Sum,            F | D | N | B)                                             \
  F_(Amax,             Extreme,        N)                                                         \
  F_(Amin,             Extreme,        N)                                                         \
  F_(Cumsum,           RunningSum,     F | D | N)                                                 \
  F_(Cumprod,          RunningProduct, D)                                                         \
  F_(Sort,             Sort,           N)                                                         \
  F_(SearchSorted,     Search,         N)                                                         \
  F_(Matmul,           Product,        F)

// Our name, Huawei's, and the value.
#define SG_ACL_CONSTANTS(C)                                                                       \
  C(kRepeatedInit, ACL_ERROR_REPEAT_INITIALIZE, 100002)                                           \
  C(kBadAlloc, ACL_ERROR_BAD_ALLOC, 200000)                                                       \
  C(kNoContext, ACL_ERROR_RT_CONTEXT_NULL, 107002)                                                \
  C(kOtherContext, ACL_ERROR_RT_STREAM_CONTEXT, 107003)                                           \
  C(kOutOfMemory, ACL_ERROR_RT_MEMORY_ALLOCATION, 207001)                                         \
  C(kHostToDevice, ACL_MEMCPY_HOST_TO_DEVICE, 1)                                                  \
  C(kDeviceToHost, ACL_MEMCPY_DEVICE_TO_HOST, 2)                                                  \
  C(kDeviceToDevice, ACL_MEMCPY_DEVICE_TO_DEVICE, 3)                                              \
  C(kHugePagesFirst, ACL_MEM_MALLOC_HUGE_FIRST, 0)                                                \
  C(kOnDevice, ACL_MEM_LOCATION_TYPE_DEVICE, 1)                                                   \
  C(kEventForWaits, ACL_EVENT_SYNC, 1)                                                            \
  C(kEventComplete, ACL_EVENT_RECORDED_STATUS_COMPLETE, 1)                                        \
  C(kNotCapturing, ACL_MODEL_RI_CAPTURE_STATUS_NONE, 0)                                           \
  C(kPlainFormat, ACL_FORMAT_ND, 2)

// Our DType, Huawei's name, and the value.
#define SG_ACL_DTYPES(C)                                                                          \
  C(kBool, ACL_BOOL, 12)                                                                          \
  C(kI8, ACL_INT8, 2)                                                                             \
  C(kI16, ACL_INT16, 6)                                                                           \
  C(kI32, ACL_INT32, 3)                                                                           \
  C(kI64, ACL_INT64, 9)                                                                           \
  C(kU8, ACL_UINT8, 4)                                                                            \
  C(kU16, ACL_UINT16, 7)                                                                          \
  C(kU32, ACL_UINT32, 8)                                                                          \
  C(kU64, ACL_UINT64, 10)                                                                         \
  C(kF16, ACL_FLOAT16, 1)                                                                         \
  C(kBF16, ACL_BF16, 27)                                                                          \
  C(kF32, ACL_FLOAT, 0)                                                                           \
  C(kF64, ACL_DOUBLE, 11)
// clang-format on

#define SG_DEFINE_CONSTANT(name, theirs, value) inline constexpr int name = value;
SG_ACL_CONSTANTS(SG_DEFINE_CONSTANT)
#undef SG_DEFINE_CONSTANT

#define SG_DEFINE_PHASE(form, ...) using form##Phase = int(__VA_ARGS__, uint64_t*, AclExecutor**);
SG_ACLNN_FORMS(SG_DEFINE_PHASE)
#undef SG_DEFINE_PHASE
using SecondPhase = int(void* workspace, uint64_t bytes, AclExecutor*, StreamHandle);

// Arguments that Huawei's headers give no name.
inline constexpr int kFloorMode = 2;                    // DivMod's mode that rounds down.
inline constexpr int8_t kKeepDType = 0, kAllowF16 = 1;  // Matmul's cubeMathType.

// Each tensor that is cut from a larger allocation starts on such a boundary, as do both ends of a
// queued copy. Operators may touch so many bytes past the tensor's last block of 32.
inline constexpr int64_t kAlignment = 64, kPadding = 32;

}  // namespace stillgraph::internal::ascend
