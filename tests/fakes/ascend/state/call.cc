#include "stillgraph/tests/fakes/ascend/state/call.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

constexpr size_t kCallsKept = 1'000'000;

// Messages pile up until they are read. When there is no more room, the old ones go.
void LeaveMessage(const char* symbol, std::string_view words) {
  const std::string message = Words(symbol, ": ", words, "\n");
  auto& unread = ThisThread().unread_messages;
  size_t used = std::strlen(unread.data());
  if (used + message.size() >= unread.size()) used = 0;
  std::snprintf(unread.data() + used, unread.size() - used, "%s", message.c_str());
}

}  // namespace

int TakeInjectedFailure(std::string_view symbol) {
  int code = 0;
  for (InjectedFailure& failure : TheState().failures) {
    if (failure.symbol == symbol && failure.calls_to_go-- == 0) code = failure.code;
  }
  return code;
}

void Complain(std::string_view symbol, std::string_view complaint) {
  State& state = TheState();
  state.complaints.push_back(Words(symbol, ": ", complaint));
  if (state.print_complaints) {
    std::fprintf(stderr, "CANN double complains: %s\n", state.complaints.back().c_str());
  }
}

int Call(const char* symbol, int traits, void (*run)(const void*, bool), const void* body) {
  State& state = TheState();
  const std::lock_guard lock(state.mutex);
  if (state.calls.size() < kCallsKept) state.calls.push_back(symbol);
  const int injected = TakeInjectedFailure(symbol);
  if (injected != 0) LeaveMessage(symbol, "the test injected this failure");
  if (injected != 0 && (traits & kReleases) == 0) return injected;
  if (std::ranges::count(state.ignored, std::string_view(symbol)) > 0) return injected;
  try {
    Require((traits & kNeedsInit) == 0 || state.init_count > 0, kUninitialized,
            "CANN is not initialized");
    if ((traits & kNeedsContext) == kNeedsContext) CurrentContext();
    run(body, injected != 0);
  } catch (const Error& error) {
    LeaveMessage(symbol, error.message);
    if (error.breach) Complain(symbol, error.message);
    if (injected == 0) return error.code;
  }
  return injected;
}

const char* Noun(Kind kind) {
  static constexpr const char* kNouns[] = {"context",   "stream",      "event",
                                           "model",     "tensor",      "scalar",
                                           "int array", "tensor list", "executor"};
  return kNouns[static_cast<int>(kind)];
}

void* Register(Kind kind, std::shared_ptr<Object> object) {
  const uintptr_t handle = NewHandle();
  object->kind = kind;
  object->handle = handle;
  TheState().objects.emplace(handle, std::move(object));
  return PointerTo(handle);
}

const std::shared_ptr<Object>& FindObject(Kind kind, const void* handle, int code) {
  const auto found = TheState().objects.find(AddressOf(handle));
  Require(found != TheState().objects.end() && found->second->kind == kind, code, "the ",
          Noun(kind), handle == nullptr ? " is null" : " is unknown or destroyed");
  return found->second;
}

void Unregister(Object& object) {
  const uintptr_t handle = object.handle;
  object.destroyed = true;
  TheState().objects.erase(handle);
}

}  // namespace stillgraph::test::ascend
