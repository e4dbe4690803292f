#include "stillgraph/tests/fakes/ascend/state/stream.h"

#include <utility>

#include "stillgraph/tests/fakes/ascend/state/call.h"

namespace stillgraph::test::ascend {

void Stream::Enqueue(Work work) {
  // The double cannot replay a capture, so it keeps none of its work.
  if (model == 0) queue.push_back(std::move(work));
}

void Stream::RunUntil(int64_t position) {
  while (!queue.empty() && (done < position || fault != 0)) {
    const Work work = std::move(queue.front());
    queue.pop_front();
    ++done;
    if (fault != 0) continue;
    try {
      for (const Range& range : work.ranges) {
        Require(!range.allocation->freed, kCoreException, "its memory was freed before it ran");
      }
      work.run(work.ranges);
    } catch (const Error& error) {
      if (error.breach) Complain(work.symbol, error.message);
      fault = error.code;
      fault_message = Words(work.symbol, " faulted on the device: ", error.message);
    }
  }
}

void Stream::Await(int64_t position) {
  RunUntil(position);
  if (fault != 0) Decline(std::exchange(fault, 0), fault_message);
}

Context* CurrentContextOrNull() {
  const auto found = TheState().contexts.find(ThisThread().context);
  return found == TheState().contexts.end() ? nullptr : found->second.get();
}

Context& CurrentContext() {
  Context* context = CurrentContextOrNull();
  Require(context != nullptr, kContextNull, "this thread has no current context");
  return *context;
}

std::shared_ptr<Stream> StreamOfCurrentContext(const void* handle) {
  const Context& context = CurrentContext();
  if (handle == nullptr) return context.streams.front();
  std::shared_ptr<Stream> stream = Find<Stream>(handle);
  Require(stream->context == context.handle, kStreamContext,
          "the stream belongs to another context");
  return stream;
}

void RequireNoCapture(const Stream& stream) {
  Require(stream.model == 0, kStreamCaptured, "the stream is being captured");
}

const Work* QueuedConflictWith(const Range& range) {
  // Its owners are the table and this range, unless there is work on it.
  if (range.allocation.use_count() <= 2) return nullptr;
  for (const auto& [handle, context] : TheState().contexts) {
    for (const auto& stream : context->streams) {
      for (const Work& work : stream->queue) {
        for (const Range& used : work.ranges) {
          if ((used.written || range.written) && used.Overlaps(range)) return &work;
        }
      }
    }
  }
  return nullptr;
}

}  // namespace stillgraph::test::ascend
