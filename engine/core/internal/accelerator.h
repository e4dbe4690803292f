// What a device with memory of its own provides, beside its back end: that memory, and queues.
// Tensors, streams and the runtime are written against these alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace stillgraph::internal {

class WorkQueue;
enum class Vendor : uint8_t;

// A point in a queue's work. It may outlive the queue.
class Event {
 public:
  virtual ~Event() = default;
  virtual absl::StatusOr<bool> Reached() = 0;
  virtual absl::Status Wait() = 0;
};

// Work that the device does in order, some time after it is asked for.
class Queue {
 public:
  enum Direction { kToDevice, kToHost, kWithinDevice };
  // On some devices a copy waits for the queue unless both its ends are aligned to this many bytes.
  static constexpr int64_t kCopyAlignment = 64;

  virtual ~Queue() = default;

  // The host side of the copy must be pinned memory.
  virtual absl::Status Copy(Direction direction, void* to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Record(Event& event) = 0;
  // Makes later work on this queue wait for the event. The caller does not wait.
  virtual absl::Status WaitFor(Event& event) = 0;
  virtual absl::Status Drain() = 0;

  // A queue that the user owns may be in a state in which we cannot add to it.
  virtual absl::Status CheckUsable() = 0;
  virtual void* handle() const = 0;
  // Calls a user's code with the device's context current.
  virtual absl::Status InContext(absl::FunctionRef<absl::Status()> work) = 0;
};

// Any number of threads may use one.
class Accelerator {
 public:
  using Memory = absl::StatusOr<std::shared_ptr<std::byte>>;

  explicit Accelerator(std::string name);
  virtual ~Accelerator();

  // Such as "cuda:0". Accelerators of the same name share their memory and queues.
  const std::string& name() const { return name_; }
  virtual Vendor vendor() const = 0;

  // Aligned as the device's kernels need, and never null. Neither kind may be let go while work is
  // queued on it.
  virtual Memory Allocate(int64_t bytes) = 0;
  virtual Memory AllocatePinned(int64_t bytes) = 0;
  // Checks that the device can read what the user says is its memory. The error's message has no
  // subject, for the caller to add: "is on cuda:1, not cuda:0".
  virtual absl::Status CheckAddress(const void* address) = 0;

  virtual absl::StatusOr<std::unique_ptr<Event>> NewEvent() = 0;
  virtual absl::StatusOr<std::unique_ptr<Queue>> NewQueue() = 0;
  virtual absl::StatusOr<std::unique_ptr<Queue>> WrapQueue(void* handle) = 0;

  // For calls that block: lends `work` an idle queue, and waits for all that it has put there.
  absl::Status RunAndWait(absl::FunctionRef<absl::Status(WorkQueue&)> work);

 private:
  const std::string name_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<WorkQueue>> idle_;
};

// In these, null stands for the host.
inline bool SameMemory(const Accelerator* a, const Accelerator* b) {
  return a == b || (a != nullptr && b != nullptr && a->name() == b->name());
}
inline std::string_view PlaceName(const Accelerator* accelerator) {
  return accelerator != nullptr ? std::string_view(accelerator->name()) : "the host";
}

}  // namespace stillgraph::internal
