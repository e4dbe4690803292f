#include "stillgraph/engine/runtime/context_pool.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/backend/fork_guard.h"

namespace stillgraph {
namespace {

using internal::Invalid;

struct Reservation {
  int contexts = 0;
  std::vector<std::pair<std::string, int64_t>> sizes;
};

// A fetch may change a fixed size, since outputs take new sizes. A feed's would fail every request.
bool CanReplace(const TensorType& type, const TensorType& old, bool is_feed) {
  const auto fits = [&](const Dim& size, const Dim& old_size) {
    return !is_feed || !size.size() || !old_size.size() || size == old_size;
  };
  return type.dtype == old.dtype && std::ranges::equal(type.shape, old.shape, fits);
}

absl::Status CheckAlike(std::string_view role, const std::vector<std::string>& names,
                        const std::vector<TensorType>& types,
                        const std::vector<std::string>& old_names,
                        const std::vector<TensorType>& old_types) {
  if (names != old_names) {
    return Invalid("the new model's ", role, " are (", absl::StrJoin(names, ", "),
                   "), but the pool's are (", absl::StrJoin(old_names, ", "), ")");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (CanReplace(types[i], old_types[i], role == "feeds")) continue;
    return Invalid("the new model's ", internal::Quoted(names[i]), " is ", types[i],
                   ", but the pool's is ", old_types[i]);
  }
  return absl::OkStatus();
}

}  // namespace

// An Executable with its contexts. A lease goes back to the one that it came from.
struct ContextPool::Model {
  Model(const Executable& executable, Reservation reservation, int64_t version)
      : executable(executable), reservation(std::move(reservation)), version(version) {}

  absl::Status MakeContexts() {
    const std::vector<std::pair<std::string_view, int64_t>> sizes(reservation.sizes.begin(),
                                                                  reservation.sizes.end());
    for (; contexts < reservation.contexts; ++contexts)
      SG_RETURN_IF_ERROR(idle.emplace_back(executable).Reserve(sizes));
    return absl::OkStatus();
  }

  Context Take() {
    if (const std::lock_guard lock(mutex); idle.empty()) {
      // With a place kept for it, the lease's destructor need not allocate.
      idle.reserve(++contexts);
    } else {
      // The one that was used last is the likeliest to be in a cache.
      Context context = std::move(idle.back());
      idle.pop_back();
      return context;
    }
    return Context(executable);
  }

  const Executable executable;
  const Reservation reservation;
  const int64_t version;
  std::mutex mutex;
  std::vector<Context> idle;
  int contexts = 0;  // Idle or leased.
  const internal::ForkGuard fork_guard{mutex};
};

struct ContextPool::Data {
  std::shared_ptr<Model> Current() {
    const std::lock_guard lock(mutex);
    return model;
  }

  // Either may be null, to keep what there is. The contexts are made outside the lock, so this
  // starts again if another thread has changed the model meanwhile.
  absl::Status Replace(const Executable* executable, const Reservation* reservation) {
    while (true) {
      const std::shared_ptr<Model> old = Current();
      const auto next = std::make_shared<Model>(executable ? *executable : old->executable,
                                                reservation ? *reservation : old->reservation,
                                                old->version + (executable != nullptr));
      SG_RETURN_IF_ERROR(next->MakeContexts());
      // The lock is released first, so the old model is not freed under it.
      const std::lock_guard lock(mutex);
      if (model != old) continue;
      model = next;
      return absl::OkStatus();
    }
  }

  std::mutex mutex;
  std::shared_ptr<Model> model;
  const internal::ForkGuard fork_guard{mutex};
};

ContextPool::Lease& ContextPool::Lease::operator=(Lease&& other) noexcept {
  Lease taken(std::move(other));
  std::swap(model_, taken.model_);
  std::swap(context_, taken.context_);
  return *this;
}

ContextPool::Lease::~Lease() {
  if (model_ == nullptr) return;
  // One request's cache must not reach the next.
  context_.ResetState();
  const std::lock_guard lock(model_->mutex);
  model_->idle.push_back(std::move(context_));
}

const Executable& ContextPool::Lease::executable() const { return model_->executable; }

int64_t ContextPool::Lease::version() const { return model_->version; }

ContextPool::ContextPool(const Executable& executable) : data_(std::make_unique<Data>()) {
  data_->model = std::make_shared<Model>(executable, Reservation(), 0);
}

ContextPool::~ContextPool() = default;

ContextPool::Lease ContextPool::Acquire() {
  std::shared_ptr<Model> model = data_->Current();
  Context context = model->Take();
  return {std::move(model), std::move(context)};
}

absl::Status ContextPool::Reserve(int contexts,
                                  absl::Span<const std::pair<std::string_view, int64_t>> sizes) {
  if (contexts < 0) return Invalid("the number of contexts cannot be ", contexts);
  const Reservation reservation{contexts, {sizes.begin(), sizes.end()}};
  return data_->Replace(nullptr, &reservation);
}

int64_t ContextPool::bytes() const {
  const std::shared_ptr<Model> model = data_->Current();
  int64_t total = model->executable.bytes();
  const std::lock_guard lock(model->mutex);
  for (const Context& context : model->idle) total += context.bytes();
  return total;
}

absl::Status ContextPool::Swap(const Executable& executable) {
  const Executable old = data_->Current()->executable;
  SG_RETURN_IF_ERROR(CheckAlike("feeds", executable.feeds(), executable.feed_types(), old.feeds(),
                                old.feed_types()));
  SG_RETURN_IF_ERROR(CheckAlike("fetches", executable.fetches(), executable.fetch_types(),
                                old.fetches(), old.fetch_types()));
  return data_->Replace(&executable, nullptr);
}

}  // namespace stillgraph
