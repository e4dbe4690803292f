// Counts calls of `operator new`. Linking this replaces the allocator's entry points, so a test
// that uses it is a program of its own, and is not run under the sanitizers.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace stillgraph::test {

// Those of every thread, but for the ones in which `is_excused` returns true.
int64_t AllocationsDuring(absl::FunctionRef<void()> work, bool (*is_excused)() = nullptr);

}  // namespace stillgraph::test
