#include "stillgraph/engine/runtime/executable.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/engine/runtime/internal/compilation_cache.h"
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
      if (key.known.empty()) return &first;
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

}  // namespace

const std::vector<std::string>& Executable::feeds() const { return compilation_->feeds; }

const std::vector<std::string>& Executable::fetches() const {
  return variants_ ? *variants_->options.fetches.list() : compilation_->fetches;
}

absl::StatusOr<Executable> Compile(const Graph& graph, const Device& device,
                                   const CompileOptions& options) {
  Executable executable;
  CompileOptions listed = options;
  if (options.recompile) {
    listed.fetches = internal::FetchesOf(graph, options.fetches);
    if (!options.feeds.list()) {
      SG_ASSIGN_OR_RETURN(listed.feeds, internal::FeedsFor(graph, *listed.fetches.list()));
    }
    executable.variants_ = std::make_shared<internal::Variants>(internal::Variants{graph, listed});
  }
  SG_ASSIGN_OR_RETURN(executable.compilation_, internal::Compilation::Make(graph, device, listed));
  return executable;
}

Context::Context(const Executable& executable)
    : runner_(std::make_unique<Runner>(executable.compilation_)), variants_(executable.variants_) {}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const RunOptions& options) {
  if (!runner_) return MovedFrom();
  internal::RunSeed seed(options.seed);
  internal::Interruption interruption(options);
  const auto run = [&](Runner& runner, absl::Span<Tensor> results) {
    return runner.Run(feeds, results, seed, interruption);
  };
  return variants_ ? variants_->Run(*runner_, run, outputs, interruption) : run(*runner_, outputs);
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs) {
  if (!runner_ || variants_) return Run(feeds, outputs, RunOptions());
  internal::RunSeed seed;
  internal::Interruption never;
  return runner_->Run(feeds, outputs, seed, never);
}

absl::Status Context::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                          const Stream& stream) {
  if (!runner_) return MovedFrom();
  internal::RunSeed seed;
  if (!variants_) return runner_->Run(feeds, outputs, seed, stream);
  // An earlier run's error must not be taken for that of a wrong guess, which is passed over.
  if (runner_->history().guess() != nullptr) SG_RETURN_IF_ERROR(stream.Synchronize());
  const auto run = [&](Runner& runner, absl::Span<Tensor> results) {
    const absl::Status queued = runner.Run(feeds, results, seed, stream);
    // The host reads the answers to questions at once, and a borrowed runner goes back to the
    // cache.
    const bool waits = &runner != runner_.get() || !runner.compilation().questions.empty();
    return queued.ok() && waits ? stream.Synchronize() : queued;
  };
  internal::Interruption never;
  return variants_->Run(*runner_, run, outputs, never);
}

absl::Status Context::Reserve(absl::Span<const std::pair<std::string_view, int64_t>> sizes) {
  return runner_ ? runner_->Reserve(sizes) : MovedFrom();
}

}  // namespace stillgraph
