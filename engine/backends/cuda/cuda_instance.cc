// One caller's state on a GPU: lays a plan's buffers out in one arena, and queues its steps in
// turn.
#include <utility>

#include "stillgraph/engine/backends/cuda/cuda_module.h"
#include "stillgraph/engine/backends/cuda/driver/replays.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal::cuda {
namespace {

// Queued work cannot be taken back, so a run that may be ended is queued a segment at a time. A
// segment ends after this many steps, or once its steps have gone through this many elements.
constexpr size_t kMaxStepsInSegment = 32;
constexpr int64_t kMaxElementsInSegment = 1 << 27;

int64_t ElementsOf(const FusionGroup& group, DimSizer& size_of) {
  if (const auto* region = std::get_if<Region>(&group)) return CountOf(size_of(region->shape));
  const auto& call = std::get<KernelCall>(group);
  int64_t elements = CountOf(size_of(call.result.shape));
  for (const auto& [shape, access] : call.inputs) {
    int64_t stored = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (access.strides[axis] != 0) stored = CappedProduct(stored, size_of(shape[axis]));
    }
    elements = std::max(elements, stored);
  }
  return elements;
}

class CudaInstance final : public Instance, Replays::Steps {
 public:
  explicit CudaInstance(const CudaModule& module)
      : module_(module),
        gpu_(*module.services.gpu),
        memory_(module.program, module.plan),
        traces_(module.steps.size()),
        replays_(module.services.gpu, *this, module.steps.size()) {
    steps_.reserve(module.steps.size());
    segment_ends_.reserve(module.steps.size() + 1);
    for (const StepMaker& make : module.steps) steps_.push_back(make());
    std::ranges::copy(module.constants, memory_.buffers().begin());
  }

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) override {
    const Program& program = module_.program;
    bindings_ = &bindings;
    memory_.BindStrides(bindings, inputs);
    DimSizer size_of(bindings);
    Footprint footprint{.largest_node =
                            program.outputs.empty() ? -1 : program[program.outputs[0]].node};
    int64_t scratch = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      traces_[i].clear();
      size_of.trace = &traces_[i];
      const int64_t own = steps_[i]->Bind(size_of);
      scratch = std::max(scratch, own);
      const auto* call = std::get_if<KernelCall>(&std::get<FusionGroup>(module_.plan.steps[i]));
      if (call != nullptr) footprint.NotePart(own, program[call->id].node);
    }
    size_of.trace = nullptr;
    CutIntoSegments(size_of);
    Offsets arena(kAlignment);
    arena.Take(record_bytes());
    scratch_ = memory_.LayOut(size_of, arena, footprint, scratch);
    footprint.bytes = arena.bytes();
    SG_RETURN_IF_ERROR(size_of.status());
    // Symbols are only ever added, so lists of one length are in one order.
    key_.clear();
    for (const auto& [symbol, size] : bindings) key_.push_back(size);
    symbols_in_key_ = key_.size();
    return footprint;
  }

  void Place(std::byte* arena) override {
    arena_ = arena;
    memory_.Place(arena);
    is_filled_ = false;
  }

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs, Interruption& interruption,
                            WorkQueue* work) override {
    memory_.Point(inputs, outputs);
    const auto stream = static_cast<StreamHandle>(work->queue().handle());
    SG_RETURN_IF_ERROR(gpu_.With([&](const Driver& driver) {
      if (!is_filled_) SG_RETURN_IF_ERROR(FillSymbolic(stream));
      Launcher launcher = LauncherOn(stream);
      for (const std::unique_ptr<Step>& step : steps_) step->Redirect(launcher);
      const bool in_segments = interruption.possible();
      SetKey(in_segments);
      if (!in_segments) return RunSegment(0, steps_.size(), stream);
      for (size_t begin = 0; const size_t end : segment_ends_) {
        SG_RETURN_IF_ERROR(driver.cuStreamSynchronize(stream));
        if (interruption.Poll()) break;
        SG_RETURN_IF_ERROR(RunSegment(std::exchange(begin, end), end, stream));
      }
      return absl::OkStatus();
    }));
    return Fault();
  }

  const void* error_record() const override { return arena_; }
  StepList steps() const override { return &module_.plan; }

 private:
  int64_t record_bytes() const { return std::ssize(module_.checks) * int64_t{sizeof(u64)}; }

  Launcher LauncherOn(StreamHandle stream) {
    return {gpu_.driver(), stream, memory_.buffers(), arena_ + scratch_,
            reinterpret_cast<u64*>(arena_)};
  }

  void CutIntoSegments(DimSizer& size_of) {
    segment_ends_.clear();
    int64_t elements = 0;
    for (size_t begin = 0, end = 1; end < steps_.size(); ++end) {
      const auto& group = std::get<FusionGroup>(module_.plan.steps[end - 1]);
      elements = CappedSum(elements, ElementsOf(group, size_of));
      if (end - begin < kMaxStepsInSegment && elements < kMaxElementsInSegment) continue;
      segment_ends_.push_back(begin = end);
      elements = 0;
    }
    segment_ends_.push_back(steps_.size());
  }

  void SetKey(bool in_segments) {
    key_.resize(symbols_in_key_);
    key_.push_back(in_segments);
    key_.push_back(OnDevice(arena_));
    key_.push_back(scratch_);
    for (const std::byte* buffer : memory_.buffers()) key_.push_back(OnDevice(buffer));
  }

  absl::Span<const int64_t> KeyOf(size_t step) override {
    step_key_ = traces_[step];
    step_key_.push_back(OnDevice(arena_));
    step_key_.push_back(scratch_);
    ForEachAccess(std::get<FusionGroup>(module_.plan.steps[step]), [&](const Access& access, bool) {
      step_key_.push_back(OnDevice(memory_.buffers()[access.buffer]));
    });
    return step_key_;
  }

  std::shared_ptr<const void> NeededBy(size_t step) override { return steps_[step]->plan(); }

  absl::Status FillSymbolic(StreamHandle stream) {
    Launcher launcher = LauncherOn(stream);
    for (const int id : memory_.symbolic()) {
      const Primitive& value = module_.program[module_.plan.buffers[id].value];
      FillArguments a{.to = reinterpret_cast<i64*>(launcher.buffers[id])};
      const auto* symbolic = value.As<prim::Symbolic>();
      if (symbolic == nullptr) {
        a.count = *Evaluate(value.type.shape[0], *bindings_);
        SG_RETURN_IF_ERROR(launcher.Launch(module_.fill, BlocksFor(a.count), &a));
        continue;
      }
      for (absl::Span<const Dim> rest = symbolic->elements; !rest.empty(); a.to += a.count) {
        a.count = a.given = std::min<int64_t>(rest.size(), FillArguments::kMaxGiven);
        for (int i = 0; i < a.count; ++i) a.values[i] = *Evaluate(rest[i], *bindings_);
        SG_RETURN_IF_ERROR(launcher.Launch(module_.fill, 1, &a));
        rest.remove_prefix(a.count);
      }
    }
    is_filled_ = true;
    return absl::OkStatus();
  }

  absl::Status RunSegment(size_t begin, size_t end, StreamHandle stream) {
    if (log != nullptr || !module_.services.replay) return Enqueue(begin, end, stream).status();
    return replays_.Run(key_, begin, end, stream);
  }

  absl::StatusOr<int64_t> Enqueue(size_t begin, size_t end, StreamHandle stream) override {
    Launcher launcher = LauncherOn(stream);
    if (begin == 0 && record_bytes() > 0) {
      ++launcher.launches;
      SG_RETURN_IF_ERROR(
          launcher.driver.cuMemsetD8Async(OnDevice(arena_), 0xFF, record_bytes(), stream));
    }
    if (log != nullptr) SG_RETURN_IF_ERROR(launcher.driver.cuStreamSynchronize(stream));
    for (size_t i = begin; i < end; ++i) {
      const StepTimer timer(log, static_cast<int>(i));
      SG_RETURN_IF_ERROR(steps_[i]->Run(launcher));
      if (log != nullptr) SG_RETURN_IF_ERROR(launcher.driver.cuStreamSynchronize(stream));
    }
    return launcher.launches;
  }

  const CudaModule& module_;
  const Gpu& gpu_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<size_t> segment_ends_;  // Indices into `steps_`.
  PlanMemory memory_;
  const Bindings* bindings_ = nullptr;

  // The arena holds the error record, the plan's buffers, and the steps' scratch.
  std::byte* arena_ = nullptr;
  int64_t scratch_ = 0;
  bool is_filled_ = false;  // Whether the symbolic buffers have been filled for the current sizes.

  // For each step, the numbers that it has taken from the current sizes.
  std::vector<std::vector<int64_t>> traces_;
  Replays replays_;
  // The key for replaying a CUDA graph: the sizes of the symbols, and the addresses.
  std::vector<int64_t> key_, step_key_;
  size_t symbols_in_key_ = 0;
};

}  // namespace

std::unique_ptr<Instance> CudaModule::NewInstance() const {
  return std::make_unique<CudaInstance>(*this);
}

}  // namespace stillgraph::internal::cuda
