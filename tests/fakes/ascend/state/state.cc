#include "stillgraph/tests/fakes/ascend/state/state.h"

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace stillgraph::test::ascend {
namespace {

bool IsOn(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

InjectedFailure ParseFailure(const char* text) {
  char symbol[128];
  char rest = 0;
  int nth = 0, code = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): no test overflows an int.
  if (std::sscanf(text, "%127[^:]:%d:%d%c", symbol, &nth, &code, &rest) != 3) {
    std::fprintf(stderr, "STILLGRAPH_DOUBLE_FAIL must be symbol:nth:code, not %s\n", text);
    std::abort();
  }
  return {symbol, nth, code};
}

// A subprocess has no test in it to call Reset.
State* StateFromEnvironment() {
  State* state = new State;
  if (const char* soc = std::getenv("STILLGRAPH_DOUBLE_SOC")) state->settings.soc = soc;
  if (const char* devices = std::getenv("STILLGRAPH_DOUBLE_DEVICES")) {
    state->settings.devices = std::stoi(devices);
  }
  state->settings.contrary = IsOn("STILLGRAPH_DOUBLE_CONTRARY");
  state->settings.believe_pages = IsOn("STILLGRAPH_DOUBLE_BELIEVE_PAGES");
  if (const char* failure = std::getenv("STILLGRAPH_DOUBLE_FAIL"); failure && *failure != '\0') {
    state->failures.push_back(ParseFailure(failure));
  }
  return state;
}

}  // namespace

// Never destroyed: the engine may call from its own static destructors.
State* stillgraph_ascend_state() {
  static State* const state = StateFromEnvironment();
  return state;
}

ThreadState* stillgraph_ascend_thread_state() {
  thread_local ThreadState state;
  return &state;
}

}  // namespace stillgraph::test::ascend
