#include "stillgraph/engine/runtime/internal/runner.h"

#include <algorithm>
#include <cstdint>

#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/faults.h"

namespace stillgraph::internal {
namespace {

constexpr char kAtTheMost[] = ", with each size that depends on values at its most";

std::vector<PhaseRunner> PhaseRunners(const Compilation& compilation) {
  std::vector<PhaseRunner> runners;
  runners.reserve(compilation.phases.size());
  for (const CompiledPhase& phase : compilation.phases) runners.emplace_back(compilation, phase);
  return runners;
}

absl::StatusOr<int64_t> ReadCount(const Tensor& count, WorkQueue* work) {
  if (work == nullptr) return *count.data<int64_t>();
  int64_t value = 0;
  SG_RETURN_IF_ERROR(work->staging().ToHost(&value, TensorAccess::Address(count), sizeof(value)));
  return value;
}

}  // namespace

Runner::Runner(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      feeds_(*compilation_),
      overlaps_(*compilation_),
      phases_(PhaseRunners(*compilation_)),
      max_bytes_(phases_.size()),
      fetches_(*compilation_, phases_) {}

absl::Status Runner::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs, RunSeed& seed,
                         const Stream& stream) {
  Interruption never;
  const bool is_busy = stream.work() != nullptr && stream.work()->holds_batches();
  absl::Status status = Attempt(feeds, outputs, seed, never, &stream);
  if (!is_busy || !absl::IsResourceExhausted(status)) return status;
  // Earlier runs may hold memory that their caller has long dropped.
  SG_RETURN_IF_ERROR(stream.work()->Wait());
  return Attempt(feeds, outputs, seed, never, &stream);
}

absl::Status Runner::Attempt(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                             RunSeed& seed, Interruption& interruption, const Stream* stream) {
  const Compilation& compilation = *compilation_;
  if (!sizes_to_specialise_.empty()) sizes_to_specialise_.clear();
  if (feeds.size() != compilation.feeds.size())
    return WrongCount(compilation.feeds, "feed", feeds.size());
  if (outputs.size() != fetches_.size())
    return WrongCount(compilation.fetches, "output", outputs.size());
  const Accelerator* const accelerator = compilation.device.accelerator().get();
  if (stream != nullptr && !SameMemory(stream->device().accelerator().get(), accelerator)) {
    return Invalid("expected a stream of ", compilation.device.name(), ", got one of ",
                   stream->device().name());
  }
  // This is checked before any memory is allocated, which would spoil the user's stream capture.
  if (stream != nullptr && accelerator != nullptr)
    SG_RETURN_IF_ERROR(stream->work()->queue().CheckUsable());
  if (interruption.Poll()) return interruption.status();
  const bool allocates = fetches_.Take(outputs);
  const bool grows = !compilation.grown_from().empty();
  if (grows && fetches_.TakeStrides(outputs)) bound_ = false;
  if (!compilation.seeds.empty()) {
    bound_ = false;
    SG_RETURN_IF_ERROR(seed.Bind(compilation.seeds, bindings_));
  }
  if (!feeds_.Take(feeds) || !bound_) {
    SG_RETURN_IF_ERROR(Bind());
    SG_RETURN_IF_ERROR(ProvideMemory());
  } else if (allocates) {
    SG_RETURN_IF_ERROR(CheckLimit());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!fetches_.allocated(i)) SG_RETURN_IF_ERROR(fetches_.Check(i, outputs[i]));
  }
  if (grows) SG_RETURN_IF_ERROR(fetches_.CheckGrowth(feeds_.tensors(), outputs));
  SG_RETURN_IF_ERROR(overlaps_.Check(feeds_.tensors(), outputs));

  absl::Status status = accelerator == nullptr
                            ? RunPhases(phases_.size(), outputs, interruption, nullptr)
                        : stream == nullptr ? RunBlocking(outputs, interruption)
                                            : RunOnStream(outputs, *stream->work());
  // A tensor left over from a failed run would be taken for the caller's own in the next.
  for (size_t i = 0; !status.ok() && i < outputs.size(); ++i) {
    if (fetches_.allocated(i)) outputs[i] = {};
  }
  return status;
}

absl::Status Runner::Reserve(SymbolSizes sizes) {
  SG_RETURN_IF_ERROR(NeedsAt(sizes).status());
  fetches_.Take({});
  SG_RETURN_IF_ERROR(ProvideMemory());
  for (PhaseRunner& phase : phases_) phase.instance().Warm();
  return absl::OkStatus();
}

void Runner::Release() {
  for (PhaseRunner& phase : phases_) phase.ReleaseArena();
  bound_ = false;
}

absl::StatusOr<Runner::Needs> Runner::NeedsAt(SymbolSizes sizes) {
  SG_ASSIGN_OR_RETURN(const std::vector<Tensor> stand_ins, feeds_.StandIns(sizes));
  feeds_.Take(stand_ins);
  SG_RETURN_IF_ERROR(RunSeed(kFixedSeed).Bind(compilation_->seeds, bindings_));
  SG_RETURN_IF_ERROR(Bind());
  return Needs{footprint_.bytes, fetches_.MaxBytes()};
}

