// Convolutions on tensor cores, through cuDNN.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/driver/gpu.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/dtype.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal::cuda {

// A convolution on two or three axes. Its tensors are contiguous, with their channels last, and
// have one dtype.
struct ConvProblem {
  std::strong_ordering operator<=>(const ConvProblem&) const = default;

  DType dtype;
  bool has_bias;
  Sizes image, weights, result;
  Sizes stride, dilation, before;
  int64_t workspace_bytes;
};

struct ConvAddresses {
  const void *image, *weights, *result, *bias;
  void* workspace;
};

// Any number of threads may use one.
class Convolutions {
 public:
  class Plan;

  Convolutions(std::shared_ptr<const Gpu> gpu, const CudaOptions& options)
      : gpu_(std::move(gpu)), tf32_(options.tf32), may_load_(options.cudnn) {}
  ~Convolutions();

  // cuDNN is large, so it is loaded only for a program that can use it. Gives whether it is there.
  absl::StatusOr<bool> Prepare();
  // With the channels last, nearly all of cuDNN's engines for f32 round it to TF32. The rest
  // transpose the whole image, or come last in its own ranking, so cuBLAS keeps that case.
  bool Suits(DType operands, DType results) const {
    return operands == results && (tf32_ || operands != DType::kF32);
  }
  // After Prepare, and with the context current. Gives the plan that it has queued, or null if
  // cuDNN has none that keeps to our numerics and fits the workspace.
  absl::StatusOr<std::shared_ptr<const Plan>> Convolve(const ConvProblem& problem,
                                                       const ConvAddresses& addresses,
                                                       StreamHandle stream);

 private:
  // With the mutex held.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const ConvProblem& problem);

  const std::shared_ptr<const Gpu> gpu_;
  const bool tf32_;
  std::mutex mutex_;
  bool may_load_;
  std::unique_ptr<const Cudnn> cudnn_;
  dnn::Handle handle_ = nullptr;
  std::map<ConvProblem, std::shared_ptr<const Plan>> plans_;
};

}  // namespace stillgraph::internal::cuda
