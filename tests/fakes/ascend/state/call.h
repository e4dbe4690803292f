// The frame of every exported function, and the handles that they pass.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>

#include "stillgraph/tests/fakes/ascend/state/error.h"
#include "stillgraph/tests/fakes/ascend/state/state.h"

namespace stillgraph::test::ascend {

enum CallTraits {
  kNeedsNothing = 0,
  kNeedsInit = 1,
  kNeedsContext = 2 | kNeedsInit,
  kReleases = 4,  // It does its work even if it must then report a failure.
};

// Takes the lock, records the call, applies what the test has injected, and turns an Error from
// `run` into a message, a complaint and a code. `run` learns whether the call is bound to fail.
int Call(const char* symbol, int traits, void (*run)(const void* body, bool failing),
         const void* body);

template <class Body>
int Serve(const char* symbol, int traits, const Body& body) {
  const auto run = [](const void* erased, bool failing) {
    if constexpr (requires(Body b) { b(true); }) {
      (*static_cast<const Body*>(erased))(failing);
    } else {
      (*static_cast<const Body*>(erased))();
    }
  };
  return Call(symbol, traits, run, &body);
}

// For the functions that fail by returning null.
template <class Body>
auto ServePointer(const char* symbol, int traits, const Body& body) {
  decltype(body()) result = nullptr;
  Serve(symbol, traits, [&] { result = body(); });
  return result;
}

void Complain(std::string_view symbol, std::string_view complaint);

// Counts one more call, and gives the code that it must fail with, or 0.
int TakeInjectedFailure(std::string_view symbol);

// Where a call puts a result.
template <class T>
T& Out(T* pointer, int code = kInvalidParam) {
  Require(pointer != nullptr, code, "a result's address is null");
  return *pointer;
}

inline uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline void* PointerTo(uintptr_t address) { return std::bit_cast<void*>(address); }

const char* Noun(Kind kind);

// Handles are never reused, so a stale one is always noticed.
inline uintptr_t NewHandle() { return TheState().last_handle += 16; }

void* Register(Kind kind, std::shared_ptr<Object> object);
const std::shared_ptr<Object>& FindObject(Kind kind, const void* handle, int code);
void Unregister(Object& object);

template <class T>
void* Register(std::shared_ptr<T> object) {
  return Register(T::kKind, std::move(object));
}

template <class T>
std::shared_ptr<T> Find(const void* handle, int code = kInvalidHandle) {
  return std::static_pointer_cast<T>(FindObject(T::kKind, handle, code));
}

}  // namespace stillgraph::test::ascend
