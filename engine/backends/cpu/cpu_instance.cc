// One caller's state on the CPU: lays a plan's buffers out in one arena, and runs its steps in
// turn.
#include <algorithm>
#include <numeric>

#include "stillgraph/engine/backends/cpu/cpu_module.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

class CpuInstance : public Instance {
 public:
  explicit CpuInstance(const CpuModule& module)
      : module_(module),
        program_(module.program),
        plan_(module.plan),
        bound_(module.steps.size()),
        memory_(program_, plan_),
        faults_(module.pool.threads()) {
    steps_.reserve(module.steps.size());
    for (const StepMaker& make : module.steps) steps_.push_back(make());
    std::ranges::copy(module.constants, memory_.buffers().begin());
  }

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) override {
    bindings_ = &bindings;
    memory_.BindStrides(bindings, inputs);
    Sizer size_of(bindings);
    size_of.known = &known_;
    const KnownDims::Set changed = known_.Update(bindings);
    // If the arena holds only scratch memory, a shortage is blamed on the node that makes the
    // outputs.
    Footprint footprint{.largest_node =
                            program_.outputs.empty() ? -1 : program_[program_.outputs[0]].node};
    ResourceUsage usage;
    for (size_t i = 0; i < steps_.size(); ++i) {
      auto& [asked, own] = bound_[i];
      if ((asked & changed) != 0) {
        size_of.asked = 0;
        own = steps_[i]->Bind(size_of);
        asked = size_of.asked;
      }
      usage.Add(own);
      const auto* group = std::get_if<FusionGroup>(&plan_.steps[i]);
      if (const auto* call = group ? std::get_if<KernelCall>(group) : nullptr) {
        footprint.NotePart(CappedProduct(own.scratch_per_worker, module_.pool.threads()),
                           program_[call->id].node);
      }
    }
    LayOutArena(usage, size_of, footprint);
    SG_RETURN_IF_ERROR(size_of.status());
    return footprint;
  }

  void Place(std::byte* arena) override {
    arena_ = arena;
    memory_.Place(arena);
    for (const int id : memory_.symbolic()) {
      const Primitive& value = program_[plan_.buffers[id].value];
      auto* const elements = reinterpret_cast<int64_t*>(memory_.buffers()[id]);
      if (const auto* symbolic = value.As<prim::Symbolic>()) {
        std::ranges::transform(symbolic->elements, elements,
                               [&](const Dim& dim) { return *Evaluate(dim, *bindings_); });
      } else {
        std::iota(elements, elements + *Evaluate(value.type.shape[0], *bindings_), int64_t{0});
      }
    }
  }

  void Warm() override { module_.pool.Warm(); }

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs, Interruption& interruption,
                            WorkQueue*) override {
    memory_.Point(inputs, outputs);
    const RunState state{&module_.pool,
                         interruption,
                         memory_.buffers(),
                         arena_,
                         arena_ + workers_,
                         worker_stride_,
                         faults_.data(),
                         0,
                         log};
    if (log != nullptr) log->workers.resize(module_.pool.threads());
    for (int index = 0; const std::unique_ptr<Step>& step : steps_) {
      if (interruption.Poll()) break;
      const StepTimer timer(log, index++);
      step->Run(state);
    }
    Fault lowest;
    for (Fault& fault : faults_) {
      if (fault) lowest = std::min(lowest, std::exchange(fault, {}));
    }
    return lowest;
  }

  StepList steps() const override { return &plan_; }

 private:
  // The arena holds, in order: shared scratch, each worker's scratch, the plan's slots, and the
  // values of symbolic tensors.
  void LayOutArena(const ResourceUsage& usage, Sizer& size_of, Footprint& footprint) {
    Offsets arena;
    arena.Take(usage.shared);
    worker_stride_ = RoundUp(usage.scratch_per_worker, kCacheLine);
    workers_ = arena.Take(CappedProduct(worker_stride_, module_.pool.threads()));
    memory_.LayOut(size_of, arena, footprint);
    footprint.bytes = arena.bytes();
  }

  const CpuModule& module_;
  const Program& program_;
  const Plan& plan_;
  std::vector<std::unique_ptr<Step>> steps_;
  // What each step asked for when it was last bound, and what it answered.
  struct BoundStep {
    KnownDims::Set asked = KnownDims::kOthers;
    ResourceUsage usage;
  };
  std::vector<BoundStep> bound_;
  KnownDims known_;
  PlanMemory memory_;
  const Bindings* bindings_ = nullptr;

  std::byte* arena_ = nullptr;
  int64_t workers_ = 0, worker_stride_ = 0;
  std::vector<Fault> faults_;
};

}  // namespace

std::unique_ptr<Instance> CpuModule::NewInstance() const {
  return std::make_unique<CpuInstance>(*this);
}

}  // namespace stillgraph::internal
