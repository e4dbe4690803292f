#include "stillgraph/engine/runtime/internal/runner.h"

#include <algorithm>
#include <cstdint>

#include "stillgraph/engine/compiler/cut_segments.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/control_flow.h"
#include "stillgraph/engine/runtime/internal/faults.h"
#include "stillgraph/engine/runtime/internal/transfers.h"

namespace stillgraph::internal {
namespace {

constexpr char kAtTheMost[] = ", with each size that depends on values at its most";

std::vector<PhaseRunner> PhaseRunners(const Compilation& compilation, std::vector<Arena>& arenas) {
  std::vector<PhaseRunner> runners;
  runners.reserve(compilation.phases.size());
  for (const int arena : AssignArenas(compilation))
    runners.emplace_back(compilation, compilation.phases[runners.size()], arenas[arena]);
  return runners;
}

}  // namespace

Runner::Runner(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      feeds_(*compilation_),
      overlaps_(*compilation_),
      arenas_(compilation_->phases.size()),
      phases_(PhaseRunners(*compilation_, arenas_)),
      fetches_(*compilation_, phases_),
      control_(compilation_->has_control_flow() ? std::make_unique<ControlFlow>(*compilation_)
                                                : nullptr) {}

Runner::~Runner() = default;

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
  if (!compilation.seeds.empty()) SG_RETURN_IF_ERROR(seed.Bind(compilation.seeds, bindings_));
  const bool binds = !feeds_.Take(feeds) || !bound_;
  if (binds) {
    SG_RETURN_IF_ERROR(Bind(outputs));
    SG_RETURN_IF_ERROR(ProvideMemory());
  } else if (allocates && !CheckLimit().ok()) {
    bound_ = false;
    return Attempt(feeds, outputs, seed, interruption, stream);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!fetches_.allocated(i)) SG_RETURN_IF_ERROR(fetches_.Check(i, outputs[i]));
  }
  if (!compilation.grown_from.empty()) {
    SG_RETURN_IF_ERROR(fetches_.CheckGrowth(feeds_.tensors(), outputs));
    overlaps_.Forget();
  }
  SG_RETURN_IF_ERROR(overlaps_.Check(feeds_.tensors(), outputs));

  absl::Status status = accelerator == nullptr ? RunAll(outputs, interruption, nullptr)
                        : stream == nullptr    ? RunBlocking(outputs, interruption)
                                               : RunOnStream(outputs, *stream->work());
  if (status.ok()) return status;
  // A tensor left over from a failed run would be taken for the caller's own in the next.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (fetches_.allocated(i)) outputs[i] = {};
  }
  // A loop that ran away must not keep its memory. And what earlier runs measured still counts
  // against the limit, so this run gets a second chance without that.
  const bool ran_out = absl::IsResourceExhausted(status) && (control_ || phases_.size() > 1);
  if (ran_out || (control_ && interruption.happened())) Release();
  return ran_out && !binds ? Attempt(feeds, outputs, seed, interruption, stream) : status;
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
  if (control_) control_->Release();
  bound_ = false;
}

absl::StatusOr<Runner::Needs> Runner::NeedsAt(SymbolSizes sizes) {
  SG_ASSIGN_OR_RETURN(const std::vector<Tensor> stand_ins, feeds_.StandIns(sizes));
  feeds_.Take(stand_ins);
  SG_RETURN_IF_ERROR(RunSeed(kFixedSeed).Bind(compilation_->seeds, bindings_));
  SG_RETURN_IF_ERROR(Bind({}));
  return Needs{footprint_.bytes, fetches_.MaxBytes()};
}

int64_t Runner::EstimateBytes() const {
  int64_t bytes = 1024 + (control_ ? control_->bytes() : 0);
  for (const Arena& arena : arenas_) bytes += arena.capacity;
  // The back end's steps take about this much for each primitive.
  for (const PhaseRunner& runner : phases_) bytes += int64_t{runner.phase().program.size()} * 1024;
  return bytes;
}

