// The fast way to run a graph: compile it once, then run it on positional feeds, into outputs that
// the caller owns.
//
//   absl::StatusOr<Executable> executable = Compile(graph, Device::Cpu());
//   Context context(*executable);  // One for each thread.
//   std::vector<Tensor> outputs(executable->fetches().size());
//   absl::Status status = context.Run({x}, absl::MakeSpan(outputs));
//
// docs/cpp-guide.md lists the Status codes. After any error the Context is as usable as before, if
// the device is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/stream.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/runtime/names.h"
#include "stillgraph/engine/runtime/run_options.h"

namespace stillgraph {

namespace internal {
struct Compilation;
class Runner;
struct StatePlan;
class StateStore;
struct Variants;
}  // namespace internal

// A fetch that is a Concat of a feed and more, as a key-value cache is, and is to grow where the
// feed lies. A run then writes only what is new:
//
//   feeds[0] = *room.Slice(axis, 0, length);
//   outputs[0] = *room.Slice(axis, 0, length + 1);
struct Growth {
  std::string feed, fetch;
};

// A fetch that feeds the next run, such as a key-value cache or a running average. Each Context
// keeps a value of its own. That begins as the placeholder's default, or else as zeros, with a size
// of 0 for each symbol that no other feed has.
struct State {
  std::string feed, fetch;
};

struct CompileOptions {
  // What runs will feed, in order: placeholders, or other named values, which are then not
  // computed. Any other placeholder that is needed must have a default. By default, all the
  // placeholders that the fetches need, in the graph's order.
  Names feeds = Names::Default();
  // Only the nodes that these need are compiled. By default, or if empty, the graph's own.
  Names fetches = Names::Default();
  // In bytes, for each Context: its working memory and the outputs that one run allocates. Sizes
  // that need more are refused before that memory is allocated.
  std::optional<int64_t> memory_limit{};
  // Each run must give these outputs, with the address and the strides of their feeds. It is for a
  // cache in memory of your own, whose sizes do not depend on values.
  std::vector<Growth> in_place{};
  // Lets a run compile a variant of the graph, as an Executor does, where a rank depends on fed
  // values. Contexts share the variants. A run that uses one may allocate, waits for its stream,
  // and is not covered by Reserve. Without this option no run ever compiles, and such graphs are
  // refused.
  bool recompile = false;
  // Runs do not take these feeds, and give these fetches only if `fetches` lists them.
  std::vector<State> state{};
};

// A graph compiled for one device, and for any sizes of its symbols. Copies are
// cheap, and any number of threads may use one.
class Executable {
 public:
  const std::vector<std::string>& feeds() const;
  const std::vector<std::string>& fetches() const;
  // In the same order, as Graph::TypeOf gives them.
  const std::vector<TensorType>& feed_types() const { return types_->feeds; }
  const std::vector<TensorType>& fetch_types() const { return types_->fetches; }

  // Its fused steps, a line to each, as `stillgraph show --plan` lists them.
  std::string Plan() const;
  // About how much memory it keeps alive: the graph's constants that are not left in a file, the
  // weights that were made of them, and its steps. Others of the same graph share the first two.
  int64_t bytes() const;

  // Declared so that a move copies, and never leaves an empty Executable behind.
  Executable(const Executable&) = default;
  Executable& operator=(const Executable&) = default;

 private:
  friend class Context;
  friend absl::StatusOr<Executable> Compile(const Graph&, const Device&, const CompileOptions&);
  Executable() = default;

  struct Types {
    std::vector<TensorType> feeds, fetches;
  };
  std::shared_ptr<const Types> types_;
  std::shared_ptr<const internal::Compilation> compilation_;
  std::shared_ptr<const internal::Variants> variants_;  // Null unless it may recompile.
  std::shared_ptr<const internal::StatePlan> state_;    // Null if it has none.
};

absl::StatusOr<Executable> Compile(const Graph& graph, const Device& device,
                                   const CompileOptions& options = {});

// The working memory for runs of one Executable, which it keeps alive. One caller at a time.
class Context {
 public:
  explicit Context(const Executable& executable);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Takes a feed for each of feeds(): any view of the right type, or the null tensor for the
  // default. Takes an output for each of fetches(): the null tensor, which is replaced by a new
  // one, or dense, writable memory that overlaps no feed, constant or other output. A run writes
  // over outputs left from the last one, so move out any that are to be kept. After an error, null
  // outputs are still null, and the others are null or hold unspecified values.
  //
  // An output has its fetch's dtype, rank and fixed sizes, and room for the result. The run gives
  // it the result's sizes, and it keeps its room. One that a run has made needs only the dtype, and
  // is replaced when it is outgrown.
  //
  // An output that grows in place is a longer view of its feed, and need not be dense. The part
  // that was fed keeps its values, also after an error.
  //
  // An output whose size depends on values, as after NonZero, may have any shape.
  //
  // Feeds and outputs must be on the Executable's device. The results are there when Run returns.
  //
  // With outputs that have room, a run allocates nothing if no size is above that of an earlier run
  // or Reserve, no size falls as a symbol grows, and no rank is above 6. On a GPU that holds for
  // its memory, and for the host's once sizes and addresses repeat. docs/ascend.md has the NPU's
  // case.
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                   const RunOptions& options);
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs);

  // Queues the run on a stream of the same device, after any earlier run of this Context. It waits
  // only where a size depends on values, if there is an If, a loop or a state, or if the stream is
  // far behind. A value that an op refuses
  // is reported here or by the stream's Synchronize, and all other errors here.
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                   const Stream& stream);

  // Gets the memory and threads for runs in which each symbol of the feeds is at most as given:
  // `context.Reserve({{"rows", 1000}})`. Memory for what follows a fed size, for a graph with an
  // If or a loop, and for states that do not grow in place, is left to the runs.
  absl::Status Reserve(absl::Span<const std::pair<std::string_view, int64_t>> sizes);

  // About how much memory it holds between runs, with its states.
  int64_t bytes() const;

  // A state goes by the name of its feed. These two copy it, from anywhere and to the device.
  // Before the first run, one that has no default is the null tensor. A run that fails changes no
  // state.
  absl::StatusOr<Tensor> GetState(std::string_view feed) const;
  absl::Status SetState(std::string_view feed, const Tensor& value);
  // Takes every state back to its beginning, and keeps the memory.
  void ResetState();
  // Keeps the first `length` positions of every state that runs make longer, as they do a cache.
  absl::Status TruncateState(int64_t length);

 private:
  std::unique_ptr<internal::Runner> runner_;
  std::shared_ptr<const internal::Variants> variants_;
  std::unique_ptr<internal::StateStore> state_;
};

}  // namespace stillgraph
