// Ways to see how much memory the engine holds.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <fstream>
#include <memory_resource>

namespace stillgraph::test {

// A service's own memory, for CpuOptions::memory. It counts, and refuses to hold more than `most`.
class Budget : public std::pmr::memory_resource {
 public:
  std::atomic<int64_t> most = INT64_MAX, held = 0, calls = 0;
  std::atomic<int64_t> given = 0;           // In all, also what has come back.
  std::atomic<int64_t> given_in_large = 0;  // In blocks of 128 KiB or more, as weights are.

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    ++calls;
    if (held + static_cast<int64_t>(bytes) > most) throw std::bad_alloc();
    held += static_cast<int64_t>(bytes);
    given += static_cast<int64_t>(bytes);
    if (bytes >= 128 << 10) given_in_large += static_cast<int64_t>(bytes);
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* memory, size_t bytes, size_t alignment) override {
    held -= static_cast<int64_t>(bytes);
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

inline int64_t ResidentBytes() {
  int64_t all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * getpagesize();
}

}  // namespace stillgraph::test
