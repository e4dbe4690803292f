// One caller's state on a GPU: lays a plan's buffers out in one arena, and queues its steps in
// turn.
#include "stillgraph/engine/backends/cuda/cuda_module.h"
#include "stillgraph/engine/backends/cuda/driver/replays.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal::cuda {
namespace {

class CudaInstance : public Instance {
 public:
  explicit CudaInstance(const CudaModule& module)
      : module_(module),
        gpu_(*module.services.gpu),
        memory_(module.program, module.plan),
        replays_(module.services.gpu) {
    steps_.reserve(module.steps.size());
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
      const int64_t own = steps_[i]->Bind(size_of);
      scratch = std::max(scratch, own);
      const auto* call = std::get_if<KernelCall>(&std::get<FusionGroup>(module_.plan.steps[i]));
      if (call != nullptr) footprint.NotePart(own, program[call->id].node);
    }
    Offsets arena(kAlignment);
    arena.Take(record_bytes());
    memory_.LayOut(size_of, arena, footprint);
    scratch_ = arena.Take(scratch);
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
    const auto enqueue = [&](StreamHandle to) { return Enqueue(to, interruption); };
    SG_RETURN_IF_ERROR(gpu_.With([&](const Driver&) {
      if (!is_filled_) SG_RETURN_IF_ERROR(FillSymbolic(stream));
      if (interruption.possible() || log != nullptr || !module_.services.replay)
        return enqueue(stream).status();
      return replays_.Run(KeyOf(inputs, outputs), stream, enqueue);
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

  absl::Span<const int64_t> KeyOf(TensorList inputs, TensorList outputs) {
    key_.resize(symbols_in_key_);
    key_.push_back(OnDevice(arena_));
    for (const TensorList list : {inputs, outputs}) {
      for (const Tensor* tensor : list) key_.push_back(OnDevice(TensorAccess::Address(*tensor)));
    }
    return key_;
  }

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

  absl::StatusOr<int64_t> Enqueue(StreamHandle stream, Interruption& interruption) {
    Launcher launcher = LauncherOn(stream);
    if (record_bytes() > 0) {
      ++launcher.launches;
      SG_RETURN_IF_ERROR(
          launcher.driver.cuMemsetD8Async(OnDevice(arena_), 0xFF, record_bytes(), stream));
    }
    if (log != nullptr) SG_RETURN_IF_ERROR(launcher.driver.cuStreamSynchronize(stream));
    for (int index = 0; const std::unique_ptr<Step>& step : steps_) {
      // Queued work cannot be taken back, so a run that may be ended queues a step at a time.
      if (interruption.possible()) SG_RETURN_IF_ERROR(launcher.driver.cuStreamSynchronize(stream));
      if (interruption.Poll()) break;
      const StepTimer timer(log, index++);
      SG_RETURN_IF_ERROR(step->Run(launcher));
      if (log != nullptr) SG_RETURN_IF_ERROR(launcher.driver.cuStreamSynchronize(stream));
    }
    return launcher.launches;
  }

  const CudaModule& module_;
  const Gpu& gpu_;
  std::vector<std::unique_ptr<Step>> steps_;
  PlanMemory memory_;
  const Bindings* bindings_ = nullptr;

  // The arena holds the error record, the plan's buffers, and the steps' scratch.
  std::byte* arena_ = nullptr;
  int64_t scratch_ = 0;
  bool is_filled_ = false;  // Whether the symbolic buffers have been filled for the current sizes.

  Replays replays_;
  // The key for replaying a CUDA graph: the sizes of the symbols, and the addresses.
  std::vector<int64_t> key_;
  size_t symbols_in_key_ = 0;
};

}  // namespace

std::unique_ptr<Instance> CudaModule::NewInstance() const {
  return std::make_unique<CudaInstance>(*this);
}

}  // namespace stillgraph::internal::cuda
