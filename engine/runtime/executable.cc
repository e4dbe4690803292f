#include "stillgraph/engine/runtime/executable.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/engine/runtime/internal/compilation_cache.h"
#include "stillgraph/engine/runtime/internal/state_store.h"
#include "stillgraph/engine/runtime/internal/step_recorder.h"
#include "stillgraph/engine/runtime/internal/step_text.h"
#include "stillgraph/engine/runtime/internal/variants.h"

namespace stillgraph {
namespace internal {

// What an Executable needs to recompile.
struct Variants {
  // `first` is the Context's own runner, of the variant for which nothing is known.
  absl::Status Run(Runner& first, RunVariant run, absl::Span<Tensor> outputs,
                   Interruption& interruption) const {
    CompilationCache::Key key{.graph = GraphAccess::Data(graph).get()};
    CompilationCache::Loan loan(*cache, graph);
    const auto compile = [&] {
      return Compilation::Make(graph, first.compilation().device, options, key.known);
    };
    const auto find = [&]() -> absl::StatusOr<Runner*> {
      if (key.known.answers.empty()) return &first;
      // A Context's runs happen in order, and another runner knows nothing of its queued work.
      SG_RETURN_IF_ERROR(first.AwaitQueuedRun());
      return loan.Borrow(key, compile, interruption);
    };
    return RunVariants(key.known, find, run, outputs);
  }