absl::Status Runner::Bind(absl::Span<Tensor> outputs) {
  bound_ = false;
  overlaps_.Forget();
  explain_ = nullptr;
  footprint_ = {};
  fetches_.ForgetMaxSizes();
  for (Arena& arena : arenas_) arena.max_bytes = 0;
  std::ranges::for_each(phases_, &PhaseRunner::Unbind);
  SG_RETURN_IF_ERROR(feeds_.Bind(bindings_));
  if (control_) {
    control_->Uncount();
    return absl::OkStatus();
  }
  SG_RETURN_IF_ERROR(CheckGuards(phases_[0].phase()));
  for (size_t i = 0; i < phases_.size(); ++i) {
    PhaseRunner& runner = phases_[i];
    // A phase may be invalid with every measured size at its maximum, and yet valid in a run. Its
    // memory is then left to the run, as it is after a size that has no maximum.
    if (absl::Status status = BindAtMost(runner, outputs); !status.ok())
      return i == 0 ? status : absl::OkStatus();
    const int64_t more = std::max<int64_t>(runner.footprint().bytes - runner.arena().max_bytes, 0);
    runner.arena().max_bytes += more;
    footprint_.bytes = CappedSum(footprint_.bytes, more);
    if (i == 0) footprint_.largest_node = runner.footprint().largest_node;
    footprint_.NotePart(runner.footprint().largest_bytes, runner.footprint().largest_node);
    fetches_.NoteMaxSizes(runner);
    for (const auto& [measure, output] : runner.phase().measured) {
      const std::optional<int64_t> most = Evaluate(measure.most, bindings_);
      if (!most) return absl::OkStatus();
      bindings_[measure.symbol] = *most;
    }
  }
  return absl::OkStatus();
}

absl::Status Runner::BindAtMost(PhaseRunner& runner, absl::Span<Tensor> outputs) {
  const CompiledPhase& phase = runner.phase();
  for (size_t i = 0; const auto [source, index] : phase.sources) {
    runner.inputs[i++] =
        source == Phase::kFeed ? feeds_.tensors()[index] : &phases_[source].handed_on(index);
  }
  for (size_t i = 0; i < phase.fetches.size(); ++i) {
    if (phase.fetches[i] != Phase::kNotFetched)
      runner.outputs[i] = outputs.empty() ? nullptr : &outputs[phase.fetches[i]];
  }
  for (const int entry : phase.derived) compilation_->graph->derived.Bind(entry, bindings_);
  return runner.Bind(bindings_);
}

absl::Status Runner::CheckGuards(const CompiledPhase& phase) {
  SG_RETURN_IF_ERROR(feeds_.RequireBound(phase.fed_symbols, bindings_));
  for (const int entry : phase.derived) compilation_->graph->derived.Bind(entry, bindings_);
  for (const auto& [node, guard] : phase.guards) {
    if (guard->Holds(bindings_)) continue;
    return compilation_->graph->Blame(node, Invalid(guard->rule),
                                      compilation_->BoundIn(phase, bindings_));
  }
  return absl::OkStatus();
}

absl::Status Runner::BindInRun(size_t at, WorkQueue* work) {
  PhaseRunner& runner = phases_[at];
  explain_ = nullptr;
  runner.Unbind();
  for (const Phase::Source source : runner.phase().sources) SG_RETURN_IF_ERROR(RequireFed(source));
  SG_RETURN_IF_ERROR(CheckGuards(runner.phase()));
  SG_RETURN_IF_ERROR(runner.Bind(bindings_));
  // The largest value of a size need not take the most memory, as in `100 - count`.
  const Footprint& own = runner.footprint();
  if (own.bytes > runner.arena().max_bytes) {
    footprint_.NotePart(own.largest_bytes, own.largest_node);
    SG_RETURN_IF_ERROR(Charge(own.bytes - runner.arena().max_bytes));
    runner.arena().max_bytes = own.bytes;
  }
  // An earlier iteration may still be working in the arena that is to be replaced.
  if (own.bytes > runner.arena().capacity && IsInLoop(runner.phase()))
    SG_RETURN_IF_ERROR(Drain(work));
  const absl::Status status = runner.Place();
  return status.ok() ? status : compilation_->graph->Blame(own.largest_node, status, bindings_);
}