int64_t Runner::EstimateBytes() const {
  int64_t bytes = 1024;
  // The back end's steps take about this much for each primitive.
  for (const PhaseRunner& runner : phases_)
    bytes += runner.capacity() + int64_t{runner.phase().program.size()} * 1024;
  return bytes;
}

absl::Status Runner::Bind() {
  bound_ = false;
  bound_phases_ = 0;
  overlaps_.Forget();
  explain_ = nullptr;
  SG_RETURN_IF_ERROR(feeds_.Bind(bindings_));
  fetches_.BindStrides(bindings_);
  SG_RETURN_IF_ERROR(CheckGuards(phases_[0].phase()));
  footprint_ = {};
  // A phase may be invalid with every measured size at its maximum, and yet valid in a run. Its
  // memory is then left to the run.
  bool valid = true;
  for (size_t i = 0; i < phases_.size(); ++i) {
    PhaseRunner& runner = phases_[i];
    if (valid) {
      absl::Status status = BindPhase(runner);
      if (i == 0 && !status.ok()) return status;
      valid = status.ok();
    }
    max_bytes_[i] = valid ? runner.footprint().bytes : 0;
    footprint_.bytes = CappedSum(footprint_.bytes, max_bytes_[i]);
    if (i == 0) footprint_.largest_node = runner.footprint().largest_node;
    if (valid)
      footprint_.NotePart(runner.footprint().largest_bytes, runner.footprint().largest_node);
    fetches_.NoteMaxSizes(runner, valid);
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
    if (guard->Holds(bindings_)) continue;
    absl::Status error = Explain(*guard);
    if (!sizes_to_specialise_.empty())
      error = WithDetails(error, {.kind = ErrorDetails::kNeedsRecompiling});
    return compilation_->graph->Blame(node, error, compilation_->BoundIn(phase.program, bindings_));
  }
  return absl::OkStatus();
}

void Runner::NoteSizesOfOne(const Guard& guard) {
  for (const Dim* side : {&guard.left, &guard.right}) {
    if (guard.relation != Guard::kBroadcast || compilation_->graph->DependsOnValues(*side) ||
        Evaluate(*side, bindings_) != 1)
      continue;
    for (const std::string& symbol : SymbolsOf(*side))
      sizes_to_specialise_[symbol] = bindings_.at(symbol);
  }
}

absl::Status Runner::Explain(const Guard& guard) {
  if (guard.relation == Guard::kAssumed) {
    for (const Dim* side : {&guard.left, &guard.right}) {
      for (const std::string& symbol : SymbolsOf(*side))
        sizes_to_specialise_[symbol] = bindings_.at(symbol);
    }
    return Invalid(guard.rule, " in an Executable; run the graph with an Executor");
  }
  NoteSizesOfOne(guard);
  const bool specialising_helps = !sizes_to_specialise_.empty();
  // The sizes of this guard may come of a broadcast whose own guard has to wait for a later phase.
  for (size_t i = 1; i < phases_.size() && !specialising_helps; ++i) {
    for (const auto& [node, later] : phases_[i].phase().guards) NoteSizesOfOne(*later);
  }
  for (const Dim* side : {&guard.left, &guard.right}) {
    if (guard.relation != Guard::kBroadcast || Evaluate(*side, bindings_) != 1) continue;
    if (compilation_->graph->DependsOnValues(*side)) {
      return Invalid(*side, " is 1, but a size that depends on values does not broadcast");
    }
    if (!specialising_helps) continue;
    return Invalid(*side, " is 1, but an Executable broadcasts only sizes that are declared as 1; ",
                   "declare it so, or run the graph with an Executor");
  }
  return Invalid(guard.rule);
}

absl::Status Runner::BindMeasured(size_t at) {
  PhaseRunner& runner = phases_[at];
  explain_ = nullptr;
  SG_RETURN_IF_ERROR(CheckGuards(runner.phase()));
  SG_RETURN_IF_ERROR(BindPhase(runner));
  // The largest value of a size need not take the most memory, as in `100 - count`.
  const int64_t extra = std::max<int64_t>(runner.footprint().bytes - max_bytes_[at], 0);
  SG_RETURN_IF_ERROR(CheckLimit(extra));
  max_bytes_[at] += extra;
  footprint_.bytes = CappedSum(footprint_.bytes, extra);
  if (const absl::Status status = runner.Place(); !status.ok()) {
    return compilation_->graph->Blame(runner.footprint().largest_node, status, bindings_);
  }
  bound_phases_ = at + 1;
  return absl::OkStatus();
}

Footprint Runner::Needed() const {
  Footprint all = footprint_;
  fetches_.AddAllocatedTo(all);
  return all;
}

int64_t Runner::SpareBytes() const {
  return compilation_->memory_limit.value_or(INT64_MAX) - Needed().bytes;
}

