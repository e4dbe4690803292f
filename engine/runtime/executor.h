// The convenient way to run a graph: feeds to fetches, by name.
//
//   Executor executor(Device::Cpu());
//   absl::StatusOr<NamedTensors> fetched = executor.Run(graph, {{"x", x}}, {"total"});
//
// It adds names and a cache to the runtime that executable.h exposes directly.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/runtime/names.h"
#include "stillgraph/engine/runtime/run_options.h"

namespace stillgraph {

namespace internal {
class CompilationCache;
}  // namespace internal

struct ExecutorOptions {
  // In bytes, for each run: its working memory and its results, but not copies of its feeds. A run
  // that needs more is refused before that memory is allocated.
  std::optional<int64_t> memory_limit{};
  // Leaves the results on the device, and does not copy them to the host.
  bool keep_on_device = false;
  // The most that it keeps between runs, in compilations and their idle working memory. The
  // compilations of the latest run always stay. A graph's weights are shared, and are not counted.
  int64_t cache_bytes = int64_t{256} << 20;
};

// Compiles on demand, and caches each compilation until its room is needed or the last copy of its
// Graph is destroyed. Where a feed decides a rank, it compiles once for each that it meets. Any
// number of threads may call it at once.
class Executor {
 public:
  explicit Executor(const Device& device, const ExecutorOptions& options = {});
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Computes any named values, or with no `fetches` the graph's own. Only the nodes that they need
  // are run, and only the placeholders that those need must be fed. A feed may stand for a named
  // value, which is then not computed. Feeds that are elsewhere are copied to the device. The
  // results are new tensors, in the order asked for.
  absl::StatusOr<NamedTensors> Run(const Graph& graph, const NamedTensors& feeds,
                                   const Names& fetches = Names::Default(),
                                   const RunOptions& options = {});

  const Device& device() const { return device_; }

  struct Stats {
    int64_t compilations = 0;  // How often it has compiled, or tried to.
    int64_t hits = 0;          // How often a run has found its compilation in the cache.
    int64_t bytes = 0;         // What the cache holds now, as cache_bytes counts it.
  };
  Stats stats() const;

  // Frees all that is cached, but for what other threads are running.
  void ClearCache();
  // Changes ExecutorOptions::cache_bytes, and frees at once what no longer fits.
  void SetCacheBytes(int64_t bytes);

 private:
  const Device device_;
  const ExecutorOptions options_;
  const std::shared_ptr<internal::CompilationCache> cache_;
};

// Computes a value that needs no feeds, at once, and gives it on the host. If it is poisoned,
// returns its builder's errors.
absl::StatusOr<Tensor> Eval(const Value& value, const Device& device);

}  // namespace stillgraph
