#include "stillgraph/engine/runtime/runner.h"

#include <algorithm>
#include <cstdint>

#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::internal {
namespace {

constexpr char kAtTheMost[] = ", with each size that depends on values at its most";

bool DependsOnValues(const GraphData& graph, const Dim& dim) {
  return std::ranges::any_of(SymbolsOf(dim), [&](const std::string& symbol) {
    return graph.symbols.at(symbol).node >= 0;
  });
}

}  // namespace

Runner::Runner(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      feeds_(*compilation_),
      overlaps_(*compilation_),
      most_bytes_(compilation_->phases.size()),
      fetches_(compilation_->fetches.size()) {
  phases_.reserve(compilation_->phases.size());
  for (const CompiledPhase& phase : compilation_->phases) {
    for (int output = 0; output < phase.fetches.size(); ++output) {
      if (phase.fetches[output] == Phase::kNotFetched) continue;
      Fetch& fetch = fetches_[phase.fetches[output]] = {static_cast<int>(phases_.size()), output};
      for (const Dim& dim : ValueOf(fetch).type.shape) {
        fetch.depends_on_values |= fetch.phase > 0 && DependsOnValues(*compilation_->graph, dim);
      }
    }
    phases_.emplace_back(*compilation_, phase);
  }
}

const Primitive& Runner::ValueOf(const Fetch& fetch) const {
  const Program& program = compilation_->phases[fetch.phase].program;
  return program[program.outputs[fetch.output]];
}

int64_t Runner::MostBytes(const Fetch& fetch) const {
  return std::min(fetch.most_elements * ByteSize(ValueOf(fetch).type.dtype), kMostBytes);
}

absl::Status Runner::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                         Interruption& interruption) {
  const Compilation& compilation = *compilation_;
  if (!sizes_to_specialise_.empty()) sizes_to_specialise_.clear();
  if (feeds.size() != compilation.feeds.size())
    return WrongCount(compilation.feeds, "feed", feeds.size());
  if (outputs.size() != fetches_.size())
    return WrongCount(compilation.fetches, "output", outputs.size());
  if (interruption.Poll()) return interruption.status();
  bool allocates = false;
  for (size_t i = 0; i < outputs.size(); ++i)
    allocates |= fetches_[i].allocated = outputs[i].is_null();
  if (!feeds_.Take(feeds) || !bound_) {
    SG_RETURN_IF_ERROR(Bind());
    SG_RETURN_IF_ERROR(ProvideMemory());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!fetches_[i].allocated) SG_RETURN_IF_ERROR(CheckOutput(i, outputs[i]));
  }
  if (allocates) SG_RETURN_IF_ERROR(CheckLimit());
  SG_RETURN_IF_ERROR(overlaps_.Check(feeds_.tensors(), outputs));

  absl::Status status = RunPhases(outputs, interruption);
  // A tensor left over from a failed run would be taken for the caller's own in the next.
  for (size_t i = 0; !status.ok() && i < outputs.size(); ++i) {
    if (fetches_[i].allocated) outputs[i] = {};
  }
  return status;
}

absl::Status Runner::Reserve(SymbolSizes sizes) {
  SG_RETURN_IF_ERROR(NeedsAt(sizes).status());
  for (Fetch& fetch : fetches_) fetch.allocated = false;
  SG_RETURN_IF_ERROR(ProvideMemory());
  for (PhaseRunner& phase : phases_) phase.instance().Warm();
  return absl::OkStatus();
}

absl::StatusOr<Runner::Needs> Runner::NeedsAt(SymbolSizes sizes) {
  SG_ASSIGN_OR_RETURN(const std::vector<Tensor> stand_ins, feeds_.StandIns(sizes));
  feeds_.Take(stand_ins);
  SG_RETURN_IF_ERROR(Bind());
  Needs needs{footprint_.bytes, 0};
  for (const Fetch& fetch : fetches_)
    needs.outputs = std::min(needs.outputs + MostBytes(fetch), kMostBytes);
  return needs;
}

absl::Status Runner::Bind() {
  bound_ = false;
  bound_phases_ = 0;
  overlaps_.Forget();
  SG_RETURN_IF_ERROR(feeds_.Bind(bindings_));
  SG_RETURN_IF_ERROR(CheckGuards(phases_[0].phase()));
  footprint_ = {};
  // Sizes that are valid in a run may not be at their most. Then memory is left to the run.
  bool valid = true;
  for (size_t i = 0; i < phases_.size(); ++i) {
    PhaseRunner& runner = phases_[i];
    if (valid) {
      absl::Status status = BindPhase(runner);
      if (i == 0 && !status.ok()) return status;
      valid = status.ok();
    }
    most_bytes_[i] = valid ? runner.footprint().bytes : 0;
    footprint_.bytes = std::min(footprint_.bytes + most_bytes_[i], kMostBytes);
    if (i == 0) footprint_.largest_node = runner.footprint().largest_node;
    if (valid)
      footprint_.NotePart(runner.footprint().largest_bytes, runner.footprint().largest_node);
    for (int output = 0; const int fetch : runner.phase().fetches) {
      const Layout& layout = runner.layout(output++);
      if (fetch != Phase::kNotFetched)
        fetches_[fetch].most_elements = valid ? CountOf(layout.sizes) : 0;
    }
    for (const auto& [measure, output] : runner.phase().measured) {
      bindings_[measure.symbol] = Evaluate(measure.most, bindings_).value_or(0);
    }
  }
  return absl::OkStatus();
}

