// One caller's state on an NPU: the script for its sizes, laid out in one arena and queued in turn.
#include <deque>
#include <utility>

#include "stillgraph/engine/backends/ascend/ascend_module.h"
#include "stillgraph/engine/backends/ascend/launch.h"
#include "stillgraph/engine/backends/ascend/lowering/arena_layout.h"
#include "stillgraph/engine/backends/ascend/lowering/lower.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal::ascend {
namespace {

int64_t StoredElements(const Array& array) {
  int64_t count = 1;
  for (int axis = 0; axis < array.rank(); ++axis)
    count *= array.Repeats(axis) ? 1 : array.sizes[axis];
  return count;
}

UnfusedStep Describe(const OperatorCall& call) {
  const Array& result = call.outputs.empty() ? call.inputs[0] : call.outputs[0];
  UnfusedStep step{OperatorOf(call.op).name, result.sizes, call.node, 0};
  const bool gathers = call.op == Op::kIndexSelect;
  for (const Array& input : call.inputs) {
    const int64_t read = std::min(StoredElements(input), gathers ? result.count() : INT64_MAX);
    step.bytes += read * ByteSize(input.dtype);
  }
  for (const Array& output : call.outputs) step.bytes += output.count() * ByteSize(output.dtype);
  return step;
}

class AscendInstance : public Instance {
 public:
  explicit AscendInstance(const AscendModule& module)
      : module_(module), npu_(*module.services.npu) {}
  ~AscendInstance() override { DropLaunches(); }

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) override {
    DropLaunches();
    SG_ASSIGN_OR_RETURN(
        script_, Lower(module_.program, module_.services.target, bindings, inputs, module_.blame));
    layout_ = ArenaLayout(script_);
    for (const ScriptStep& step : script_.steps) {
      const auto* loop = std::get_if<Loop>(&step);
      for (const OperatorCall& call : loop
                                          ? absl::MakeConstSpan(loop->body)
                                          : absl::MakeConstSpan(&std::get<OperatorCall>(step), 1)) {
        launches_.emplace_back(npu_.cann(), call);
      }
    }
    return layout_.footprint;
  }

  void Place(std::byte* arena) override {
    arena_ = arena;
    failures_at_upload_ = -1;
    buffers_.assign(script_.buffers.size(), nullptr);
    callers_.clear();
    for (int id = 0; id < buffers_.size(); ++id) {
      const ScriptBuffer& buffer = script_.buffers[id];
      if (layout_.offsets[id] >= 0) buffers_[id] = arena + layout_.offsets[id];
      if (buffer.kind == ScriptBuffer::kConstant) buffers_[id] = module_.constants[buffer.index];
      if (buffer.kind == ScriptBuffer::kFeed || buffer.kind == ScriptBuffer::kOutput)
        callers_.push_back(id);
    }
  }

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs, Interruption& interruption,
                            WorkQueue* work) override {
    for (const int id : callers_) {
      const ScriptBuffer& buffer = script_.buffers[id];
      buffers_[id] = TensorAccess::Address(
          *(buffer.kind == ScriptBuffer::kFeed ? inputs : outputs)[buffer.index]);
    }
    const absl::Status status =
        npu_.With([&](const Cann&) { return QueueSteps(*work, interruption); });
    work->Hold(workspace_);
    SG_RETURN_IF_ERROR(status);
    return Fault();
  }

  const void* error_record() const override { return arena_; }

  StepList steps() const override {
    std::vector<UnfusedStep> steps;
    steps.reserve(launches_.size());
    for (const Launch& launch : launches_) steps.push_back(Describe(launch.call()));
    return steps;
  }

 private:
  void DropLaunches() {
    if (launches_.empty()) return;
    npu_.Release([&](const Cann&) {
      launches_.clear();
      return absl::OkStatus();
    });
    launches_.clear();
  }

  absl::Status UploadNumbers(WorkQueue& work) {
    const int64_t failures = Cann::FailureCount();
    if (failures == failures_at_upload_) return absl::OkStatus();
    SG_RETURN_IF_ERROR(work.staging().ToDevice(arena_ + layout_.numbers, script_.numbers.data(),
                                               std::ssize(script_.numbers)));
    failures_at_upload_ = failures;
    return absl::OkStatus();
  }

  // The workspace is not part of the arena, because its size is known only after an operator's
  // first phase.
  absl::StatusOr<void*> Workspace(int64_t bytes, Queue& queue) {
    if (bytes > workspace_bytes_) {
      if (workspace_ != nullptr) SG_RETURN_IF_ERROR(queue.Drain());
      workspace_ = nullptr;
      workspace_bytes_ = 0;
      constexpr int64_t kMinBytes = 1 << 16;
      const int64_t room = std::max(bytes, kMinBytes);
      SG_ASSIGN_OR_RETURN(workspace_, Within("an operator's workspace",
                                             module_.services.accelerator->Allocate(room)));
      workspace_bytes_ = room;
    }
    return bytes > 0 ? workspace_.get() : nullptr;
  }

  absl::StatusOr<int64_t> RoundsOf(const Loop& loop, WorkQueue& work) const {
    int64_t rounds = 0;
    const std::byte* const address =
        buffers_[loop.rounds.buffer] + loop.rounds.offset * sizeof(rounds);
    SG_RETURN_IF_ERROR(work.staging().ToHost(&rounds, address, sizeof(rounds)));
    return rounds;
  }

  absl::Status QueueSteps(WorkQueue& work, Interruption& interruption) {
    SG_RETURN_IF_ERROR(UploadNumbers(work));
    const auto workspace = [&](int64_t bytes) { return Workspace(bytes, work.queue()); };
    const Launcher launcher{script_, buffers_, work.queue().handle(), workspace};
    if (log != nullptr) SG_RETURN_IF_ERROR(work.queue().Drain());
    auto first = launches_.begin();
    for (const ScriptStep& step : script_.steps) {
      const auto* loop = std::get_if<Loop>(&step);
      const auto end = first + (loop != nullptr ? std::ssize(loop->body) : 1);
      SG_ASSIGN_OR_RETURN(int64_t rounds, loop != nullptr ? RoundsOf(*loop, work) : 1);
      for (; rounds > 0; --rounds) {
        // Queued work cannot be taken back, so a run that may be ended queues a step at a time.
        if (interruption.possible()) SG_RETURN_IF_ERROR(work.queue().Drain());
        if (interruption.Poll()) return absl::OkStatus();
        for (auto launch = first; launch != end; ++launch) {
          const StepTimer timer(log, static_cast<int>(launch - launches_.begin()));
          if (const absl::Status status = launch->Queue(launcher); !status.ok())
            return module_.blame(launch->call().node, status);
          if (log != nullptr) SG_RETURN_IF_ERROR(work.queue().Drain());
        }
      }
      first = end;
    }
    return absl::OkStatus();
  }

  const AscendModule& module_;
  const Npu& npu_;
  Script script_;
  ArenaLayout layout_;
  std::deque<Launch> launches_;  // For each call of the script, in order.

  std::byte* arena_ = nullptr;
  std::vector<std::byte*> buffers_;
  std::vector<int> callers_;  // The buffers that are feeds or outputs.
  int64_t failures_at_upload_ = -1;

  std::shared_ptr<std::byte> workspace_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Instance> AscendModule::NewInstance() const {
  return std::make_unique<AscendInstance>(*this);
}

}  // namespace stillgraph::internal::ascend