absl::Status Runner::CheckLimit(int64_t extra_bytes) const {
  if (!compilation_->memory_limit) return absl::OkStatus();
  Footprint all = Needed();
  all.bytes = CappedSum(all.bytes, extra_bytes);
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
    status = phases_[i].Reserve(max_bytes_[i]);
  if (status.ok()) status = phases_[0].Place();
  if (!status.ok() && phases_.size() > 1)
    status = Reworded(status, absl::StrCat(status.message(), kAtTheMost));
  if (!status.ok()) return compilation_->graph->Blame(footprint_.largest_node, status, bindings_);
  bound_ = true;
  bound_phases_ = 1;
  return status;
}

absl::Status Runner::AwaitQueuedRun() {
  if (queued_ != nullptr) SG_RETURN_IF_ERROR(queued_->Wait());
  queued_ = nullptr;
  return absl::OkStatus();
}

absl::Status Runner::RunBlocking(absl::Span<Tensor> outputs, Interruption& interruption) {
  return compilation_->device.accelerator()->RunAndWait([&](WorkQueue& work) -> absl::Status {
    SG_RETURN_IF_ERROR(AwaitQueuedRun());
    return RunPhases(phases_.size(), outputs, interruption, &work);
  });
}

absl::Status Runner::RunOnStream(absl::Span<Tensor> outputs, WorkQueue& work) {
  const absl::Status status = QueueOnStream(outputs, work);
  // What was queued before the error must not outlive its memory.
  return status.ok() ? status : work.WaitAfter(status);
}

absl::Status Runner::QueueOnStream(absl::Span<Tensor> outputs, WorkQueue& work) {
  if (queued_ != nullptr) SG_RETURN_IF_ERROR(work.queue().WaitFor(*queued_));
  Interruption never;
  const size_t last = phases_.size() - 1;
  SG_RETURN_IF_ERROR(RunPhases(last, outputs, never, &work));
  SG_RETURN_IF_ERROR(Start(last, outputs, never, &work).status());

  work.Hold(compilation_);
  for (const PhaseRunner& runner : phases_) work.Hold(runner.arena());
  for (const Tensor* feed : feeds_.tensors()) work.Hold(TensorAccess::Owner(*feed));
  for (const Tensor& output : outputs) work.Hold(TensorAccess::Owner(output));
  if (const int64_t checks = phases_[last].phase().checks; checks > 0) {
    if (explain_ == nullptr) explain_ = ExplainLater(compilation_, bindings_, SpareBytes());
    SG_RETURN_IF_ERROR(
        work.Watch(phases_[last].instance().error_record(), checks, feeds_.tensors(), explain_));
  }
  SG_ASSIGN_OR_RETURN(queued_, work.Submit());
  return absl::OkStatus();
}

inline absl::StatusOr<Fault> Runner::Start(size_t at, absl::Span<Tensor> outputs,
                                           Interruption& interruption, WorkQueue* work) {
  PhaseRunner& runner = phases_[at];
  const Phase& phase = runner.phase();
  if (at >= bound_phases_) SG_RETURN_IF_ERROR(BindMeasured(at));
  for (size_t i = 0; const auto [source, index] : phase.sources) {
    runner.inputs[i++] =
        source == Phase::kFeed ? feeds_.tensors()[index] : phases_[source].outputs[index];
  }
  for (size_t i = 0; i < phase.fetches.size(); ++i) {
    const int fetch = phase.fetches[i];
    if (fetch == Phase::kNotFetched) continue;
    if (at > 0 || fetches_.allocated(fetch)) {
      const bool replaced = fetches_.ReplaceIfOutgrown(fetch, outputs[fetch]);
      const int64_t excess = fetches_.Excess(fetch);
      if (replaced || excess > 0) SG_RETURN_IF_ERROR(CheckLimit(excess));
      SG_RETURN_IF_ERROR(fetches_.Fit(fetch, outputs[fetch], bindings_));
    }
    runner.outputs[i] = &outputs[fetch];
  }
  return runner.instance().Run(runner.inputs, runner.outputs, interruption, work);
}

absl::Status Runner::RunPhases(size_t count, absl::Span<Tensor> outputs, Interruption& interruption,
                               WorkQueue* work) {
  for (size_t at = 0; at < count; ++at) {
    PhaseRunner& runner = phases_[at];
    const Phase& phase = runner.phase();
    SG_ASSIGN_OR_RETURN(Fault fault, Start(at, outputs, interruption, work));
    if (interruption.happened()) return interruption.status();
    if (work != nullptr) {
      SG_ASSIGN_OR_RETURN(
          fault, ReadFault(phase.program, runner.instance(), *work, absl::MakeSpan(runner.record)));
    }
    if (fault) {
      return DescribeFault(*compilation_, phase.program, fault, bindings_, feeds_.tensors(),
                           SpareBytes(), interruption);
    }
    for (const auto& [measure, output] : phase.measured) {
      SG_ASSIGN_OR_RETURN(const int64_t size, ReadCount(*runner.outputs[output], work));
      if (std::exchange(bindings_[measure.symbol], size) != size) bound_phases_ = at + 1;
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
