// Contexts and their streams. Queued work runs as late as it may: when something waits for it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stillgraph/tests/fakes/ascend/state/memory.h"
#include "stillgraph/tests/fakes/ascend/state/state.h"

namespace stillgraph::test::ascend {

struct Work {
  const char* symbol;
  std::vector<Range> ranges;  // All the memory that it touches.
  std::function<void(const std::vector<Range>&)> run;
};

struct Stream : Object {
  static constexpr Kind kKind = Kind::kStream;

  void Enqueue(Work work);
  // How much work there has ever been.
  int64_t End() const { return done + queue.size(); }
  // After a fault, work is dropped until a wait has reported it.
  void RunUntil(int64_t position);
  void Await(int64_t position);

  uintptr_t context = 0;
  std::deque<Work> queue;
  int64_t done = 0;
  int fault = 0;
  std::string fault_message;
  // While it captures:
  uintptr_t model = 0;
  int capture_mode = 0;
  const ThreadState* capturing_thread = nullptr;
};

struct Context : Object {
  static constexpr Kind kKind = Kind::kContext;

  int device = 0;
  int device_references = 0;  // Only a default context has any.
  int events = 0;
  std::vector<std::shared_ptr<Stream>> streams;  // The default stream comes first.
};

// Null if the calling thread has none, or if that one is gone.
Context* CurrentContextOrNull();
Context& CurrentContext();

// Null names the default stream.
std::shared_ptr<Stream> StreamOfCurrentContext(const void* handle);

void RequireNoCapture(const Stream& stream);

// The first queued work that writes to the range or, if that is written, reads it. Else null.
const Work* QueuedConflictWith(const Range& range);

}  // namespace stillgraph::test::ascend
