#include "stillgraph/engine/runtime/backend/weights.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "absl/hash/hash.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/runtime/backend/fork_guard.h"

namespace stillgraph::internal {
namespace {

int64_t BytesOf(const Tensor& tensor) { return tensor.is_null() ? 0 : Extent(tensor).bytes(); }

std::vector<Tensor> ConstantsOf(const GraphData& graph) {
  std::vector<Tensor> constants;
  constants.reserve(graph.placeholders.size());
  for (const PlaceholderInfo& placeholder : graph.placeholders)
    constants.push_back(placeholder.default_value);
  for (const ValueData& value : graph.values) {
    if (value.node < 0) constants.push_back(graph.primitives[value.primitive].known);
  }
  std::erase_if(constants, [](const Tensor& constant) { return constant.is_null(); });
  std::ranges::sort(constants, {}, [](const Tensor& constant) { return Extent(constant).begin; });
  return constants;
}

// Each constant may be folded and then packed, and narrow ones are widened to f32 on the way.
int64_t ExpectedBytes(absl::Span<const Tensor> constants) {
  int64_t bytes = 0;
  for (const Tensor& constant : constants) {
    const int64_t widening = std::max<int64_t>(4 / ByteSize(constant.dtype()), 1);
    bytes = CappedSum(bytes, CappedProduct(BytesOf(constant), 2 * widening));
  }
  return bytes;
}

}  // namespace

WeightKey& WeightKey::With(const Tensor& constant) {
  // No constant that the builder computes, or reads from a file, is larger than this.
  constexpr int64_t kMaxComparedBytes = kMaxEagerlyReadBytes;
  const Extent extent(constant);
  const bool by_address = extent.bytes() > kMaxComparedBytes || IsMapped(constant);
  With({static_cast<int64_t>(constant.dtype()), by_address})
      .With(constant.sizes())
      .With(constant.strides());
  if (by_address) {
    With({static_cast<int64_t>(extent.begin)});
    owners_.push_back(TensorAccess::Owner(constant));
  } else {
    text_.append(reinterpret_cast<const char*>(extent.data()), extent.bytes());
  }
  return *this;
}

WeightKey::WeightKey(const Primitive& primitive, absl::Span<const int64_t> inputs)
    : text_(primitive.name()), kind_(primitive.kind) {
  With({static_cast<int64_t>(primitive.type.dtype)})
      .With(*Evaluate(primitive.type.shape, {}))
      .With(inputs);
  // The kind is compared but not hashed, and a Split makes many views that differ only in this.
  if (const auto* view = primitive.As<prim::View>()) With(*Evaluate(view->start, {}));
}

WeightKey& WeightKey::With(absl::Span<const int64_t> numbers) {
  text_ += '[';
  for (const int64_t number : numbers) absl::StrAppend(&text_, number, ",");
  text_ += ']';
  return *this;
}

// The weights of one graph, for all the back ends that have the same weights_home().
struct Weights::Store {
  using Address = std::pair<const GraphData*, const void*>;

  // One mutex guards every store. It is held only to look an entry up, never to make or free one.
  struct Registry {
    std::mutex mutex;
    absl::flat_hash_map<Address, std::weak_ptr<Store>> stores;
    ForkGuard fork_guard{mutex};
  };
  static Registry& All() {
    return MadeOnce([] { return Registry(); });
  }

  Store(std::shared_ptr<const GraphData> graph, const void* home)
      : graph(std::move(graph)), home(home) {}
  ~Store() {
    const std::lock_guard lock(All().mutex);
    // A newer Store may have taken this one's place already.
    const auto found = All().stores.find(Address(graph.get(), home));
    if (found != All().stores.end() && found->second.expired()) All().stores.erase(found);
  }

