// The process, its devices and their contexts.
#include <algorithm>
#include <cstdio>
#include <set>
#include <utility>

#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

void RequireDevice(int device) {
  Require(device >= 0 && device < TheState().settings.devices, kInvalidDeviceId,
          "there is no device ", device);
}

Context& NewContext(int device) {
  const auto context = std::make_shared<Context>();
  context->handle = NewHandle();
  context->device = device;
  context->streams.push_back(std::make_shared<Stream>());
  context->streams.front()->context = context->handle;
  TheState().contexts[context->handle] = context;
  return *context;
}

Context& FindContext(aclrtContext handle) {
  const auto found = TheState().contexts.find(AddressOf(handle));
  Require(found != TheState().contexts.end(), handle == nullptr ? kInvalidParam : kContextNull,
          "the context is ", handle == nullptr ? "null" : "unknown or destroyed");
  return *found->second;
}

Context* DefaultContextOrNull(int device) {
  for (const auto& [handle, context] : TheState().contexts) {
    if (context->device == device && context->device_references > 0) return context.get();
  }
  return nullptr;
}

// A thread may ask whether it has one.
const Context& ContextOrDecline() {
  const Context* context = CurrentContextOrNull();
  if (context == nullptr) Decline(kContextNull, "this thread has no current context");
  return *context;
}

void Destroy(const char* symbol, Context& context) {
  for (const auto& stream : context.streams) stream->RunUntil(stream->End());
  if (context.streams.size() > 1 || context.events > 0) {
    Complain(symbol, "the context still has streams or events");
  }
  const int device = context.device;
  auto& contexts = TheState().contexts;
  contexts.erase(uintptr_t{context.handle});
  if (std::ranges::none_of(contexts, [&](auto& other) { return other.second->device == device; })) {
    LoseMemoryOf(device);
  }
}

}  // namespace

extern "C" {

aclError aclInit(const char*) {
  return Serve(__func__, kNeedsNothing, [] {
    if (TheState().init_count++ > 0) Decline(kRepeatInitialize, "CANN is already initialized");
  });
}

aclError aclFinalize() {
  return Serve(__func__, kReleases, [] {
    Require(std::exchange(TheState().init_count, 0) > 0, kRepeatFinalize,
            "CANN is not initialized");
  });
}

aclError aclFinalizeReference(uint64_t* references) {
  return Serve(__func__, kReleases, [&] {
    Require(TheState().init_count > 0, kRepeatFinalize, "CANN is not initialized");
    --TheState().init_count;
    if (references != nullptr) *references = TheState().init_count;
  });
}

const char* aclGetRecentErrMsg() {
  return ServePointer(__func__, kNeedsNothing, []() -> const char* {
    ThreadState& thread = ThisThread();
    thread.fetched_messages = std::exchange(thread.unread_messages, {});
    return thread.fetched_messages[0] == '\0' ? nullptr : thread.fetched_messages.data();
  });
}

aclError aclsysGetVersionStr(char* package, char* version) {
  return Serve(__func__, kNeedsNothing, [&] {
    Require(package != nullptr, kInvalidParam, "the package's name is null");
    // All that it may write is written, so that a short buffer shows.
    std::fill_n(&Out(version), 128, '\0');
    std::snprintf(version, 128, "8.5.0");
  });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return Serve(__func__, kNeedsInit, [&] { Out(count) = TheState().settings.devices; });
}

const char* aclrtGetSocName() {
  return ServePointer(__func__, kNeedsInit, [] {
    if (TheState().settings.devices == 0) Decline(kNoDevice, "there is no device");
    static auto& names_outliving_reset = *new std::set<std::string>;
    return names_outliving_reset.insert(TheState().settings.soc).first->c_str();
  });
}

aclError aclrtSetDevice(int32_t device) {
  return Serve(__func__, kNeedsInit, [&] {
    RequireDevice(device);
    Context* context = DefaultContextOrNull(device);
    if (context == nullptr) context = &NewContext(device);
    ++context->device_references;
    ThisThread().context = context->handle;
  });
}

aclError aclrtGetDevice(int32_t* device) {
  return Serve(__func__, kNeedsInit, [&] { Out(device) = ContextOrDecline().device; });
}

aclError aclrtResetDevice(int32_t device) {
  return Serve(__func__, kNeedsInit | kReleases, [&] {
    Context* context = DefaultContextOrNull(device);
    Require(context != nullptr, kContextNull, "device ", device, " is reset more often than set");
    if (--context->device_references == 0) Destroy("aclrtResetDevice", *context);
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  return Serve(__func__, kNeedsInit, [&] {
    aclrtContext& result = Out(context);
    RequireDevice(device);
    ThisThread().context = NewContext(device).handle;
    result = PointerTo(ThisThread().context);
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return Serve(__func__, kNeedsInit | kReleases, [&] {
    Context& found = FindContext(context);
    Require(found.device_references == 0, kRuntimeParamInvalid,
            "a default context cannot be destroyed");
    Destroy("aclrtDestroyContext", found);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return Serve(__func__, kNeedsInit, [&] { ThisThread().context = FindContext(context).handle; });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Serve(__func__, kNeedsInit, [&] { Out(context) = PointerTo(ContextOrDecline().handle); });
}

}  // extern "C"

}  // namespace stillgraph::test::ascend