absl::Status Runner::BindPhase(PhaseRunner& runner) {
  for (size_t i = 0; const auto [phase, index] : runner.phase().sources) {
    runner.inputs[i++] =
        phase == Phase::kFeed ? feeds_.tensors()[index] : &phases_[phase].handed_on(index);
  }
  return runner.Bind(bindings_);
}

absl::Status Runner::CheckGuards(const Phase& phase) {
  for (const auto& [node, guard] : phase.guards) {
    if (!guard->Holds(bindings_))
      return compilation_->graph->Blame(node, Explain(*guard), bindings_);
  }
  return absl::OkStatus();
}

void Runner::NoteSizesOfOne(const Guard& guard) {
  for (const Dim* side : {&guard.left, &guard.right}) {
    if (guard.relation != Guard::kBroadcast || DependsOnValues(*compilation_->graph, *side) ||
        Evaluate(*side, bindings_) != 1)
      continue;
    for (const std::string& symbol : SymbolsOf(*side))
      sizes_to_specialise_[symbol] = bindings_.at(symbol);
  }
}

absl::Status Runner::Explain(const Guard& guard) {
  NoteSizesOfOne(guard);
  const bool specialising_helps = !sizes_to_specialise_.empty();
  // The sizes of this guard may come of a broadcast whose own guard has to wait for a later phase.
  for (size_t i = 1; i < phases_.size() && !specialising_helps; ++i) {
    for (const auto& [node, later] : phases_[i].phase().guards) NoteSizesOfOne(*later);
  }
  for (const Dim* side : {&guard.left, &guard.right}) {
    if (guard.relation != Guard::kBroadcast || Evaluate(*side, bindings_) != 1) continue;
    if (DependsOnValues(*compilation_->graph, *side)) {
      return Invalid(*side, " is 1, but a size that depends on values does not broadcast");
    }
    if (!specialising_helps) continue;
    return Invalid(*side, " is 1, but an Executable broadcasts only sizes that are declared as 1; ",
                   "declare it so, or run the graph with an Executor");
  }
  return Invalid(guard.rule);
}

absl::Status Runner::CheckLimit() const {
  if (!compilation_->memory_limit) return absl::OkStatus();
  Footprint all = footprint_;
  for (const Fetch& fetch : fetches_) {
    if (!fetch.allocated) continue;
    all.bytes = std::min(all.bytes + MostBytes(fetch), kMostBytes);
    all.NotePart(MostBytes(fetch), ValueOf(fetch).node);
  }
  if (all.bytes <= *compilation_->memory_limit) return absl::OkStatus();
  std::string words = absl::StrCat("the run needs ", all.bytes, " bytes, but the memory limit is ",
                                   *compilation_->memory_limit);
  if (all.largest_bytes > all.bytes / 10)
    absl::StrAppend(&words, "; this op needs the most, ", all.largest_bytes);
  return compilation_->graph->Blame(all.largest_node, absl::ResourceExhaustedError(words),
                                    bindings_);
}

absl::Status Runner::ProvideMemory() {
  SG_RETURN_IF_ERROR(CheckLimit());
  absl::Status status;
  for (size_t i = 0; i < phases_.size() && status.ok(); ++i)
    status = phases_[i].Reserve(most_bytes_[i]);
  if (status.ok()) status = phases_[0].Place();
  if (!status.ok() && phases_.size() > 1)
    status = absl::Status(status.code(), absl::StrCat(status.message(), kAtTheMost));
  if (!status.ok()) return compilation_->graph->Blame(footprint_.largest_node, status, bindings_);
  bound_ = true;
  bound_phases_ = 1;
  return status;
}

