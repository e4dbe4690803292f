#include "stillgraph/tests/fakes/ascend/state/memory.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "stillgraph/tests/fakes/ascend/state/call.h"

namespace stillgraph::test::ascend {
namespace {

constexpr uintptr_t kDeviceBase = uintptr_t{1} << 54;
constexpr uint64_t kChunk = 1 << 16;

std::shared_ptr<Allocation> Add(Allocations& to, uintptr_t start, uint64_t bytes, int device) {
  auto allocation = std::make_shared<Allocation>();
  allocation->start = start;
  allocation->bytes = bytes;
  allocation->device = device;
  return to[start] = allocation;
}

}  // namespace

char* Range::Open() const {
  Allocation& whole = *allocation;
  if (whole.device == kHost) return whole.backing + (start - whole.start);
  if (whole.backing == nullptr) {
    whole.backing = static_cast<char*>(std::malloc(whole.bytes));
    if (whole.backing == nullptr) throw std::bad_alloc();
    whole.chunk_has_junk.resize(whole.bytes / kChunk + 1);
  }
  const uint64_t offset = start - whole.start;
  for (uint64_t at = offset / kChunk * kChunk; at < offset + bytes; at += kChunk) {
    if (whole.chunk_has_junk[at / kChunk]) continue;
    std::memset(whole.backing + at, kJunk, std::min(kChunk, whole.bytes - at));
    whole.chunk_has_junk[at / kChunk] = true;
  }
  return whole.backing + offset;
}

uintptr_t AllocateOnDevice(uint64_t bytes, int device) {
  State& state = TheState();
  const uint64_t room =
      std::max<int64_t>(state.settings.memory_bytes - state.bytes_on_device[device], 0);
  if (bytes > room || Padded(bytes) > room) {
    Decline(kOutOfMemory, Words("the device has only ", room, " bytes free"));
  }
  // It is aligned no better than promised, and has a gap on each side.
  const uintptr_t start = kDeviceBase + state.device_addresses_used + kChunk + kAlignment;
  state.device_addresses_used += (bytes / kChunk + 3) * kChunk;
  state.bytes_on_device[device] += Padded(bytes);
  return Add(state.device_memory, start, Padded(bytes), device)->start;
}

uintptr_t AllocatePinned(uint64_t bytes) {
  void* backing = nullptr;
  if (bytes > TheState().settings.memory_bytes + (uint64_t{1} << 30) ||
      posix_memalign(&backing, kAlignment, bytes) != 0) {
    Decline(kOutOfMemory, "the host cannot pin so much memory");
  }
  std::memset(backing, kJunk, bytes);
  Add(TheState().pinned_memory, AddressOf(backing), bytes, kHost)->backing =
      static_cast<char*>(backing);
  return AddressOf(backing);
}

void Free(Allocations& from, uintptr_t start) {
  const auto found = from.find(start);
  Require(found != from.end(), kRuntimeParamInvalid,
          start == 0 ? "the pointer is null" : "no live allocation of this kind starts there");
  const std::shared_ptr<Allocation> allocation = std::move(found->second);
  from.erase(found);
  if (allocation->device != kHost) {
    TheState().bytes_on_device[allocation->device] -= allocation->bytes;
  }
  Require(!allocation->freed, kRuntimeParamInvalid, "the memory has outlived its device's reset");
  allocation->freed = true;
}

void LoseMemoryOf(int device) {
  for (const auto& [start, allocation] : TheState().device_memory) {
    if (allocation->device == device) allocation->freed = true;
  }
}

bool IsDeviceAddress(uintptr_t address) { return address / kDeviceBase == 1; }

std::shared_ptr<Allocation> AllocationAt(uintptr_t address) {
  const Allocations& all =
      IsDeviceAddress(address) ? TheState().device_memory : TheState().pinned_memory;
  const auto after = all.upper_bound(address);
  if (after == all.begin()) return nullptr;
  const std::shared_ptr<Allocation>& found = std::prev(after)->second;
  return address - found->start < found->bytes && !found->freed ? found : nullptr;
}

Range RangeAt(uintptr_t start, uint64_t bytes, int code, std::string_view what) {
  std::shared_ptr<Allocation> allocation = AllocationAt(start);
  Require(allocation != nullptr, code, what, " is freed or out of bounds");
  const uint64_t offset = start - allocation->start;
  Require(bytes <= allocation->bytes - offset, code, what, " is out of bounds: ", bytes,
          " bytes at offset ", offset, " of an allocation of ", allocation->bytes);
  return {std::move(allocation), start, bytes};
}

Range RangeOnDevice(int device, uintptr_t start, uint64_t bytes, int code, std::string_view what) {
  Require(IsDeviceAddress(start), code, what, " is not device memory");
  Range range = RangeAt(start, bytes, code, what);
  Require(range.allocation->device == device, code, what, " is on another device");
  return range;
}

}  // namespace stillgraph::test::ascend
