#include "stillgraph/engine/runtime/executor.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/runtime/internal/compilation_cache.h"
#include "stillgraph/engine/runtime/internal/step_recorder.h"
#include "stillgraph/engine/runtime/internal/variants.h"

namespace stillgraph {
namespace {

using internal::CompilationCache;

// Gives each name with its value's id and its position in the list. The cache's keys list
// feeds and fetches in the graph's order, so that callers may give them in any.
template <class List, class NameOf>
auto InGraphOrder(const internal::GraphData& graph, const List& list, const NameOf& name_of) {
  absl::InlinedVector<std::tuple<internal::ValueId, std::string_view, size_t>, 4> order;
  for (const auto& item : list) {
    const std::string& name = std::invoke(name_of, item);
    const auto found = graph.by_name.find(name);
    // Compiling reports a name that is unknown.
    order.emplace_back(found == graph.by_name.end() ? -1 : found->second, name, order.size());
  }
  std::ranges::sort(order);
  return order;
}

}  // namespace

Executor::Executor(const Device& device, const ExecutorOptions& options)
    : device_(device),
      options_(options),
      cache_(std::make_shared<CompilationCache>(std::max<int64_t>(options.cache_bytes, 0))) {}

Executor::~Executor() = default;

Executor::Stats Executor::stats() const { return cache_->stats(); }

void Executor::ClearCache() { cache_->Clear(); }

void Executor::SetCacheBytes(int64_t bytes) { cache_->SetLimit(std::max<int64_t>(bytes, 0)); }

absl::StatusOr<NamedTensors> Executor::Run(const Graph& graph, const NamedTensors& feeds,
                                           const Names& fetches, const RunOptions& options) {
  CompilationCache::Key key{.graph = internal::GraphAccess::Data(graph).get()};
  std::vector<Tensor> inputs;
  for (const auto& [id, name, i] : InGraphOrder(*key.graph, feeds, &NamedTensors::Entry::first)) {
    const Tensor& tensor = feeds.begin()[i].second;
    // It may come from a misspelt name, and must not quietly select a default.
    if (tensor.is_null()) return internal::NullFeed(name, tensor);
    key.feeds.emplace_back(name);
    inputs.push_back(tensor);
  }
  const std::vector<std::string>& asked = internal::FetchesOf(graph, fetches);
  absl::InlinedVector<size_t, 8> output_of(asked.size());
  for (const auto& [id, name, i] : InGraphOrder(*key.graph, asked, std::identity())) {
    output_of[i] = key.fetches.size();
    key.fetches.emplace_back(name);
  }

  const auto compile = [&] {
    return internal::Compilation::Make(
        graph, device_, {key.feeds, key.fetches, options_.memory_limit, {}, /*recompile=*/true},
        key.known);
  };
  internal::RunSeed seed(options.seed);
  internal::Interruption interruption(options);
  CompilationCache::Loan loan(*cache_, graph);
  const auto find = [&] { return loan.Borrow(key, compile, interruption); };
  const auto run = [&](internal::Runner& runner, absl::Span<Tensor> outputs) {
    // The feeds are copied only now, because compiling is what checks their names.
    SG_RETURN_IF_ERROR(MoveFeedsToDevice(runner.compilation(), absl::MakeSpan(inputs)));
    const auto once = [&] { return runner.Run(inputs, outputs, seed, interruption); };
    return options.profile != nullptr ? RunProfiled(runner, *options.profile, once) : once();
  };
  if (options.profile != nullptr) options.profile->steps.clear();
  std::vector<Tensor> outputs(asked.size());
  SG_RETURN_IF_ERROR(RunVariants(key.known, find, run, absl::MakeSpan(outputs)));
  NamedTensors fetched;
  for (size_t i = 0; i < asked.size(); ++i) {
    absl::StatusOr<Tensor> result = std::move(outputs[output_of[i]]);
    if (!result->on_host() && !options_.keep_on_device) result = result->ToHost();
    if (!result.ok())
      return internal::Within("fetch " + internal::Quoted(asked[i]), result.status());
    fetched.Add(asked[i], *std::move(result));
  }
  return fetched;
}

absl::StatusOr<Tensor> Eval(const Value& value, const Device& device) {
  SG_ASSIGN_OR_RETURN(const auto found, internal::GraphOf(value));
  const auto& [graph, name] = found;
  SG_ASSIGN_OR_RETURN(const NamedTensors fetched, Executor(device).Run(graph, {}, {name}));
  return fetched[name];
}

}  // namespace stillgraph
