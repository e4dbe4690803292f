// Runs and copies that a device does in order, while the caller goes on.
//
//   absl::StatusOr<Stream> stream = Stream::Create(device);
//   status.Update(pinned.CopyTo(x, *stream));
//   status.Update(context.Run({x}, outputs, *stream));
//   status.Update(stream->Synchronize());
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/device.h"

namespace stillgraph {

namespace internal {
class WorkQueue;
}  // namespace internal

// A handle: copies share the stream, and one thread at a time may use them.
//
// Queued work keeps alive the tensors and the Context that it needs, except wrapped memory that has
// no owner. Until Synchronize returns, use what it reads and writes on this stream only. The last
// handle waits for the work when it goes.
//
// On the CPU and the reference, work is done before the call that asks for it returns.
class Stream {
 public:
  static absl::StatusOr<Stream> Create(const Device& device);

  // A stream of the caller's own, which stays theirs. For CUDA it is a cudaStream_t or CUstream of
  // the device's primary context, and for Ascend an aclrtStream of its default context. Null is the
  // default stream.
  static absl::StatusOr<Stream> Wrap(const Device& device, void* handle);

  const Device& device() const { return device_; }
  // For queueing work of your own. Null on the CPU.
  void* handle() const;

  // Waits for all that is queued. Gives a failure of the device, or else the first value that an op
  // refused and that no call has given yet. The outputs of such a run hold unspecified values.
  absl::Status Synchronize() const;

  // For the runtime; not part of the stable interface. Null on the CPU.
  internal::WorkQueue* work() const { return work_.get(); }

  // Declared so that a move copies, and never leaves an empty Stream behind.
  Stream(const Stream&) = default;
  Stream& operator=(const Stream&) = default;

 private:
  explicit Stream(const Device& device) : device_(device) {}

  Device device_;
  std::shared_ptr<internal::WorkQueue> work_;
};

}  // namespace stillgraph
