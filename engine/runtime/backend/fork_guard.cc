#include "stillgraph/engine/runtime/backend/fork_guard.h"

#include <pthread.h>

#include <set>
#include <utility>

#include "absl/base/no_destructor.h"

namespace stillgraph::internal {

class ForkGuard::Registry {
 public:
  Registry() {
    pthread_atfork([] { Get().Lock(); }, [] { Get().Unlock(); }, [] { Get().EnterChild(); });
  }

  static Registry& Get() {
    static absl::NoDestructor<Registry> registry;
    return *registry;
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

  std::mutex mutex_;
  std::set<ForkGuard*> guards_;
};

ForkGuard::ForkGuard(std::mutex& mutex, std::function<void()> in_child)
    : mutex_(mutex), in_child_(std::move(in_child)) {
  Registry::Get().Add(this);
}

ForkGuard::~ForkGuard() { Registry::Get().Remove(this); }

}  // namespace stillgraph::internal