  const Graph graph;
  // Its feeds and fetches are listed, so that all variants agree on them.
  const CompileOptions options;
  const std::shared_ptr<CompilationCache> cache =
      std::make_shared<CompilationCache>(ExecutorOptions().cache_bytes);
};

}  // namespace internal
namespace {

using internal::Runner;

absl::Status MovedFrom() {
  return absl::FailedPreconditionError("the Context has been moved from");
}

absl::Status NoState() { return internal::Invalid("the Executable was compiled with no state"); }

using RunOne =
    absl::FunctionRef<absl::Status(Runner&, absl::Span<const Tensor>, absl::Span<Tensor>)>;

// Adds the states to the feeds and outputs, and then calls `run` for each variant that is needed.
// `variants` and `state` may be null.
absl::Status RunWith(Runner& first, const internal::Variants* variants, internal::StateStore* state,
                     absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                     internal::Interruption& interruption, RunOne run) {
  const auto run_all = [&](absl::Span<const Tensor> all_feeds, absl::Span<Tensor> all_outputs) {
    const auto run_variant = [&](Runner& runner, absl::Span<Tensor> results) {
      runner.set_held_bytes(state ? state->bytes() : 0);
      return run(runner, all_feeds, results);
    };
    return variants ? variants->Run(first, run_variant, all_outputs, interruption)
                    : run_variant(first, all_outputs);
  };
  return state ? state->Run(feeds, outputs, run_all) : run_all(feeds, outputs);
}

}  // namespace

const std::vector<std::string>& Executable::feeds() const {
  return state_ ? state_->feeds : compilation_->feeds;
}

const std::vector<std::string>& Executable::fetches() const {
  if (state_) return state_->fetches;
  return variants_ ? *variants_->options.fetches.list() : compilation_->fetches;
}

std::string Executable::Plan() const {
  return internal::LinesOf(internal::OutlineOf(*compilation_).steps);
}

int64_t Executable::bytes() const {
  return compilation_->EstimateBytes() + compilation_->weights.HeldBytes() +
         (variants_ ? variants_->cache->stats().bytes : 0);
}

absl::StatusOr<Executable> Compile(const Graph& graph, const Device& device,
                                   const CompileOptions& options) {
  Executable executable;
  CompileOptions listed = options;
  SG_ASSIGN_OR_RETURN(const Graph as_fed, internal::AsFed(graph, options.feeds));
  if (!options.state.empty()) {
    SG_ASSIGN_OR_RETURN(executable.state_, internal::StatePlan::Make(as_fed, device, listed));
  }
  if (options.recompile) {
    listed.fetches = internal::FetchesOf(graph, listed.fetches);
    if (!listed.feeds.list()) {
      SG_ASSIGN_OR_RETURN(listed.feeds, internal::FeedsFor(graph, *listed.fetches.list()));
    }
    executable.variants_ = std::make_shared<internal::Variants>(internal::Variants{graph, listed});
  }
  SG_ASSIGN_OR_RETURN(executable.compilation_, internal::Compilation::Make(graph, device, listed));
  Executable::Types types;
  for (const std::string& name : executable.feeds()) {
    SG_ASSIGN_OR_RETURN(types.feeds.emplace_back(), as_fed.TypeOf(name));
  }
  for (const std::string& name : executable.fetches()) {
    SG_ASSIGN_OR_RETURN(types.fetches.emplace_back(), as_fed.TypeOf(name));
  }
  executable.types_ = std::make_shared<const Executable::Types>(std::move(types));
  return executable;
}

Context::Context(const Executable& executable)
    : runner_(std::make_unique<Runner>(executable.compilation_)),
      variants_(executable.variants_),
      state_(executable.state_ ? std::make_unique<internal::StateStore>(executable.state_,
                                                                        executable.compilation_)
                               : nullptr) {}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const RunOptions& options) {
  if (!runner_) return MovedFrom();
  internal::RunSeed seed(options.seed);
  internal::Interruption interruption(options);
  if (options.profile != nullptr) options.profile->steps.clear();
  const auto run = [&](Runner& runner, absl::Span<const Tensor> all, absl::Span<Tensor> results) {
    const auto once = [&] { return runner.Run(all, results, seed, interruption); };
    return options.profile != nullptr ? RunProfiled(runner, *options.profile, once) : once();
  };
  return RunWith(*runner_, variants_.get(), state_.get(), feeds, outputs, interruption, run);
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs) {
  if (!runner_ || variants_ || state_) return Run(feeds, outputs, RunOptions());
  internal::RunSeed seed;
  internal::Interruption never;
  return runner_->Run(feeds, outputs, seed, never);
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const Stream& stream) {
  if (!runner_) return MovedFrom();
  internal::RunSeed seed;
  internal::Interruption never;
  const auto run = [&](Runner& runner, absl::Span<const Tensor> all, absl::Span<Tensor> results) {
    const absl::Status queued = runner.Run(all, results, seed, stream);
    // The host reads the answers to questions at once, a borrowed runner goes back to the cache,
    // and a state moves on only after a run that has succeeded.
    const bool waits =
        state_ || &runner != runner_.get() || !runner.compilation().questions.empty();
    return queued.ok() && waits ? stream.Synchronize() : queued;
  };
  return RunWith(*runner_, variants_.get(), state_.get(), feeds, outputs, never, run);
}

absl::Status Context::Reserve(absl::Span<const std::pair<std::string_view, int64_t>> sizes) {
  if (!runner_) return MovedFrom();
  SG_RETURN_IF_ERROR(runner_->Reserve(sizes));
  return state_ ? state_->Reserve({sizes.begin(), sizes.end()}) : absl::OkStatus();
}

int64_t Context::bytes() const {
  return (runner_ ? runner_->EstimateBytes() : 0) + (state_ ? state_->bytes() : 0);
}

absl::StatusOr<Tensor> Context::GetState(std::string_view feed) const {
  if (!state_) return runner_ ? NoState() : MovedFrom();
  return state_->Get(feed);
}

absl::Status Context::SetState(std::string_view feed, const Tensor& value) {
  return state_ ? state_->Set(feed, value) : runner_ ? NoState() : MovedFrom();
}

void Context::ResetState() {
  if (state_) state_->Reset();
}

absl::Status Context::TruncateState(int64_t length) {
  return state_ ? state_->Truncate(length) : runner_ ? NoState() : MovedFrom();
}

}  // namespace stillgraph
