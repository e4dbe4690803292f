// What an Executor keeps between runs: compilations, and the working memory of idle runners.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "stillgraph/engine/core/internal/lru_map.h"
#include "stillgraph/engine/runtime/backend/compile_lock.h"
#include "stillgraph/engine/runtime/backend/fork_guard.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/engine/runtime/internal/runner.h"

namespace stillgraph::internal {

// Any number of threads may use one. A shared_ptr must own it.
class CompilationCache : public GraphLifetime::Observer,
                         public std::enable_shared_from_this<CompilationCache> {
 public:
  struct Key {
    friend bool operator==(const Key&, const Key&) = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Key& key) {
      return Hash::combine(std::move(hash), key.graph, key.feeds, key.fetches, key.known.answers);
    }

    const GraphData* graph;
    std::vector<std::string> feeds;
    std::vector<std::string> fetches;
    Specialisation known;
  };
  using Compile = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Compilation>>()>;

 private:
  struct Entry {
    CompileLock compile_lock;
    std::shared_ptr<const Compilation> compilation;  // Null until the first thread has made it.
    std::vector<std::unique_ptr<Runner>> idle;
    int users = 0;
  };

  using Entries = LruMap<Key, Entry>;

 public:
  // One call of an Executor, which may need several compilations in turn. None of them is evicted
  // while this lives, and the cache is brought within its limit when it ends.
  class Loan {
   public:
    Loan(CompilationCache& cache, const Graph& graph) : cache_(cache), graph_(graph) {}
    Loan(const Loan&) = delete;
    ~Loan();

    // A runner for the caller alone. Of the threads that miss one key, only the first compiles.
    absl::StatusOr<Runner*> Borrow(const Key& key, Compile compile, Interruption& interruption);

   private:
    CompilationCache& cache_;
    const Graph& graph_;
    absl::InlinedVector<std::pair<Entries::Iterator, std::unique_ptr<Runner>>, 2> borrowed_;
  };

  explicit CompilationCache(int64_t limit) : limit_(limit) {}

  // Drops all that no run is using.
  void Clear();
  Executor::Stats stats();
  void SetLimit(int64_t limit);
  void OnDrop(const GraphData* graph) override;

 private:
  // Whatever is evicted is destroyed after the mutex is released, since that may run a user's code.
  struct Garbage {
    Entries::Entries entries;
    std::vector<std::unique_ptr<Runner>> runners;
  };

  // These are called with the mutex held.
  std::unique_ptr<Runner> TakeIdle(Entry& entry);
  void Evict(Entries::Iterator entry, Garbage& garbage);
  // Gives false if the cache is within its limit, or if nothing more can go.
  bool EvictOldest(Garbage& garbage);
  // Releases the mutex now and then, to destroy what it has evicted.
  void Trim(std::unique_lock<std::mutex>& lock, Garbage& garbage);

  void EvictIf(absl::FunctionRef<bool(const Key&)> picks);

  std::mutex mutex_;
  int64_t limit_;
  Entries entries_;
  // For each graph, its compilations.
  absl::flat_hash_map<const GraphData*, absl::flat_hash_set<const Compilation*>> by_graph_;
  int64_t compiled_bytes_ = 0, idle_bytes_ = 0;
  int64_t compilations_ = 0, hits_ = 0;
  // The sum of each graph's Weights::ExcessBytes, when it was last taken. Only compiling raises it.
  std::optional<int64_t> excess_bytes_;
  const ForkGuard fork_guard_{mutex_};
};

}  // namespace stillgraph::internal
