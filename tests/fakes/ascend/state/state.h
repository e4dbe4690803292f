// Everything that the double knows, behind one lock. Each of its libraries has a copy of the code,
// but the data is in one library that they all load.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "stillgraph/tests/fakes/ascend/control.h"

namespace stillgraph::test::ascend {

struct Allocation;
struct Context;

enum class Kind {
  kContext,
  kStream,
  kEvent,
  kModel,
  kTensor,
  kScalar,
  kIntArray,
  kTensorList,
  kExecutor,
};

// Whatever a handle names.
struct Object {
  Kind kind = Kind::kContext;
  uintptr_t handle = 0;
  bool destroyed = false;  // Queued work or an executor may still hold it.
};

struct InjectedFailure {
  std::string symbol;  // Empty for a fault on the device.
  int64_t calls_to_go;
  int code;
};

// What Reset replaces.
struct Script {
  AscendControl::Settings settings;
  std::vector<InjectedFailure> failures;
  std::vector<std::string> ignored, complaints;
  std::vector<const char*> calls;
  int operator_libraries_used = 0;
};

using Allocations = std::map<uintptr_t, std::shared_ptr<Allocation>>;

struct State : Script {
  std::mutex mutex;
  bool print_complaints = true;
  int init_count = 0;
  std::unordered_map<uintptr_t, std::shared_ptr<Object>> objects;
  uintptr_t last_handle = 0x1000;
  std::map<uintptr_t, std::shared_ptr<Context>> contexts;  // The live ones, by handle.
  Allocations device_memory, pinned_memory;
  std::map<int, int64_t> bytes_on_device;
  uintptr_t device_addresses_used = 0;
  int global_captures = 0;
};

// It has no destructor, so it still serves the static destructors of the program.
struct ThreadState {
  uintptr_t context;
  uintptr_t fresh_executor;  // The only one that may be made repeatable.
  std::array<char, 2048> unread_messages, fetched_messages;
};

extern "C" State* stillgraph_ascend_state();
extern "C" ThreadState* stillgraph_ascend_thread_state();

inline State& TheState() { return *stillgraph_ascend_state(); }
inline ThreadState& ThisThread() { return *stillgraph_ascend_thread_state(); }

}  // namespace stillgraph::test::ascend