  const std::shared_ptr<const GraphData> graph;
  const void* const home;
  const std::vector<Tensor> constants = ConstantsOf(*graph);  // In the order of their addresses.
  CompileLock compile_lock;
  std::unordered_map<WeightKey, Entry, absl::Hash<WeightKey>> entries;
  int64_t serials = 0;
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> expected_bytes = ExpectedBytes(constants);
};

Weights::Weights(std::shared_ptr<const GraphData> graph, const void* home) {
  const auto fresh = std::make_shared<Store>(std::move(graph), home);
  const std::lock_guard lock(Store::All().mutex);
  std::weak_ptr<Store>& known = Store::All().stores[{fresh->graph.get(), home}];
  store_ = known.lock();
  if (store_ == nullptr) known = store_ = fresh;
}

Weights::~Weights() {
  // These are destroyed after the lock is released, since freeing may run a user's code.
  std::vector<decltype(store_->entries)::node_type> unused;
  const std::lock_guard lock(Store::All().mutex);
  for (Slot* const slot : held_) {
    if (--slot->second.users > 0) continue;
    store_->bytes -= BytesOf(slot->second.weight);
    unused.push_back(store_->entries.extract(slot->first));
  }
}

int64_t Weights::HeldBytes() const {
  int64_t bytes = held_bytes_;
  for (const Tensor& constant : store_->constants)
    bytes += IsMapped(constant) ? 0 : BytesOf(constant);
  return bytes;
}

CompileLock& Weights::lock() { return store_->compile_lock; }

// The caller holds the mutex.
const Weights::Entry& Weights::Hold(Slot& slot) {
  if (held_.insert(&slot).second) {
    ++slot.second.users;
    held_bytes_ += BytesOf(slot.second.weight);
    store_->expected_bytes = std::max(store_->expected_bytes.load(), held_bytes_);
  }
  return slot.second;
}

const Weights::Entry& Weights::Intern(const WeightKey& key, const Tensor& weight) {
  const std::lock_guard lock(Store::All().mutex);
  const auto [slot, is_new] = store_->entries.try_emplace(key, Entry{weight, store_->serials++});
  if (is_new) store_->bytes += BytesOf(weight);
  return Hold(*slot);
}

const Tensor* Weights::Find(const WeightKey& key) {
  const std::lock_guard lock(Store::All().mutex);
  const auto slot = store_->entries.find(key);
  return slot == store_->entries.end() ? nullptr : &Hold(*slot).weight;
}

const Tensor& Weights::Add(const WeightKey& key, const Tensor& weight) {
  return Intern(key, weight).weight;
}

absl::StatusOr<Tensor> Weights::Share(const WeightKey& key,
                                      absl::FunctionRef<absl::StatusOr<Tensor>()> make) {
  if (const Tensor* found = Find(key)) return *found;
  SG_ASSIGN_OR_RETURN(const Tensor weight, make());
  return Add(key, weight);
}

// Each variant numbers its primitives differently, so a value is identified by how it is computed:
// equal primitives on equal inputs get the same serial number, as in value numbering.
absl::StatusOr<std::vector<Tensor>> Weights::Fold(const Program& program, ConstantEvaluator run) {
  std::vector<int64_t> serials;
  serials.reserve(program.size());
  for (const Primitive& primitive : program.primitives) {
    Sizes inputs;
    for (const PrimitiveId input : primitive.inputs) inputs.push_back(serials[input]);
    const WeightKey key = primitive.As<prim::Constant>() ? WeightKey("constant", primitive.known)
                                                         : WeightKey(primitive, inputs);
    serials.push_back(Intern(key, {}).serial);
  }
  const auto key_of = [&](PrimitiveId id) { return WeightKey("folded").With({serials[id]}); };

  Program missing = program;
  std::erase_if(missing.outputs, [&](PrimitiveId id) { return Find(key_of(id)) != nullptr; });
  if (const std::vector<PrimitiveId> ids = missing.outputs; !ids.empty()) {
    Prune(missing);
    SG_ASSIGN_OR_RETURN(const std::vector<Tensor> made, run(missing));
    for (size_t i = 0; i < ids.size(); ++i) Add(key_of(ids[i]), made[i]);
  }
  std::vector<Tensor> values;
  values.reserve(program.outputs.size());
  for (const PrimitiveId id : program.outputs) values.push_back(*Find(key_of(id)));
  return values;
}

absl::StatusOr<Tensor> Weights::ForRuns(const Tensor& constant) {
  if (!MayChange(constant)) return constant;
  // A slice is read with all of its constant, so that every other slice finds the same copy.
  const Extent extent(constant);
  const auto after = std::ranges::upper_bound(
      store_->constants, extent.begin, {}, [](const Tensor& each) { return Extent(each).begin; });
  const bool is_part = after != store_->constants.begin() && Extent(after[-1]).end >= extent.end;
  const Tensor& whole = is_part ? after[-1] : constant;
  const Extent all(whole);
  const auto read = [&]() -> absl::StatusOr<Tensor> {
    SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, AllocateWeights(all.bytes()));
    SG_RETURN_IF_ERROR(
        ReadBytes(TensorAccess::Owner(whole), all.data(), all.bytes(), memory.get()));
    return Tensor::Wrap(DType::kU8, memory.get(), {all.bytes()}, {}, memory);
  };
  SG_ASSIGN_OR_RETURN(const Tensor copy, Share({"read", whole}, read));
  const void* const first =
      TensorAccess::Address(copy) + (TensorAccess::Address(constant) - all.data());
  return Tensor::Wrap(constant.dtype(), first, constant.sizes(), constant.strides(),
                      TensorAccess::Owner(copy));
}

int64_t Weights::ExcessBytes() const {
  return std::max<int64_t>(store_->bytes - store_->expected_bytes, 0);
}

}  // namespace stillgraph::internal