absl::Status Runner::RunPhases(absl::Span<Tensor> outputs, Interruption& interruption) {
  for (size_t at = 0; at < phases_.size(); ++at) {
    PhaseRunner& runner = phases_[at];
    const Phase& phase = runner.phase();
    if (at >= bound_phases_) {
      SG_RETURN_IF_ERROR(CheckGuards(phase));
      SG_RETURN_IF_ERROR(BindPhase(runner));
      // The most that a size can be need not give the most memory, as in `100 - count`.
      const int64_t bytes = std::max(most_bytes_[at], runner.footprint().bytes);
      const int64_t total = std::min(footprint_.bytes + bytes - most_bytes_[at], kMostBytes);
      const int64_t before = std::exchange(footprint_.bytes, total);
      if (absl::Status status = CheckLimit(); !status.ok()) {
        footprint_.bytes = before;
        return status;
      }
      most_bytes_[at] = bytes;
      if (const absl::Status status = runner.Place(); !status.ok()) {
        return compilation_->graph->Blame(runner.footprint().largest_node, status, bindings_);
      }
      bound_phases_ = at + 1;
    }
    for (size_t i = 0; const auto [source, index] : phase.sources) {
      runner.inputs[i++] =
          source == Phase::kFeed ? feeds_.tensors()[index] : phases_[source].outputs[index];
    }
    for (size_t i = 0; i < phase.fetches.size(); ++i) {
      const int fetch = phase.fetches[i];
      if (fetch == Phase::kNotFetched) continue;
      if (at > 0 || fetches_[fetch].allocated) SG_RETURN_IF_ERROR(FitOutput(fetch, outputs[fetch]));
      runner.outputs[i] = &outputs[fetch];
    }

    const absl::StatusOr<Fault> fault =
        runner.instance().Run(runner.inputs, runner.outputs, interruption);
    if (!fault.ok()) return fault.status();
    if (interruption.happened()) return interruption.status();
    if (*fault) return Describe(phase.program, *fault, interruption);
    for (const auto& [measure, output] : phase.measured) {
      const int64_t size = *runner.outputs[output]->data<int64_t>();
      if (std::exchange(bindings_[measure.symbol], size) != size) bound_phases_ = at + 1;
    }
  }
  return absl::OkStatus();
}

// The sizes of a later phase's output are checked when that phase is bound.
absl::Status Runner::CheckOutput(size_t index, const Tensor& output) const {
  const Fetch& fetch = fetches_[index];
  const Layout& layout = phases_[fetch.phase].layout(fetch.output);
  const bool has_type =
      fetch.phase == 0 ? layout.HasTypeOf(output) : output.dtype() == ValueOf(fetch).type.dtype;
  if (has_type && output.is_writable() && output.is_dense()) [[likely]]
    return absl::OkStatus();

  const std::string subject = "output " + Quoted(compilation_->fetches[index]) + ": expected ";
  if (!has_type && fetch.phase > 0)
    return Invalid(subject, ValueOf(fetch).type, ", got ", output.type());
  if (!has_type)
    return Invalid(subject, layout.dtype, FormatList(layout.sizes), ", got ", output.type());
  if (!output.is_writable()) return Invalid(subject, "writable memory, got a read-only tensor");
  return Invalid(subject, "dense memory, got strides ", FormatList(output.strides()));
}

absl::Status Runner::FitOutput(size_t index, Tensor& output) {
  Fetch& fetch = fetches_[index];
  const Layout& layout = phases_[fetch.phase].layout(fetch.output);
  const auto subject = [&] { return "output " + Quoted(compilation_->fetches[index]); };
  const int64_t count = CountOf(layout.sizes);
  if (fetch.allocated && count > fetch.most_elements) {
    const int64_t before = std::exchange(fetch.most_elements, count);
    absl::Status status = CheckLimit();
    fetch.most_elements = status.ok() ? count : before;
    SG_RETURN_IF_ERROR(status);
  }
  if (fetch.allocated) {
    const bool has_spare_room = count < fetch.most_elements;
    auto tensor = compilation_->NewTensor(
        layout.dtype, has_spare_room ? Sizes{fetch.most_elements} : layout.sizes);
    if (!tensor.ok())
      return compilation_->graph->Blame(
          ValueOf(fetch).node,
          Within(has_spare_room ? subject() + kAtTheMost : subject(), tensor.status()), bindings_);
    output = *std::move(tensor);
  } else if (!fetch.depends_on_values && !layout.HasTypeOf(output)) {
    return Invalid(subject(), ": expected ", layout.dtype, FormatList(layout.sizes), ", got ",
                   output.type());
  } else if (TensorAccess::Room(output) < count) {
    return Invalid(subject(), ": the result is ", layout.dtype, FormatList(layout.sizes),
                   ", but there is room for only ", Counted(TensorAccess::Room(output), "element"));
  }
  TensorAccess::Resize(output, layout.sizes);
  return absl::OkStatus();
}

// A run keeps nothing for the sake of a message. The values that the message quotes are computed
// now, by a program of their own.
absl::Status Runner::Describe(const Program& program, const Fault& fault,
                              Interruption& interruption) const {
  const GraphData& graph = *compilation_->graph;
  const Primitive& check = graph.primitives[program[fault.check].origin];
  const Program quoted = ExtractProgram(graph, compilation_->InputPrimitives(),
                                        absl::MakeConstSpan(check.inputs).subspan(1), {});
  int64_t room = compilation_->memory_limit.value_or(INT64_MAX) - footprint_.bytes;
  for (const Fetch& fetch : fetches_) room -= fetch.allocated ? MostBytes(fetch) : 0;
  const auto details =
      compilation_->RunOnce(quoted, bindings_, feeds_.tensors(), room, interruption);
  if (!details.ok() && !absl::IsResourceExhausted(details.status())) return details.status();
  const std::string words =
      details.ok() ? check.As<prim::Check>()->describe(fault.element, *details)
                   : absl::StrCat("a value is out of range at element ", fault.element,
                                  ", in row-major order; there is too little memory to quote it");
  return graph.Blame(check.node, Invalid(words), bindings_);
}

}  // namespace stillgraph::internal
