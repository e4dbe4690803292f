// Streams, events, and enough of graph capture to put a stream into it.
#include <utility>

#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/chip.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

constexpr uint32_t kSyncFlag = 0x1, kProgressFlag = 0x2, kTimeLineFlag = 0x8;

struct Event : Object {
  static constexpr Kind kKind = Kind::kEvent;

  uintptr_t context = 0;
  uint32_t flags = 0;
  // Its last record, if there is one.
  std::shared_ptr<Stream> stream;
  int64_t position = 0;
  bool captured = false;
};

struct Model : Object {
  static constexpr Kind kKind = Kind::kModel;

  bool complete = false;
};

std::shared_ptr<Event> FindEvent(aclrtEvent handle) {
  std::shared_ptr<Event> event = Find<Event>(handle);
  Require(TheState().contexts.contains(event->context), kInvalidHandle,
          "the event has outlived its context");
  return event;
}

std::shared_ptr<Event> FindUncapturedEvent(aclrtEvent handle) {
  std::shared_ptr<Event> event = FindEvent(handle);
  Require(!event->captured, kStreamCaptured, "the event was recorded in a capture");
  return event;
}

}  // namespace

extern "C" {

aclError aclrtCreateStream(aclrtStream* stream) {
  return Serve(__func__, kNeedsContext, [&] {
    aclrtStream& result = Out(stream);
    Context& context = CurrentContext();
    if (context.streams.size() >= (Chip(TheState().settings.soc).is_310p ? 1024 : 1984)) {
      Decline(kNoStreamResource, "the device has no more streams");
    }
    context.streams.push_back(std::make_shared<Stream>());
    context.streams.back()->context = context.handle;
    result = Register(context.streams.back());
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto found = StreamOfCurrentContext(stream);
    RequireNoCapture(*found);
    found->Await(found->End());
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return Serve(__func__, kNeedsContext | kReleases, [&] {
    Require(stream != nullptr, kInvalidParam, "the default stream cannot be destroyed");
    const auto found = StreamOfCurrentContext(stream);
    RequireNoCapture(*found);
    if (!found->queue.empty()) Complain("aclrtDestroyStream", "the stream was not synchronized");
    found->RunUntil(found->End());
    std::erase(CurrentContext().streams, found);
    Unregister(*found);
  });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags) {
  return Serve(__func__, kNeedsContext, [&] {
    aclrtEvent& result = Out(event);
    Require(flags != 0 && (flags & ~(kSyncFlag | kProgressFlag | kTimeLineFlag)) == 0,
            kInvalidParam, "the flags ", flags, " are not valid");
    const auto created = std::make_shared<Event>();
    created->context = CurrentContext().handle;
    created->flags = flags;
    ++CurrentContext().events;
    result = Register(created);
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto found = FindEvent(event);
    const Context& context = CurrentContext();
    const auto on = stream == nullptr ? context.streams.front() : Find<Stream>(stream);
    // No breach: there is no other way to learn whether a stream is of this context.
    if (on->context != context.handle) {
      Decline(kStreamContext, "the stream belongs to another context");
    }
    Require(found->context == context.handle, kStreamContext,
            "the event belongs to another context");
    found->stream = on;
    found->position = on->End();
    found->captured = on->model != 0;
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto waiter = StreamOfCurrentContext(stream);
    const auto found = waiter->model != 0 ? FindEvent(event) : FindUncapturedEvent(event);
    Require((found->flags & kSyncFlag) != 0, kRuntimeParamInvalid,
            "a stream can wait only for an event with the SYNC flag");
    if (found->stream == nullptr || found->stream == waiter) return;
    waiter->Enqueue({"aclrtStreamWaitEvent", {}, [record = *found](const std::vector<Range>&) {
                       record.stream->RunUntil(record.position);
                     }});
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto found = FindUncapturedEvent(event);
    if (found->stream != nullptr) found->stream->Await(found->position);
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto found = FindUncapturedEvent(event);
    const bool complete = found->stream == nullptr || found->stream->done >= found->position;
    Out(status) =
        complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return Serve(__func__, kNeedsContext | kReleases, [&] {
    const auto found = FindEvent(event);
    --TheState().contexts.at(found->context)->events;
    Unregister(*found);
  });
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return Serve(__func__, kNeedsContext, [&] {
    Require(stream != nullptr, kInvalidParam, "the default stream cannot be captured");
    Require(mode >= ACL_MODEL_RI_CAPTURE_MODE_GLOBAL && mode <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
            kInvalidParam, "the mode is not valid");
    const auto found = StreamOfCurrentContext(stream);
    RequireNoCapture(*found);
    found->model = AddressOf(Register(std::make_shared<Model>()));
    found->capture_mode = mode;
    found->capturing_thread = &ThisThread();
    if (mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) ++TheState().global_captures;
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* model) {
  return Serve(__func__, kNeedsContext, [&] {
    Require(status != nullptr || model != nullptr, kInvalidParam, "both results are null");
    // No breach: this must be asked before an event may probe the stream's context.
    if (stream != nullptr && Find<Stream>(stream)->context != CurrentContext().handle) {
      Decline(kStreamContext, "the stream belongs to another context");
    }
    const uintptr_t capture = StreamOfCurrentContext(stream)->model;
    if (status != nullptr) {
      *status =
          capture != 0 ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    }
    if (model != nullptr) *model = PointerTo(capture);
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* model) {
  return Serve(__func__, kNeedsContext, [&] {
    aclmdlRI& result = Out(model);
    const auto found = StreamOfCurrentContext(stream);
    Require(found->model != 0, kRuntimeParamInvalid, "the stream is not being captured");
    Require(found->capture_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
                found->capturing_thread == &ThisThread(),
            kRuntimeParamInvalid, "another thread began the capture");
    if (found->capture_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) --TheState().global_captures;
    result = PointerTo(std::exchange(found->model, 0));
    Find<Model>(result)->complete = true;
  });
}

aclError aclmdlRIDestroy(aclmdlRI model) {
  return Serve(__func__, kNeedsContext | kReleases, [&] {
    const auto found = Find<Model>(model);
    Require(found->complete, kStreamCaptured, "the model is still being captured");
    Unregister(*found);
  });
}

}  // extern "C"

}  // namespace stillgraph::test::ascend
