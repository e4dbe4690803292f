#include "stillgraph/engine/runtime/executor.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/engine/runtime/compilation.h"
#include "stillgraph/engine/runtime/fork_guard.h"
#include "stillgraph/engine/runtime/rounds.h"
#include "stillgraph/engine/runtime/runner.h"

namespace stillgraph {

using internal::Compilation;
using internal::Runner;

class Executor::Cache {
 public:
  struct Key {
    friend bool operator==(const Key&, const Key&) = default;

    std::shared_ptr<const internal::GraphData> graph;
    std::vector<std::string> feeds;
    std::vector<std::string> fetches;
    internal::Specialisation known;
  };

  Cache(const Device& device, const ExecutorOptions& options)
      : device_(device), options_(options) {}

  const Device& device() const { return device_; }
  const ExecutorOptions& options() const { return options_; }

  // A runner that is the caller's alone until it is given back.
  absl::StatusOr<std::unique_ptr<Runner>> Borrow(const Key& key) {
    std::shared_ptr<const Compilation> compilation;
    if (const std::lock_guard lock(mutex_); Entry* entry = Find(key)) {
      if (!entry->idle.empty()) {
        std::unique_ptr<Runner> runner = std::move(entry->idle.back());
        entry->idle.pop_back();
        return runner;
      }
      compilation = entry->compilation;
    }
    if (compilation == nullptr) {
      // Outside the lock, so that compiling one graph does not hold up runs of others.
      SG_ASSIGN_OR_RETURN(compilation, CompileFor(key));
      // Destroyed after the lock is let go, since that may run a user's code.
      std::list<Entry> evicted;
      const std::lock_guard lock(mutex_);
      if (Find(key) == nullptr) entries_.push_front({key, compilation});
      if (entries_.size() > kCapacity) evicted.splice(evicted.end(), entries_, --entries_.end());
    }
    return std::make_unique<Runner>(std::move(compilation));
  }

  void GiveBack(const Key& key, std::unique_ptr<Runner> runner) {
    const std::lock_guard lock(mutex_);
    if (Entry* entry = Find(key)) entry->idle.push_back(std::move(runner));
  }

 private:
  static constexpr size_t kCapacity = 64;

  struct Entry {
    Key key;
    std::shared_ptr<const Compilation> compilation;
    std::vector<std::unique_ptr<Runner>> idle;
  };

  // Also marks the entry as the latest used.
  Entry* Find(const Key& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &*found;
  }

  absl::StatusOr<std::shared_ptr<const Compilation>> CompileFor(const Key& key) const {
    return Compilation::MakeFor(key.known, internal::GraphAccess::Make(key.graph), device_,
                                {key.feeds, key.fetches, options_.memory_limit});
  }

  const Device device_;
  const ExecutorOptions options_;
  std::mutex mutex_;
  std::list<Entry> entries_;
  const internal::ForkGuard fork_guard_{mutex_};
};

Executor::Executor(const Device& device, const ExecutorOptions& options)
    : cache_(std::make_unique<Cache>(device, options)) {}

Executor::~Executor() = default;

absl::StatusOr<NamedTensors> Executor::Run(const Graph& graph, const NamedTensors& feeds,
                                           const Names& fetches, const RunOptions& options) {
  Cache::Key key{.graph = internal::GraphAccess::Data(graph),
                 .fetches = internal::FetchesOf(graph, fetches)};
  std::vector<Tensor> inputs;
  for (const auto& [name, tensor] : feeds) {
    // It may come from a misspelt name, and must not quietly select a default.
    if (tensor.is_null())
      return internal::Invalid("feed ", internal::Quoted(name), " is the null tensor");
    key.feeds.push_back(name);
    inputs.push_back(tensor);
  }
  std::vector<Tensor> outputs;
  internal::Interruption interruption(options);
  // Each further round turns one more symbol into a number, or closes one more node.
  while (true) {
    SG_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, cache_->Borrow(key));
    // Only now, since compiling has checked their names.
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].on_host() && cache_->device().accelerator() == nullptr) continue;
      SG_ASSIGN_OR_RETURN(inputs[i], internal::Within("feed " + internal::Quoted(key.feeds[i]),
                                                      inputs[i].ToDevice(cache_->device())));
    }
    outputs.assign(runner->compilation().fetches.size(), Tensor());
    const absl::Status status = runner->Run(inputs, absl::MakeSpan(outputs), interruption);
    const absl::StatusOr<internal::Specialisation> news = NewsFrom(*runner, status, outputs);
    cache_->GiveBack(key, std::move(runner));
    if (!news.ok()) return news.status();
    if (news->empty()) break;
    key.known.Add(*news);
  }
  NamedTensors fetched;
  for (size_t i = 0; i < outputs.size(); ++i) {
    absl::StatusOr<Tensor> result = std::move(outputs[i]);
    if (!result->on_host() && !cache_->options().keep_on_device) result = result->ToHost();
    if (!result.ok()) {
      return internal::Within("fetch " + internal::Quoted(key.fetches[i]), result.status());
    }
    fetched.Add(key.fetches[i], *std::move(result));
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
