#include "stillgraph/engine/backends/cuda/steps/cudnn.h"

#include <algorithm>

#include "stillgraph/engine/backends/cuda/driver/cudnn_descriptors.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

using namespace dnn;  // NOLINT(google-build-using-namespace): this file is about nothing else.

constexpr int64_t kTensorAlignmentBytes = 16;
// cuDNN ranks its engines, and the later ones are not worth having.
constexpr size_t kMaxCandidates = 16;
// Each new size of each layer has a plan, so those of a long-lived service need a bound.
constexpr size_t kMaxPlans = 1024;

// The ids of the tensors. The first four are in the order of ConvAddresses.
enum TensorId : uint8_t { kImage, kWeights, kResult, kBias, kSums };

int TypeOf(DType dtype) {
  return dtype == DType::kF32 ? kF32 : dtype == DType::kF16 ? kF16 : kBF16;
}

void* DescribeTensor(Descriptors& d, int64_t id, int type, Sizes sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t axis = sizes.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * sizes[axis];
  // cuDNN lists the channels second, wherever they lie.
  for (Sizes* list : {&sizes, &strides})
    std::rotate(list->begin() + 1, list->end() - 1, list->end());
  return d.Make(kTensor, {{kTensorId, kTypeInt64, id},
                          {kTensorDataType, kTypeDataType, type},
                          {kTensorAlignment, kTypeInt64, kTensorAlignmentBytes},
                          {kTensorSizes, kTypeInt64, absl::MakeConstSpan(sizes)},
                          {kTensorStrides, kTypeInt64, absl::MakeConstSpan(strides)},
                          {kTensorIsVirtual, kTypeBool, id == kSums}});
}

// A stride leaves a choice of trailing margins that give the same result. More engines take one
// that equals the leading margin.
int64_t MarginAfter(const ConvProblem& p, int axis) {
  const int64_t reach =
      (p.result[axis + 1] - 1) * p.stride[axis] + (p.weights[axis + 1] - 1) * p.dilation[axis] + 1;
  const int64_t least = reach - p.before[axis] - p.image[axis + 1];
  return least + std::clamp<int64_t>(p.before[axis] - least, 0, p.stride[axis] - 1);
}

// The sums and the addition of the bias are in f32, and the result is rounded once.
void* DescribeGraph(Descriptors& d, const ConvProblem& p, Handle handle) {
  const int type = TypeOf(p.dtype);
  Sizes after(p.before.size());
  for (int axis = 0; axis < std::ssize(after); ++axis) after[axis] = MarginAfter(p, axis);
  void* const conv = d.Make(kConv, {{kConvComputeType, kTypeDataType, kF32},
                                    {kConvMode, kTypeConvMode, kCrossCorrelation},
                                    {kConvAxes, kTypeInt64, int64_t{std::ssize(after)}},
                                    {kConvStrides, kTypeInt64, absl::MakeConstSpan(p.stride)},
                                    {kConvDilations, kTypeInt64, absl::MakeConstSpan(p.dilation)},
                                    {kConvBefore, kTypeInt64, absl::MakeConstSpan(p.before)},
                                    {kConvAfter, kTypeInt64, absl::MakeConstSpan(after)}});
  void* const result = DescribeTensor(d, kResult, type, p.result);
  void* const sums = p.has_bias ? DescribeTensor(d, kSums, kF32, p.result) : result;
  void* ops[2] = {
      d.Make(kConvOp, {{kConvOpConv, kTypeDescriptor, conv},
                       {kConvOpX, kTypeDescriptor, DescribeTensor(d, kImage, type, p.image)},
                       {kConvOpW, kTypeDescriptor, DescribeTensor(d, kWeights, type, p.weights)},
                       {kConvOpY, kTypeDescriptor, sums},
                       {kConvOpAlpha, kTypeFloat, 1.0F},
                       {kConvOpBeta, kTypeFloat, 0.0F}})};
  if (p.has_bias) {
    void* const add = d.Make(kPointwise, {{kPointwiseMode, kTypePointwiseMode, kAdd},
                                          {kPointwiseComputeType, kTypeDataType, kF32}});
    Sizes one_pixel(p.result.size(), 1);
    one_pixel.back() = p.result.back();
    void* const bias = DescribeTensor(d, kBias, type, one_pixel);
    ops[1] = d.Make(kPointwiseOp, {{kPointwiseOpPointwise, kTypeDescriptor, add},
                                   {kPointwiseOpX, kTypeDescriptor, sums},
                                   {kPointwiseOpB, kTypeDescriptor, bias},
                                   {kPointwiseOpY, kTypeDescriptor, result}});
  }
  return d.Make(kGraph, {{kGraphHandle, kTypeHandle, handle},
                         {kGraphOps, kTypeDescriptor, absl::Span(ops, p.has_bias ? 2 : 1)}});
}

