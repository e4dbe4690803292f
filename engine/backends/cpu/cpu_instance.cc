// One caller's state on the CPU: lays a plan's buffers out in one arena, and runs its steps in
// turn.
#include <algorithm>
#include <numeric>
#include <string>

#include "stillgraph/engine/backends/cpu/cpu_module.h"
#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

// The plan writes only to outputs and the arena.
std::byte* Address(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

class CpuInstance : public Instance {
 public:
  explicit CpuInstance(const CpuModule& module)
      : module_(module),
        program_(module.program),
        plan_(module.plan),
        slots_(plan_.slots.size()),
        offsets_(plan_.buffers.size()),
        buffers_(plan_.buffers.size()),
        input_buffers_(program_.inputs.size()),
        output_buffers_(program_.outputs.size()),
        faults_(module.pool.threads()) {
    steps_.reserve(module.steps.size());
    for (const StepMaker& make : module.steps) steps_.push_back(make());
    for (int id = 0; const auto [kind, index, value] : plan_.buffers) {
      if (kind == Buffer::kInput) input_buffers_[index] = id;
      if (kind == Buffer::kOutput) output_buffers_[index] = id;
      if (kind == Buffer::kConstant) buffers_[id] = Address(program_[value].known);
      if (kind == Buffer::kArena || kind == Buffer::kSymbolic) in_arena_.push_back(id);
      ++id;
    }
    for (int input = 0; input < program_.inputs.size(); ++input) {
      for (int axis = 0; axis < program_[program_.inputs[input]].type.shape.size(); ++axis) {
        stride_symbols_.push_back(StrideSymbol(input, axis));
      }
    }
  }

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) override {
    bindings_ = &bindings;
    auto symbol = stride_symbols_.begin();
    for (const Tensor* input : inputs) {
      for (const int64_t stride : input->strides()) bindings[*symbol++] = stride;
    }
    Sizer size_of(bindings);
    // If there is nothing but scratch, it is for the sake of the outputs.
    Footprint footprint{.largest_node =
                            program_.outputs.empty() ? -1 : program_[program_.outputs[0]].node};
    Demands demands;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Demands own = steps_[i]->Bind(size_of);
      demands.Add(own);
      const auto* pass = std::get_if<Pass>(&plan_.steps[i]);
      if (const auto* call = pass ? std::get_if<Call>(pass) : nullptr) {
        footprint.NotePart(CappedProduct(own.per_worker, module_.pool.threads()),
                           program_[call->id].node);
      }
    }
    LayOutArena(demands, size_of, footprint);
    if (size_of.failed()) return Invalid("a size or stride overflows 64 bits or is too complex");
    return footprint;
  }

  void Place(std::byte* arena) override {
    arena_ = arena;
    for (const int id : in_arena_) {
      buffers_[id] = arena + offsets_[id];
      if (plan_.buffers[id].kind != Buffer::kSymbolic) continue;
      const Primitive& value = program_[plan_.buffers[id].value];
      auto* const elements = reinterpret_cast<int64_t*>(buffers_[id]);
      if (const auto* symbolic = value.As<prim::Symbolic>()) {
        std::ranges::transform(symbolic->elements, elements,
                               [&](const Dim& dim) { return *Evaluate(dim, *bindings_); });
      } else {
        std::iota(elements, elements + *Evaluate(value.type.shape[0], *bindings_), int64_t{0});
      }
    }
  }

  void Warm() override { module_.pool.Warm(); }

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs,
                            Interruption& interruption) override {
    for (size_t i = 0; i < inputs.size(); ++i) buffers_[input_buffers_[i]] = Address(*inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i) buffers_[output_buffers_[i]] = Address(*outputs[i]);
    const RunState state{&module_.pool, interruption,      absl::MakeSpan(buffers_),
                         arena_,        arena_ + workers_, worker_stride_,
                         faults_.data()};
    for (const std::unique_ptr<Step>& step : steps_) {
      if (interruption.Poll()) break;
      step->Run(state);
    }
    Fault lowest;
    for (Fault& fault : faults_) {
      if (fault) lowest = std::min(lowest, std::exchange(fault, {}));
    }
    return lowest;
  }

 private:
  // Shared scratch, each worker's scratch, the plan's slots, and the values of symbolic tensors.
  void LayOutArena(const Demands& demands, Sizer& size_of, Footprint& footprint) {
    Offsets arena;
    arena.Take(demands.shared);
    worker_stride_ = RoundUp(demands.per_worker, kCacheLine);
    workers_ = arena.Take(CappedProduct(worker_stride_, module_.pool.threads()));
    for (size_t i = 0; i < slots_.size(); ++i) slots_[i] = arena.Take(size_of(plan_.slots[i]));
    for (const int id : in_arena_) {
      const auto [kind, index, value] = plan_.buffers[id];
      int64_t bytes = ByteSize(program_[value].type.dtype);
      for (const Dim& dim : program_[value].type.shape) bytes *= size_of(dim);
      offsets_[id] = kind == Buffer::kArena ? slots_[index] : arena.Take(bytes);
      footprint.NotePart(bytes, program_[value].node);
    }
    footprint.bytes = arena.bytes();
  }

  const CpuModule& module_;
  const Program& program_;
  const Plan& plan_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<std::string> stride_symbols_;
  const Bindings* bindings_ = nullptr;

  std::byte* arena_ = nullptr;
  int64_t workers_ = 0, worker_stride_ = 0;
  std::vector<int64_t> slots_, offsets_;  // In the arena: of each slot, and of each buffer.
  std::vector<std::byte*> buffers_;
  std::vector<int> input_buffers_, output_buffers_, in_arena_;
  std::vector<Fault> faults_;
};

}  // namespace

std::unique_ptr<Instance> CpuModule::NewInstance() const {
  return std::make_unique<CpuInstance>(*this);
}

}  // namespace stillgraph::internal
