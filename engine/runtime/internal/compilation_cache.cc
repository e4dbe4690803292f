#include "stillgraph/engine/runtime/internal/compilation_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// Several caches may do this to one graph at once.
void Observe(const Graph& graph, const std::shared_ptr<GraphLifetime::Observer>& observer) {
  struct Shared {
    std::mutex mutex;
    ForkGuard fork_guard{mutex};
  };
  const std::lock_guard lock(MadeOnce([] { return Shared(); }).mutex);
  auto& observers = GraphAccess::Lifetime(graph).observers;
  std::erase_if(observers, [&](const std::weak_ptr<GraphLifetime::Observer>& other) {
    return other.expired() || !(other.owner_before(observer) || observer.owner_before(other));
  });
  observers.push_back(observer);
}

}  // namespace

absl::StatusOr<Runner*> CompilationCache::Loan::Borrow(const Key& key, Compile compile,
                                                       Interruption& interruption) {
  std::unique_lock lock(cache_.mutex_);
  auto& [position, runner] = borrowed_.emplace_back(cache_.entries_.Use(key), nullptr);
  Entry* const entry = &position->second;
  ++entry->users;
  runner = cache_.TakeIdle(*entry);
  const bool is_compiled = entry->compilation != nullptr;
  cache_.hits_ += is_compiled;
  if (runner != nullptr) return runner.get();
  lock.unlock();

  if (!is_compiled) {
    if (!entry->compile_lock.Lock(interruption)) return interruption.status();
    const absl::Cleanup unlock = [&held = entry->compile_lock] { held.Unlock(); };
    lock.lock();
    ++(entry->compilation == nullptr ? cache_.compilations_ : cache_.hits_);
    lock.unlock();
    if (entry->compilation == nullptr) {
      SG_ASSIGN_OR_RETURN(std::shared_ptr<const Compilation> compilation, compile());
      Observe(graph_, cache_.shared_from_this());
      const std::lock_guard relock(cache_.mutex_);
      cache_.compiled_bytes_ += compilation->EstimateBytes();
      cache_.excess_bytes_.reset();
      cache_.by_graph_[key.graph].insert(compilation.get());
      entry->compilation = std::move(compilation);
    }
  }
  runner = std::make_unique<Runner>(entry->compilation);
  return runner.get();
}

CompilationCache::Loan::~Loan() {
  Garbage garbage;
  std::unique_lock lock(cache_.mutex_);
  for (auto& [entry, runner] : borrowed_) {
    if (runner == nullptr) continue;
    // A runner that can never fit is dropped at once, so that it does not evict all the others
    // first.
    const int64_t bytes = runner->EstimateBytes();
    if (bytes <= cache_.limit_) cache_.idle_bytes_ += bytes;
    (bytes <= cache_.limit_ ? entry->second.idle : garbage.runners).push_back(std::move(runner));
  }
  cache_.Trim(lock, garbage);
  for (const auto& [entry, runner] : borrowed_) {
    if (--entry->second.users == 0 && entry->second.compilation == nullptr)
      cache_.Evict(entry, garbage);
  }
}

void CompilationCache::Clear() {
  EvictIf([](const Key&) { return true; });
}

Executor::Stats CompilationCache::stats() {
  const std::lock_guard lock(mutex_);
  return {compilations_, hits_,
          compiled_bytes_ + idle_bytes_ + (by_graph_.empty() ? 0 : excess_bytes_.value_or(0))};
}

void CompilationCache::SetLimit(int64_t limit) {
  Garbage garbage;
  std::unique_lock lock(mutex_);
  limit_ = limit;
  Trim(lock, garbage);
}

void CompilationCache::Trim(std::unique_lock<std::mutex>& lock, Garbage& garbage) {
  // Shared weights are known to be unused only once a compilation has been destroyed.
  while (EvictOldest(garbage)) {
    lock.unlock();
    garbage = {};
    lock.lock();
  }
}

void CompilationCache::OnDrop(const GraphData* graph) {
  EvictIf([&](const Key& key) { return key.graph == graph; });
}

void CompilationCache::EvictIf(absl::FunctionRef<bool(const Key&)> picks) {
  Garbage garbage;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (entry->second.users == 0 && picks(entry->first)) Evict(entry, garbage);
  }
}

std::unique_ptr<Runner> CompilationCache::TakeIdle(Entry& entry) {
  if (entry.idle.empty()) return nullptr;
  std::unique_ptr<Runner> runner = std::move(entry.idle.back());
  entry.idle.pop_back();
  idle_bytes_ -= runner->EstimateBytes();
  return runner;
}

void CompilationCache::Evict(Entries::Iterator position, Garbage& garbage) {
  auto& [key, entry] = *position;
  while (!entry.idle.empty()) garbage.runners.push_back(TakeIdle(entry));
  if (entry.compilation != nullptr) {
    compiled_bytes_ -= entry.compilation->EstimateBytes();
    const auto siblings = by_graph_.find(key.graph);
    siblings->second.erase(entry.compilation.get());
    if (siblings->second.empty()) by_graph_.erase(siblings);
  }
  entries_.Remove(position, garbage.entries);
}

bool CompilationCache::EvictOldest(Garbage& garbage) {
  if (excess_bytes_ && compiled_bytes_ + *excess_bytes_ + idle_bytes_ <= limit_) return false;
  int64_t excess = 0;
  for (const auto& [graph, compilations] : by_graph_)
    excess += (*compilations.begin())->weights.ExcessBytes();
  excess_bytes_ = excess;
  const int64_t compiled = compiled_bytes_ + excess;
  if (compiled + idle_bytes_ <= limit_) return false;

  // Working memory is the cheaper to get again, so compilations go first only while they take more
  // than half. That half is left to the runners, so that a full cache still keeps the busy ones.
  if (compiled > limit_ / 2) {
    const auto unused = entries_.Oldest([](const Entry& entry) { return entry.users == 0; });
    if (unused != entries_.end()) {
      Evict(unused, garbage);
      return true;
    }
  }
  if (idle_bytes_ == 0) return false;
  garbage.runners.push_back(
      TakeIdle(entries_.Oldest([](const Entry& entry) { return !entry.idle.empty(); })->second));
  return true;
}

}  // namespace stillgraph::internal
