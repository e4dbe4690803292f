#include "stillgraph/engine/runtime/internal/phase_runner.h"

#include <algorithm>

#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// A valid address for tensors that have no memory, or none yet.
alignas(kCacheLine) std::byte nowhere[kCacheLine];

}  // namespace

PhaseRunner::PhaseRunner(const Compilation& compilation, const CompiledPhase& phase, Arena& arena)
    : inputs(phase.sources.size()),
      outputs(phase.fetches.size()),
      record(compilation.device.accelerator() ? phase.checks : 0),
      compilation_(compilation),
      phase_(phase),
      instance_(phase.module->NewInstance()),
      layouts_(outputs.size()),
      handed_on_(compilation.phases.size() > 1 || compilation.has_control_flow() ? outputs.size()
                                                                                 : 0),
      offsets_(handed_on_.size()),
      arena_(arena),
      measured_(phase.measured_symbols.size()) {
  const Program& program = phase.program;
  for (int output = 0; output < program.grown_from.size(); ++output) {
    const size_t rank = program[program.outputs[output]].type.shape.size();
    for (int axis = 0; program.grown_from[output] >= 0 && axis < rank; ++axis)
      grown_strides_.push_back({output, axis, GrownStrideSymbol(output, axis)});
  }
  if (compilation.has_control_flow() || (!program.grown_from.empty() && !handed_on_.empty()))
    input_strides_.resize(inputs.size());
  can_go_stale_ = !measured_.empty() || !input_strides_.empty() || !grown_strides_.empty();
}

// An output that is missing or has another rank is refused before the run.
int64_t PhaseRunner::ValueOf(const GrownStride& stride) const {
  const Tensor* const output = outputs[stride.output];
  return output != nullptr && stride.axis < output->rank() ? output->strides()[stride.axis] : 0;
}

bool PhaseRunner::IsCurrent(const Bindings& bindings) const {
  for (size_t i = 0; i < measured_.size(); ++i) {
    const auto found = bindings.find(phase_.measured_symbols[i]);
    if (found == bindings.end() || found->second != measured_[i]) return false;
  }
  for (size_t i = 0; i < input_strides_.size(); ++i) {
    if (!Layout::Same(input_strides_[i], inputs[i]->strides())) return false;
  }
  return std::ranges::all_of(grown_strides_,
                             [&](const GrownStride& each) { return each.value == ValueOf(each); });
}

void PhaseRunner::NoteBinding(Bindings& bindings) {
  for (size_t i = 0; i < measured_.size(); ++i) {
    const auto found = bindings.find(phase_.measured_symbols[i]);
    measured_[i] = found != bindings.end() ? found->second : 0;
  }
  for (size_t i = 0; i < input_strides_.size(); ++i) input_strides_[i] = inputs[i]->strides();
  for (GrownStride& stride : grown_strides_)
    bindings[stride.symbol] = stride.value = ValueOf(stride);
}

absl::Status PhaseRunner::Bind(Bindings& bindings) {
  const Program& program = phase_.program;
  footprint_ = {};
  placed_ = false;
  NoteBinding(bindings);
  for (const PrimitiveId id : phase_.sized_primitives) {
    if (const absl::Status status = CheckSizes(program[id], bindings); !status.ok()) {
      return compilation_.graph->Blame(program[id].node, status, bindings);
    }
  }
  SG_ASSIGN_OR_RETURN(footprint_, instance_->Bind(bindings, inputs));
  Offsets arena = compilation_.device.backend().NewLayout();
  arena.Take(footprint_.bytes);
  for (size_t i = 0; i < layouts_.size(); ++i) {
    const Primitive& value = program[program.outputs[i]];
    const Layout& layout = layouts_[i] = {value.type.dtype, *Evaluate(value.type.shape, bindings)};
    if (handed_on_.empty()) continue;
    SG_ASSIGN_OR_RETURN(handed_on_[i], Tensor::Wrap(layout.dtype, nowhere, layout.sizes));
    if (phase_.fetches[i] != Phase::kNotFetched) continue;
    const int64_t bytes = CountOf(layout.sizes) * ByteSize(layout.dtype);
    offsets_[i] = arena.Take(bytes);
    footprint_.NotePart(bytes, value.node);
  }
  footprint_.bytes = arena.bytes();
  return absl::OkStatus();
}

absl::Status PhaseRunner::Reserve(int64_t bytes) {
  if (bytes <= arena_.capacity) return absl::OkStatus();
  if (arena_.capacity > 0) bytes += compilation_.Headroom(bytes);
  ReleaseArena();
  SG_ASSIGN_OR_RETURN(arena_.memory,
                      Within("working memory", compilation_.device.backend().Allocate(bytes)));
  arena_.capacity = bytes;
  return absl::OkStatus();
}

void PhaseRunner::ReleaseArena() {
  arena_ = {.max_bytes = arena_.max_bytes};
  placed_ = false;
}

absl::Status PhaseRunner::Place() {
  SG_RETURN_IF_ERROR(Reserve(footprint_.bytes));
  std::byte* const arena = arena_.memory ? arena_.memory.get() : nowhere;
  instance_->Place(arena);
  for (size_t i = 0; i < handed_on_.size(); ++i) {
    if (phase_.fetches[i] != Phase::kNotFetched) continue;
    SG_ASSIGN_OR_RETURN(handed_on_[i],
                        Tensor::Wrap(layouts_[i].dtype, arena + offsets_[i], layouts_[i].sizes));
    outputs[i] = &handed_on_[i];
  }
  arena_.user = this;
  placed_ = true;
  return absl::OkStatus();
}

absl::Status PhaseRunner::CheckSizes(const Primitive& primitive, const Bindings& bindings) const {
  const std::optional<Sizes> sizes = Evaluate(primitive.type.shape, bindings);
  bool valid = sizes.has_value();
  if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
    for (const Dim& element : symbolic->elements) valid &= Evaluate(element, bindings).has_value();
  }
  if (!valid) return Invalid("arithmetic on sizes overflows 64 bits or divides by zero");
  return internal::CheckSizes(primitive.type.dtype, *sizes);
}

}  // namespace stillgraph::internal
