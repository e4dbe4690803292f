#include "stillgraph/tests/fakes/cuda/api/state.h"

#include <cstdlib>
#include <string>

namespace stillgraph::test::cuda {
namespace {

int TakeInjectedFailure(std::string_view symbol) {
  int code = 0;
  for (InjectedFailure& failure : TheState().failures) {
    if (failure.symbol == symbol && failure.calls_to_go-- == 0) code = failure.code;
  }
  return code;
}

State* NewState() {
  auto* const state = new State;
  if (const char* text = std::getenv("STILLGRAPH_DOUBLE_CAPABILITY"))
    state->settings.capability = std::stoi(text);
  if (const char* text = std::getenv("STILLGRAPH_DOUBLE_DRIVER_VERSION"))
    state->settings.driver_version = std::stoi(text);
  return state;
}

}  // namespace

// Never destroyed: the engine may call from its own static destructors.
State& TheState() {
  static State& state = *NewState();
  return state;
}

// A thread_local vector would be gone before those destructors run.
std::vector<Context*>& ContextStack() {
  static auto& stacks = *new std::map<std::thread::id, std::vector<Context*>>;
  thread_local bool seen = false;
  std::vector<Context*>& stack = stacks[std::this_thread::get_id()];
  if (!seen) stack.clear();  // A thread that has ended may have had the same id.
  seen = true;
  return stack;
}

Context& CurrentContext() {
  const std::vector<Context*>& stack = ContextStack();
  Require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  Require(stack.back()->references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED,
          "the current context has been released");
  return *stack.back();
}

void Unregister(const void* handle) {
  TheState().objects.extract(AddressOf(handle)).mapped()->destroyed = true;
}

int Call(const char* symbol, int traits, const std::function<void(bool failing)>& body,
         int context_code) {
  State& state = TheState();
  const std::lock_guard lock(state.mutex);
  state.calls.push_back(symbol);
  int code = TakeInjectedFailure(symbol);
  if (state.ignored.contains(symbol) || (code != 0 && (traits & kReleases) == 0)) return code;
  try {
    Require((traits & kNeedsInit) == 0 || state.initialized,
            context_code != 0 ? context_code : CUDA_ERROR_NOT_INITIALIZED,
            "cuInit must come first");
    if ((traits & kNeedsContext) == kNeedsContext) {
      if (context_code != 0) {
        Require(!ContextStack().empty(), context_code, "this thread has no current context");
      }
      const int sticky = CurrentContext().sticky_error;
      if (code == 0 && sticky != 0) code = context_code != 0 ? context_code : sticky;
    }
    if (code == 0 || (traits & kReleases) != 0) body(code != 0);
  } catch (const Error& error) {
    if (!error.complaint.empty()) state.complaints.push_back(Words(symbol, ": ", error.complaint));
    if (code == 0) code = error.code;
  }
  state.memory.Close();
  return code;
}

}  // namespace stillgraph::test::cuda
