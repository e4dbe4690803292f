#include "stillgraph/engine/runtime/backend/plan_memory.h"

#include <utility>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

KnownDims::Set KnownDims::Update(const Bindings& bindings) {
  Set changed = kOthers;
  for (auto& [dim, entry] : entries_) {
    const std::optional<int64_t> before = std::exchange(entry.value, Evaluate(dim, bindings));
    if (!before || before != entry.value) changed |= entry.bit;
  }
  return changed;
}

std::optional<int64_t> KnownDims::ValueOf(const Dim& dim, const Bindings& bindings, Set& asked) {
  auto found = entries_.find(dim);
  if (found == entries_.end()) {
    const Entry entry{Set{1} << entries_.size(), Evaluate(dim, bindings)};
    if (entries_.size() == kRoom) {
      asked |= kOthers;
      return entry.value;
    }
    found = entries_.emplace(dim, entry).first;
  }
  asked |= found->second.bit;
  return found->second.value;
}

int64_t DimSizer::ValueOf(const Dim& dim) {
  const std::optional<int64_t> size =
      known ? known->ValueOf(dim, bindings_, asked) : Evaluate(dim, bindings_);
  failed_ |= !size;
  if (trace != nullptr) trace->push_back(size.value_or(0));
  return size.value_or(0);
}

absl::Status DimSizer::status() const {
  return failed_ ? Invalid("a size or stride overflows 64 bits or is too complex")
                 : absl::OkStatus();
}

PlanMemory::PlanMemory(const Program& program, const Plan& plan)
    : program_(program),
      plan_(plan),
      slots_(plan.slots.size()),
      offsets_(plan.buffers.size()),
      slot_bytes_(plan.slots.size()),
      buffers_(plan.buffers.size()),
      inputs_(program.inputs.size()),
      outputs_(program.outputs.size()) {
  for (int id = 0; const auto [kind, index, value] : plan.buffers) {
    if (kind == Buffer::kInput) inputs_[index] = id;
    if (kind == Buffer::kOutput) outputs_[index] = id;
    if (kind == Buffer::kSymbolic) symbolic_.push_back(id);
    if (kind == Buffer::kArena || kind == Buffer::kSymbolic) in_arena_.push_back(id);
    ++id;
  }
  for (int input = 0; input < program.inputs.size(); ++input) {
    for (int axis = 0; axis < program[program.inputs[input]].type.shape.size(); ++axis) {
      stride_symbols_.push_back(StrideSymbol(input, axis));
    }
  }
}

void PlanMemory::BindStrides(Bindings& bindings, TensorList inputs) const {
  auto symbol = stride_symbols_.begin();
  for (const Tensor* input : inputs) {
    for (const int64_t stride : input->strides()) bindings[*symbol++] = stride;
  }
}

int64_t PlanMemory::LayOut(DimSizer& size_of, Offsets& arena, Footprint& footprint,
                           int64_t scratch_bytes) {
  constexpr int64_t kLater = -1;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const int64_t bytes = size_of(plan_.slots[i]), before = std::exchange(slot_bytes_[i], bytes);
    slots_[i] = before == bytes || plan_.slots[i].size() ? arena.Take(bytes) : kLater;
  }
  const int64_t scratch = scratch_bytes > 0 ? arena.Take(scratch_bytes) : 0;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i] == kLater) slots_[i] = arena.Take(slot_bytes_[i]);
  }
  for (const int id : in_arena_) {
    const auto [kind, index, value] = plan_.buffers[id];
    int64_t bytes = ByteSize(program_[value].type.dtype);
    for (const Dim& dim : program_[value].type.shape) bytes *= size_of(dim);
    offsets_[id] = kind == Buffer::kArena ? slots_[index] : arena.Take(bytes);
    footprint.NotePart(bytes, program_[value].node);
  }
  return scratch;
}

void PlanMemory::Place(std::byte* arena) {
  for (const int id : in_arena_) buffers_[id] = arena + offsets_[id];
}

}  // namespace stillgraph::internal
