// The parts of cuDNN's graph API that we call, declared as api.h declares the other libraries.
#pragma once

#include "stillgraph/engine/backends/cuda/driver/api.h"

namespace stillgraph::internal::cuda::dnn {

using Handle = struct OpaqueHandle*;

// Two more functions return no status: `const char* cudnnGetErrorString(int)` and `size_t
// cudnnGetCudartVersion()`.
// clang-format off
#define SG_CUDNN_FUNCTIONS(F)                                                                     \
  F(cudnnCreate, dnn::Handle*)                                                                    \
  F(cudnnDestroy, dnn::Handle)                                                                    \
  F(cudnnSetStream, dnn::Handle, StreamHandle)                                                    \
  F(cudnnBackendCreateDescriptor, int, void**)                                                    \
  F(cudnnBackendDestroyDescriptor, void*)                                                         \
  F(cudnnBackendSetAttribute, void*, int, int, int64_t, const void*)                              \
  F(cudnnBackendGetAttribute, void*, int, int, int64_t, int64_t*, void*)                          \
  F(cudnnBackendFinalize, void*)                                                                  \
  F(cudnnBackendExecute, dnn::Handle, void*, void*)

// Statuses, values, and the types of attributes. Then each kind of descriptor, with its attributes.
#define SG_CUDNN_CONSTANTS(C)                                                                     \
  C(kNoHostMemory, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 4003)                      \
  C(kNoDeviceMemory, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)                  \
  C(kNotSupported, CUDNN_STATUS_NOT_SUPPORTED, 3000)                                              \
  C(kF32, CUDNN_DATA_FLOAT, 0)                                                                    \
  C(kF16, CUDNN_DATA_HALF, 2)                                                                     \
  C(kBF16, CUDNN_DATA_BFLOAT16, 9)                                                                \
  C(kCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                                                \
  C(kAdd, CUDNN_POINTWISE_ADD, 0)                                                                 \
  C(kDecisionTree, CUDNN_HEUR_MODE_A, 3)                                                          \
  C(kUsesTensorCores, CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                                        \
  C(kKeepsNans, CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, 9)                                          \
  C(kBuildsCudaGraphs, CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API, 3)                     \
  C(kTypeHandle, CUDNN_TYPE_HANDLE, 0)                                                            \
  C(kTypeDataType, CUDNN_TYPE_DATA_TYPE, 1)                                                       \
  C(kTypeBool, CUDNN_TYPE_BOOLEAN, 2)                                                             \
  C(kTypeInt64, CUDNN_TYPE_INT64, 3)                                                              \
  C(kTypeFloat, CUDNN_TYPE_FLOAT, 4)                                                              \
  C(kTypePointer, CUDNN_TYPE_VOID_PTR, 6)                                                         \
  C(kTypeConvMode, CUDNN_TYPE_CONVOLUTION_MODE, 7)                                                \
  C(kTypeHeuristicMode, CUDNN_TYPE_HEUR_MODE, 8)                                                  \
  C(kTypeNumericalNote, CUDNN_TYPE_NUMERICAL_NOTE, 11)                                            \
  C(kTypePointwiseMode, CUDNN_TYPE_POINTWISE_MODE, 14)                                            \
  C(kTypeDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                                           \
  C(kTypeBehaviorNote, CUDNN_TYPE_BEHAVIOR_NOTE, 19)                                              \
  C(kTensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                                 \
  C(kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                                      \
  C(kTensorDataType, CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                            \
  C(kTensorSizes, CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                                              \
  C(kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES, 903)                                               \
  C(kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                                  \
  C(kTensorIsVirtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                                          \
  C(kConv, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                                               \
  C(kConvComputeType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                                      \
  C(kConvMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                                             \
  C(kConvDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                                        \
  C(kConvStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                                     \
  C(kConvAfter, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                                        \
  C(kConvBefore, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                                        \
  C(kConvAxes, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                                          \
  C(kConvOp, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                          \
  C(kConvOpAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                            \
  C(kConvOpBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                              \
  C(kConvOpConv, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)                         \
  C(kConvOpW, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                                    \
  C(kConvOpX, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                                    \
  C(kConvOpY, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                                    \
  C(kPointwise, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0)                                            \
  C(kPointwiseMode, CUDNN_ATTR_POINTWISE_MODE, 0)                                                 \
  C(kPointwiseComputeType, CUDNN_ATTR_POINTWISE_MATH_PREC, 1)                                     \
  C(kPointwiseOp, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)                               \
  C(kPointwiseOpPointwise, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)                     \
  C(kPointwiseOpX, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751)                                     \
  C(kPointwiseOpB, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)                                     \
  C(kPointwiseOpY, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753)                                     \
  C(kGraph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                          \
  C(kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                                          \
  C(kGraphOps, CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                                                \
  C(kHeuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                          \
  C(kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                             \
  C(kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                                 \
  C(kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                                       \
  C(kConfig, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                                               \
  C(kConfigEngine, CUDNN_ATTR_ENGINECFG_ENGINE, 300)                                              \
  C(kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                                  \
  C(kEngineNumericalNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                                \
  C(kEngineBehaviorNotes, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, 1305)                                  \
  C(kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                            \
  C(kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                                           \
  C(kPlanConfig, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                                    \
  C(kPlanWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                           \
  C(kPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                                             \
  C(kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                           \
  C(kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                                   \
  C(kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)
// clang-format on

#define SG_DEFINE_CONSTANT(name, theirs, value) inline constexpr int name = value;
SG_CUDNN_CONSTANTS(SG_DEFINE_CONSTANT)
#undef SG_DEFINE_CONSTANT

}  // namespace stillgraph::internal::cuda::dnn
