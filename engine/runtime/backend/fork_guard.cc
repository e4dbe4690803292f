#include "stillgraph/engine/runtime/backend/fork_guard.h"

#include <pthread.h>

#include <set>
#include <utility>

#include "stillgraph/engine/core/internal/made_once.h"

namespace stillgraph::internal {

class ForkGuard::Registry {
 public:
  static Registry& Get() {
    return MadeOnce([] { return Registry(); });
  }

  void Add(ForkGuard* guard) {
    const std::lock_guard lock(mutex_);
    guards_.insert(guard);
  }

  void Remove(ForkGuard* guard) {
    const std::lock_guard lock(mutex_);
    guards_.erase(guard);
  }

 private:
  void Lock() {
    mutex_.lock();
    for (ForkGuard* guard : guards_) guard->mutex_.lock();
  }

  void Unlock() {
    for (ForkGuard* guard : guards_) guard->mutex_.unlock();
    mutex_.unlock();
  }

  void EnterChild() {
    for (ForkGuard* guard : guards_) {
      if (guard->in_child_) guard->in_child_();
    }
    Unlock();
  }

  // Set when the program starts, since it must happen only once.
  static const int fork_handlers_;

  std::mutex mutex_;
  std::set<ForkGuard*> guards_;
};

const int ForkGuard::Registry::fork_handlers_ =
    pthread_atfork([] { Get().Lock(); }, [] { Get().Unlock(); }, [] { Get().EnterChild(); });

ForkGuard::ForkGuard(std::mutex& mutex, std::function<void()> in_child)
    : mutex_(mutex), in_child_(std::move(in_child)) {
  Registry::Get().Add(this);
}

ForkGuard::~ForkGuard() { Registry::Get().Remove(this); }

}  // namespace stillgraph::internal
