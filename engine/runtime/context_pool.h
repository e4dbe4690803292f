// Serves one model to many threads, and replaces it while they run.
//
//   ContextPool pool(executable);
//   absl::Status status = pool.Acquire()->Run(feeds, outputs);  // On any thread.
//   status = pool.Swap(retrained);                              // On any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/runtime/executable.h"

namespace stillgraph {

// Any number of threads may use one. It keeps as many contexts as have been in use at once.
class ContextPool {
  struct Model;

 public:
  // A Context that is the holder's alone, and goes back to the pool with its states reset. It keeps
  // its model through any Swap, and may outlive the pool.
  class Lease {
   public:
    Lease(Lease&&) noexcept = default;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease();

    // A lease that has been moved from may only be assigned to or destroyed.
    Context& operator*() { return context_; }
    Context* operator->() { return &context_; }
    const Executable& executable() const;
    // How many swaps came before its model.
    int64_t version() const;

   private:
    friend class ContextPool;
    Lease(std::shared_ptr<Model> model, Context context)
        : model_(std::move(model)), context_(std::move(context)) {}

    std::shared_ptr<Model> model_;
    Context context_;
  };

  explicit ContextPool(const Executable& executable);
  ContextPool(const ContextPool&) = delete;
  ContextPool& operator=(const ContextPool&) = delete;
  ~ContextPool();

  // It never waits for a run or a swap, and allocates only if no context is idle.
  Lease Acquire();

  // Replaces the contexts with so many new ones, each after its Context::Reserve of these sizes.
  // Every later Swap does the same, so that no request pays for a new model's memory.
  absl::Status Reserve(int contexts, absl::Span<const std::pair<std::string_view, int64_t>> sizes);

  // Leases from now on get this model. The old one is freed with its last lease. Callers go by
  // position, so the feeds and the fetches must have the same names, dtypes and ranks, in the same
  // order, and no feed another fixed size. After an error the old model goes on serving.
  absl::Status Swap(const Executable& executable);

  // About how much memory the current model holds, with its idle contexts.
  int64_t bytes() const;

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

}  // namespace stillgraph
