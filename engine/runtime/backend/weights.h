// What compiling makes from a graph's constants: folded values, packed matrices, copies out of a
// file and copies on a device. Each is made once for a graph and a device, is shared by all the
// compilations that ask for it, and is freed with the last of them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/passes/constant_folding.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/runtime/backend/compile_lock.h"

namespace stillgraph::internal {

// Says how a weight is made. Weights of equal keys have the same elements.
class WeightKey {
 public:
  // A form of a constant, such as "packed". A small constant is identified by its elements, since
  // each variant of a graph makes its own; a large one by its address.
  WeightKey(std::string_view form, const Tensor& constant) : text_(form) { With(constant); }
  // The result of a primitive, given the serial numbers of its inputs.
  WeightKey(const Primitive& primitive, absl::Span<const int64_t> inputs);
  explicit WeightKey(std::string_view form) : text_(form) {}

  // Adds parameters that the form depends on.
  WeightKey& With(absl::Span<const int64_t> numbers);
  WeightKey& With(const Tensor& constant);

  friend bool operator==(const WeightKey& a, const WeightKey& b) {
    return a.text_ == b.text_ && a.kind_ == b.kind_;
  }
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const WeightKey& key) {
    return Hash::combine(std::move(hash), key.text_);
  }

 private:
  std::string text_;
  Primitive::Kind kind_;
  // These keep the addresses in the key from passing to other tensors.
  std::vector<std::shared_ptr<const void>> owners_;
};

// One compilation's use of the shared weights, which stay alive for as long as this does.
class Weights {
 public:
  // `graph` is the user's, not a specialised copy. `home` is Backend::weights_home().
  Weights(std::shared_ptr<const GraphData> graph, const void* home);
  // Another user of the same weights, which holds none of them yet.
  Weights Sibling() const { return Weights(store_); }
  Weights(const Weights&) = delete;
  ~Weights();

  // Hold it while compiling, so that two variants do not both make a weight that they share.
  CompileLock& lock();

  // Calls `make` only if no compilation has that weight. Its result may be the null tensor.
  absl::StatusOr<Tensor> Share(const WeightKey& key,
                               absl::FunctionRef<absl::StatusOr<Tensor>()> make);
  // The two halves of Share, for weights that are made together. Add gives the weight to use, which
  // is another thread's if that came first.
  const Tensor* Find(const WeightKey& key);
  const Tensor& Add(const WeightKey& key, const Tensor& weight);

  // The outputs of a program of constants. `run` computes only those that no compilation has.
  absl::StatusOr<std::vector<Tensor>> Fold(const Program& program, ConstantEvaluator run);

  // The constant itself, or a copy if it lies in a file that may change.
  absl::StatusOr<Tensor> ForRuns(const Tensor& constant);

  // Every compilation of a graph needs its weights, so a cache should not count them. But variants
  // can also fold values of their own without end. These are the bytes beyond two copies of the
  // graph's constants, widened to f32, or beyond the needs of its largest compilation if greater.
  int64_t ExcessBytes() const;
  // Those that this holds, and the graph's constants that are not left in a file.
  int64_t HeldBytes() const;

 private:
  struct Entry {
    Tensor weight;
    int64_t serial;  // Never given to another entry, so it can stand for this one in a key.
    int users = 0;
  };
  struct Store;
  using Slot = std::pair<const WeightKey, Entry>;

  explicit Weights(std::shared_ptr<Store> store) : store_(std::move(store)) {}
  const Entry& Intern(const WeightKey& key, const Tensor& weight);
  const Entry& Hold(Slot& slot);

  std::shared_ptr<Store> store_;
  absl::flat_hash_set<Slot*> held_;
  int64_t held_bytes_ = 0;
};

}  // namespace stillgraph::internal
