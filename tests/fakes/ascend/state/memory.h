// Device and pinned memory. A device address is only a name, in a range that no process can map,
// and is never given out twice. The bytes behind it live elsewhere.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include "stillgraph/tests/fakes/ascend/state/state.h"

namespace stillgraph::test::ascend {

inline constexpr int kJunk = 0x7B;
inline constexpr int kAlignment = 64;
inline constexpr int kHost = -1;  // In the place of a device's number.

// What an allocation, or a piece carved from one, must own.
constexpr uint64_t Padded(uint64_t bytes) { return (bytes + 31) / 32 * 32 + 32; }

struct Allocation {
  ~Allocation() { std::free(backing); }

  uintptr_t start = 0;
  uint64_t bytes = 0;
  int device = kHost;
  bool freed = false;  // By the caller, or with its device.
  char* backing = nullptr;
  std::vector<bool> chunk_has_junk;  // Filled on first use, so that huge pools cost nothing.
};

// Some bytes of one allocation.
struct Range {
  std::shared_ptr<Allocation> allocation;
  uintptr_t start = 0;
  uint64_t bytes = 0;
  bool written = false;

  bool Overlaps(const Range& other) const {
    return start < other.start + other.bytes && other.start < start + bytes;
  }
  // Where the host finds them. The allocation must not have been freed.
  char* Open() const;
};

uintptr_t AllocateOnDevice(uint64_t bytes, int device);
uintptr_t AllocatePinned(uint64_t bytes);
void Free(Allocations& from, uintptr_t start);
// The device is shut down. Its allocations become unusable, and still count as leaks.
void LoseMemoryOf(int device);

bool IsDeviceAddress(uintptr_t address);
// Null if the address is in no live allocation.
std::shared_ptr<Allocation> AllocationAt(uintptr_t address);

// These refuse with `code` a range that is not within one live allocation, and call it `what`.
Range RangeAt(uintptr_t start, uint64_t bytes, int code, std::string_view what);
Range RangeOnDevice(int device, uintptr_t start, uint64_t bytes, int code, std::string_view what);

}  // namespace stillgraph::test::ascend