bool Runner::IsInLoop(const Phase& phase) const {
  return compilation_->segments[phase.segment].loop != kOmitted;
}

absl::Status Runner::Charge(int64_t bytes) {
  SG_RETURN_IF_ERROR(CheckLimit(bytes));
  footprint_.bytes = CappedSum(footprint_.bytes, bytes);
  return absl::OkStatus();
}

Footprint Runner::Needed() const {
  Footprint all = footprint_;
  all.bytes = CappedSum(all.bytes, held_bytes_);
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
    status = phases_[i].Reserve(phases_[i].arena().max_bytes);
  if (status.ok() && !control_) status = phases_[0].Place();
  if (!status.ok() && phases_.size() > 1)
    status = Reworded(status, absl::StrCat(status.message(), kAtTheMost));
  if (!status.ok()) return compilation_->graph->Blame(footprint_.largest_node, status, bindings_);
  bound_ = true;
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
    return RunAll(outputs, interruption, &work);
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
  if (control_) {
    // A batch does not hold the buffers of loops, so the run must be over before they can change.
    SG_RETURN_IF_ERROR(RunAll(outputs, never, &work));
    return Drain(&work);
  }
  const size_t last = phases_.size() - 1;
  SG_RETURN_IF_ERROR(RunPhases(0, last, outputs, never, &work));
  SG_RETURN_IF_ERROR(Start(last, outputs, never, &work).status());

  work.Hold(compilation_);
  for (const Arena& arena : arenas_) work.Hold(arena.memory);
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

inline const Tensor* Runner::TensorAt(Phase::Source source) const {
  if (source.phase == Phase::kFeed) return feeds_.tensors()[source.index];
  return source.phase == Phase::kControl ? control_->tensors()[source.index]
                                         : phases_[source.phase].outputs[source.index];
}

const Tensor* Runner::GivenValueOf(PrimitiveId origin) const {
  const GraphData& graph = *compilation_->graph;
  for (size_t i = 0; const ValueId value : ControlValues(graph, compilation_->segments)) {
    if (graph.values[value].primitive == origin) return control_->tensors()[i];
    ++i;
  }
  for (const PhaseRunner& runner : phases_) {
    const Phase& phase = runner.phase();
    for (size_t i = 0; phase.kernel >= 0 && i < runner.outputs.size(); ++i) {
      if (phase.program[phase.program.outputs[i]].origin == origin)
        return runner.has_arena() || phase.fetches[i] >= 0 ? runner.outputs[i] : nullptr;
    }
  }
  return nullptr;
}

absl::Status Runner::RequireFed(Phase::Source source) const {
  if (source.phase != Phase::kFeed || !TensorAt(source)->is_null()) return absl::OkStatus();
  return MissingFeed(compilation_->placeholder(source.index));
}

inline absl::StatusOr<Fault> Runner::Start(size_t at, absl::Span<Tensor> outputs,
                                           Interruption& interruption, WorkQueue* work) {
  PhaseRunner& runner = phases_[at];
  const Phase& phase = runner.phase();
  const auto is_fetch = [&](int fetch) { return fetch >= 0 && fetch < std::ssize(outputs); };
  for (size_t i = 0; i < phase.sources.size(); ++i) runner.inputs[i] = TensorAt(phase.sources[i]);
  for (size_t i = 0; i < phase.fetches.size(); ++i) {
    if (is_fetch(phase.fetches[i])) runner.outputs[i] = &outputs[phase.fetches[i]];
  }
  if (!runner.IsBound(bindings_)) SG_RETURN_IF_ERROR(BindInRun(at, work));
  if (!runner.has_arena()) SG_RETURN_IF_ERROR(runner.Place());
  for (int i = 0; i < phase.fetches.size(); ++i) {
    const int fetch = phase.fetches[i];
    const Layout& layout = runner.layout(i);
    if (fetch >= std::ssize(outputs)) {
      SG_ASSIGN_OR_RETURN(runner.outputs[i], control_->NextState(fetch, layout));
    } else if (fetch != Phase::kNotFetched && !fetches_.is_ready(fetch)) {
      const bool replaced = fetches_.ReplaceIfOutgrown(fetch, layout, outputs[fetch]);
      const int64_t excess = fetches_.Excess(fetch, layout);
      if (replaced || excess > 0) SG_RETURN_IF_ERROR(CheckLimit(excess));
      SG_RETURN_IF_ERROR(fetches_.Fit(fetch, layout, outputs[fetch], bindings_));
    }
  }
  return runner.instance().Run(runner.inputs, runner.outputs, interruption, work);
}

absl::Status Runner::RunAll(absl::Span<Tensor> outputs, Interruption& interruption,
                            WorkQueue* work) {
  if (!control_) return RunPhases(0, phases_.size(), outputs, interruption, work);
  const auto tensor_at = [&](Phase::Source source) -> absl::StatusOr<const Tensor*> {
    SG_RETURN_IF_ERROR(RequireFed(source));
    return TensorAt(source);
  };
  const auto charge = [&](int64_t bytes, int node) {
    footprint_.NotePart(bytes, node);
    return Charge(bytes);
  };
  const auto run_phases = [&](const Segment& segment) {
    return RunPhases(segment.first_phase, segment.end_phase, outputs, interruption, work);
  };
  ControlContext context{bindings_, interruption, work, check_log_, tensor_at, charge, run_phases};
  // A loop does not wait for the checks of each iteration. A message needs the values of the one
  // that failed, so then the run is repeated, this time waiting. A user's kernel must see neither
  // that repetition, nor what follows a failed check.
  const auto is_kernel = [](const Phase& phase) { return phase.kernel >= 0; };
  logs_checks_ = work != nullptr && std::ranges::none_of(compilation_->phases, is_kernel);
  absl::Status status = control_->Run(context);
  status.Update(check_log_.Settle(work));
  logs_checks_ = false;
  return check_log_.TakeFailure() ? control_->Run(context) : status;
}

absl::Status Runner::RunPhases(size_t first, size_t end, absl::Span<Tensor> outputs,
                               Interruption& interruption, WorkQueue* work) {
  for (size_t at = first; at < end; ++at) {
    PhaseRunner& runner = phases_[at];
    const CompiledPhase& phase = runner.phase();
    SG_ASSIGN_OR_RETURN(Fault fault, Start(at, outputs, interruption, work));
    if (interruption.happened()) return interruption.status();
    if (logs_checks_ && phase.checks > 0 && phase.checks <= CheckLog::kMaxChecks &&
        IsInLoop(phase)) {
      SG_RETURN_IF_ERROR(check_log_.Add(runner.instance().error_record(), phase.checks,
                                        *compilation_->device.accelerator(), *work));
    } else if (work != nullptr) {
      SG_ASSIGN_OR_RETURN(
          fault, ReadFault(phase.program, runner.instance(), *work, absl::MakeSpan(runner.record)));
    }
    if (fault) {
      return DescribeFault(
          *compilation_, phase, fault, bindings_, feeds_.tensors(),
          [&](PrimitiveId origin) { return GivenValueOf(origin); }, SpareBytes(), interruption);
    }
    for (const auto& [measure, output] : phase.measured) {
      SG_RETURN_IF_ERROR(check_log_.Settle(work));
      SG_ASSIGN_OR_RETURN(const int64_t size, ReadElement<int64_t>(*runner.outputs[output], work));
      bindings_[measure.symbol] = size;
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
