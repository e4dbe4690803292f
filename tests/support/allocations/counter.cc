#include "stillgraph/tests/support/allocations/counter.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<bool (*)()> excuse = nullptr;

void* Counted(void* memory) {
  const auto is_excused = excuse.load();
  if (is_excused == nullptr || !is_excused()) ++allocations;
  return memory ? memory : throw std::bad_alloc();
}

}  // namespace

// The engine's own buffers come with a shared_ptr, so they are counted here too.
void* operator new(size_t bytes) { return Counted(std::malloc(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Counted(std::aligned_alloc(static_cast<size_t>(alignment), bytes));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

int64_t stillgraph::test::AllocationsDuring(absl::FunctionRef<void()> work, bool (*is_excused)()) {
  excuse = is_excused;
  const int64_t before = allocations;
  work();
  const int64_t count = allocations - before;
  excuse = nullptr;
  return count;
}
