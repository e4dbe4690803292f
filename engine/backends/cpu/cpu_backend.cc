// Device::Cpu(): plans a program, lays its buffers out in one arena, and runs its steps in turn.
#include <algorithm>
#include <memory>
#include <vector>

#include "absl/base/no_destructor.h"
#include "stillgraph/engine/backends/cpu/processors.h"
#include "stillgraph/engine/backends/cpu/region_step.h"
#include "stillgraph/engine/backends/cpu/table_search.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/status.h"

namespace stillgraph {
namespace internal {
namespace {

struct CpuModule : Module {
  CpuModule(const Program& program, ThreadPool& pool)
      : program(program), plan(MakePlan(program)), pool(pool) {}

  std::unique_ptr<Instance> NewInstance() const override;

  const Program& program;
  const Plan plan;
  ThreadPool& pool;
  std::vector<RegionCode> regions;  // In the order of the plan's.
};

class CpuInstance : public Instance {
 public:
  explicit CpuInstance(const CpuModule& module)
      : module_(module),
        plan_(module.plan),
        bound_buffers_(plan_.buffers.size()),
        buffers_(plan_.buffers.size()),
        faults_(module.pool.threads()) {
    auto code = module.regions.begin();
    for (const auto& step : plan_.steps) {
      if (const auto* search = std::get_if<SearchStep>(&step)) {
        steps_.push_back(std::make_unique<TableSearch>(*search));
      } else {
        steps_.push_back(
            std::make_unique<RegionStep>(*code++, plan_.buffers, module.pool.threads()));
      }
    }
  }

  absl::Status Bind(const Bindings& symbols, absl::Span<const Tensor* const> inputs) override {
    Bindings bindings = symbols;
    for (int input = 0; input < inputs.size(); ++input) {
      for (int axis = 0; axis < inputs[input]->rank(); ++axis) {
        bindings[StrideSymbol(input, axis)] = inputs[input]->strides()[axis];
      }
    }
    Sizer size_of(bindings);
    ScratchBytes scratch;
    for (const std::unique_ptr<Step>& step : steps_) {
      const ScratchBytes needed = step->Bind(size_of);
      scratch = {std::max(scratch.per_worker, needed.per_worker),
                 std::max(scratch.shared, needed.shared)};
    }
    return LayOutArena(scratch, size_of);
  }

  absl::StatusOr<Fault> Run(absl::Span<const Tensor* const> inputs,
                            absl::Span<const Tensor> outputs) override {
    for (size_t i = 0; i < buffers_.size(); ++i) {
      const auto [kind, index] = plan_.buffers[i];
      buffers_[i] = kind == Buffer::kInput    ? Address(*inputs[index])
                    : kind == Buffer::kOutput ? Address(outputs[index])
                                              : bound_buffers_[i];
    }
    std::ranges::fill(faults_, Fault());
    RunState state{module_.pool,    absl::MakeSpan(buffers_), arena_.data(),
                   worker_scratch_, worker_stride_,           absl::MakeSpan(faults_)};
    for (const std::unique_ptr<Step>& step : steps_) step->Run(state);
    return std::ranges::min(faults_);
  }

 private:
  // The plan writes only to outputs and the arena.
  static std::byte* Address(const Tensor& tensor) {
    return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
  }

  // Shared scratch, each worker's scratch, the plan's slots, and the values of symbolic tensors.
  absl::Status LayOutArena(const ScratchBytes& scratch, Sizer& size_of) {
    constexpr int64_t kMostBytes = int64_t{1} << 60;  // More is refused, and sums stay in range.
    int64_t end = 0;
    const auto take = [&](int64_t bytes) {
      const int64_t next = end + RoundUp(std::min(bytes, kMostBytes), kCacheLine);
      return std::exchange(end, std::min(next, kMostBytes));
    };
    take(scratch.shared);
    worker_stride_ = RoundUp(scratch.per_worker, kCacheLine);
    const int64_t workers = take(worker_stride_ * module_.pool.threads());
    std::vector<int64_t> slots(plan_.slots.size()), offsets(plan_.buffers.size());
    for (size_t i = 0; i < slots.size(); ++i) slots[i] = take(size_of(plan_.slots[i]));
    for (size_t i = 0; i < offsets.size(); ++i) {
      const auto [kind, index] = plan_.buffers[i];
      if (kind == Buffer::kArena) offsets[i] = slots[index];
      if (kind == Buffer::kSymbolic) offsets[i] = take(ElementsOf(index).size() * sizeof(int64_t));
    }
    if (size_of.failed()) return Invalid("a size or stride overflows 64 bits or is too complex");
    SG_RETURN_IF_ERROR(Within("working memory", arena_.Reserve(end)));

    worker_scratch_ = arena_.data() + workers;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const auto [kind, index] = plan_.buffers[i];
      bound_buffers_[i] = kind == Buffer::kConstant
                              ? Address(module_.program.primitives[index].known)
                              : arena_.data() + offsets[i];
      if (kind != Buffer::kSymbolic) continue;
      std::ranges::transform(ElementsOf(index), reinterpret_cast<int64_t*>(bound_buffers_[i]),
                             [&](const Dim& dim) { return size_of(dim); });
    }
    return absl::OkStatus();
  }

  const std::vector<Dim>& ElementsOf(PrimitiveId symbolic) const {
    return module_.program.primitives[symbolic].As<prim::Symbolic>()->elements;
  }

  const CpuModule& module_;
  const Plan& plan_;
  std::vector<std::unique_ptr<Step>> steps_;
  Arena arena_;
  std::byte* worker_scratch_ = nullptr;
  int64_t worker_stride_ = 0;
  std::vector<std::byte*> bound_buffers_;
  std::vector<std::byte*> buffers_;  // Of the current run.
  std::vector<Fault> faults_;
};

std::unique_ptr<Instance> CpuModule::NewInstance() const {
  return std::make_unique<CpuInstance>(*this);
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int threads) : pool_(threads) {}

  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program) const override {
    auto module = std::make_unique<CpuModule>(program, pool_);
    for (const auto& step : module->plan.steps) {
      if (const auto* region = std::get_if<Region>(&step)) {
        SG_ASSIGN_OR_RETURN(module->regions.emplace_back(), RegionCode::Compile(*region));
      }
    }
    return module;
  }

 private:
  mutable ThreadPool pool_;
};

Device NewCpu(int threads) {
  constexpr int kMostThreads = 1024;
  return Device(std::make_shared<CpuBackend>(std::min(threads, kMostThreads)));
}

}  // namespace
}  // namespace internal

Device Device::Cpu(const CpuOptions& options) {
  if (options.threads > 0) return internal::NewCpu(options.threads);
  static const absl::NoDestructor<Device> shared(internal::NewCpu(internal::UsableProcessors()));
  return *shared;
}

}  // namespace stillgraph