// Only notes that are known to be harmless pass. That leaves out atomics, narrow sums, Winograd's
// method and the FFT; engines that compile for each new size; and whatever a later cuDNN adds.
bool HasHarmlessNotes(Descriptors& d, void* config) {
  void* engine = d.New(kEngine);
  d.Get(config, kConfigEngine, kTypeDescriptor, absl::Span(&engine, 1));
  int room[32];
  const auto has_only = [&](int name, int type, std::initializer_list<int> allowed) {
    return std::ranges::all_of(d.Get(engine, name, type, absl::MakeSpan(room)),
                               [&](int note) { return std::ranges::count(allowed, note) > 0; });
  };
  return has_only(kEngineNumericalNotes, kTypeNumericalNote, {kUsesTensorCores, kKeepsNans}) &&
         has_only(kEngineBehaviorNotes, kTypeBehaviorNote, {kBuildsCudaGraphs});
}

// cuDNN has many codes for a case that it does not take, and an installation may be incomplete.
// Our own kernels then serve. A lack of memory is reported instead, since it passes, and the last
// bits would come to depend on it.
absl::Status UnlessDeclined(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? status : absl::OkStatus();
}

}  // namespace

class Convolutions::Plan {
 public:
  explicit Plan(const Cudnn& cudnn) : descriptors(cudnn) {}

  Descriptors descriptors;
  void* handle = nullptr;
};

Convolutions::~Convolutions() {
  if (handle_ == nullptr) return;
  gpu_->Release([&](const Driver&) {
    plans_.clear();
    return cudnn_->cudnnDestroy(handle_);
  });
}

absl::StatusOr<bool> Convolutions::Prepare() {
  const std::lock_guard lock(mutex_);
  if (!may_load_) return handle_ != nullptr;
  const absl::Status status = gpu_->With([&](const Driver& driver) {
    SG_ASSIGN_OR_RETURN(cudnn_, Cudnn::Load(driver.version));
    return cudnn_->cudnnCreate(&handle_);
  });
  if (!status.ok()) handle_ = nullptr;
  SG_RETURN_IF_ERROR(Cudnn::IsNamed() ? status : UnlessDeclined(status));
  may_load_ = false;
  return status.ok();
}

absl::StatusOr<std::shared_ptr<const Convolutions::Plan>> Convolutions::PlanFor(
    const ConvProblem& problem) {
  Descriptors d(*cudnn_);
  void* const heuristics =
      d.Make(kHeuristics, {{kHeuristicsGraph, kTypeDescriptor, DescribeGraph(d, problem, handle_)},
                           {kHeuristicsMode, kTypeHeuristicMode, kDecisionTree}});
  void* room[kMaxCandidates];
  for (void*& config : room) config = d.New(kConfig);
  for (void* config :
       d.Get(heuristics, kHeuristicsResults, kTypeDescriptor, absl::MakeSpan(room))) {
    if (!HasHarmlessNotes(d, config) || !d.status().ok()) continue;
    auto plan = std::make_shared<Plan>(*cudnn_);
    Descriptors& own = plan->descriptors;
    plan->handle = own.Make(
        kPlan, {{kPlanHandle, kTypeHandle, handle_}, {kPlanConfig, kTypeDescriptor, config}});
    int64_t bytes = 0;
    own.Get(plan->handle, kPlanWorkspaceBytes, kTypeInt64, absl::Span(&bytes, 1));
    if (own.status().ok() && bytes <= problem.workspace_bytes) {
      own.Take(config, d);  // cuDNN does not say that a plan copies it.
      return plan;
    }
    SG_RETURN_IF_ERROR(UnlessDeclined(own.status()));
  }
  SG_RETURN_IF_ERROR(UnlessDeclined(d.status()));
  return nullptr;
}

absl::StatusOr<std::shared_ptr<const Convolutions::Plan>> Convolutions::Convolve(
    const ConvProblem& problem, const ConvAddresses& at, StreamHandle stream) {
  constexpr int64_t kIds[] = {kImage, kWeights, kResult, kBias};
  const void* const pointers[] = {at.image, at.weights, at.result, at.bias};
  const auto is_aligned = [](const void* p) { return OnDevice(p) % kTensorAlignmentBytes == 0; };
  if (!std::ranges::all_of(pointers, is_aligned)) return nullptr;

  const std::lock_guard lock(mutex_);
  // This comes before planning too, since the stream that the handle had may be gone.
  SG_RETURN_IF_ERROR(cudnn_->cudnnSetStream(handle_, stream));
  auto found = plans_.find(problem);
  if (found == plans_.end()) {
    SG_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, PlanFor(problem));
    if (plans_.size() == kMaxPlans) plans_.clear();
    found = plans_.emplace(problem, std::move(plan)).first;
  }
  if (found->second == nullptr) return nullptr;

  Descriptors d(*cudnn_);
  const size_t count = problem.has_bias ? 4 : 3;
  void* const pack = d.Make(kPack, {{kPackIds, kTypeInt64, absl::Span(kIds, count)},
                                    {kPackPointers, kTypePointer, absl::Span(pointers, count)},
                                    {kPackWorkspace, kTypePointer, at.workspace}});
  SG_RETURN_IF_ERROR(d.status());
  const int code = cudnn_->cudnnBackendExecute.address(handle_, found->second->handle, pack);
  // Some engines decline only now. The thousands of a code are its category.
  if (code / 1000 == kNotSupported / 1000) return found->second = nullptr;
  if (code != 0) return cudnn_->Failure("cudnnBackendExecute", code);
  return found->second;
}

}  // namespace stillgraph::internal::cuda
