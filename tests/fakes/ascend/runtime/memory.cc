// Allocating, copying and filling.
#include "stillgraph/tests/fakes/ascend/state/memory.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

// One side of a copy. Pageable memory has no allocation.
Range Side(const void* pointer, size_t bytes, bool written) {
  const char* what = written ? "the destination" : "the source";
  const uintptr_t start = AddressOf(pointer);
  Require(pointer != nullptr, kInvalidParam, what, " is null");
  Range range{nullptr, start, bytes};
  if (IsDeviceAddress(start)) {
    range = RangeOnDevice(CurrentContext().device, start, bytes, kRuntimeParamInvalid, what);
  } else if (AllocationAt(start) != nullptr) {
    range = RangeAt(start, bytes, kRuntimeParamInvalid, what);
  }
  range.written = written;
  return range;
}

void RequireCount(size_t count, size_t room) {
  Require(count > 0, kRuntimeParamInvalid, "the length is 0");
  Require(count <= room, kRuntimeParamInvalid, "the length ", count,
          " exceeds the destination's maximum of ", room);
}

// The destination, then the source.
std::vector<Range> CheckCopy(void* to, size_t room, const void* from, size_t count,
                             aclrtMemcpyKind kind) {
  RequireCount(count, room);
  Require(kind >= ACL_MEMCPY_HOST_TO_HOST && kind <= ACL_MEMCPY_DEFAULT, kInvalidParam,
          "the kind of copy is not valid");
  std::vector<Range> sides = {Side(to, count, true), Side(from, count, false)};
  Require(!sides[0].Overlaps(sides[1]), kRuntimeParamInvalid, "the two sides overlap");
  return sides;
}

void* Bytes(const Range& side) { return side.allocation ? side.Open() : PointerTo(side.start); }

void Copy(const std::vector<Range>& sides) {
  std::memcpy(Bytes(sides[0]), Bytes(sides[1]), sides[0].bytes);
}

void FreeAtOnce(const char* symbol, Allocations& from, void* pointer) {
  if (const auto found = from.find(AddressOf(pointer)); found != from.end()) {
    const Range whole{found->second, found->first, found->second->bytes, true};
    if (const Work* work = QueuedConflictWith(whole)) {
      Complain(symbol, Words("the memory is freed while a queued ", work->symbol, " needs it"));
    }
  }
  Free(from, AddressOf(pointer));
}

}  // namespace

extern "C" {

aclError aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy policy) {
  return Serve(__func__, kNeedsContext, [&] {
    void*& result = Out(pointer);
    Require(bytes > 0, kInvalidParam, "the size is 0");
    Require(policy >= ACL_MEM_MALLOC_HUGE_FIRST && policy <= ACL_MEM_MALLOC_HUGE1G_ONLY,
            kInvalidParam, "the policy is not valid");
    result = PointerTo(AllocateOnDevice(bytes, CurrentContext().device));
  });
}

aclError aclrtFree(void* pointer) {
  return Serve(__func__, kNeedsContext | kReleases,
               [&] { FreeAtOnce("aclrtFree", TheState().device_memory, pointer); });
}

aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total) {
  return Serve(__func__, kNeedsContext, [&] {
    Require(attribute == ACL_DDR_MEM || attribute == ACL_HBM_MEM, kInvalidParam,
            "the attribute is not valid");
    const int64_t all = TheState().settings.memory_bytes;
    Out(free) = std::max<int64_t>(all - TheState().bytes_on_device[CurrentContext().device], 0);
    Out(total) = all;
  });
}

aclError aclrtMallocHost(void** pointer, size_t bytes) {
  return Serve(__func__, kNeedsContext, [&] {
    void*& result = Out(pointer);
    Require(bytes > 0, kInvalidParam, "the size is 0");
    result = PointerTo(AllocatePinned(bytes));
  });
}

aclError aclrtFreeHost(void* pointer) {
  return Serve(__func__, kNeedsContext | kReleases,
               [&] { FreeAtOnce("aclrtFreeHost", TheState().pinned_memory, pointer); });
}

aclError aclrtPointerGetAttributes(const void* pointer, aclrtPtrAttributes* attributes) {
  return Serve(__func__, kNeedsContext, [&] {
    Require(pointer != nullptr, kInvalidParam, "the pointer is null");
    aclrtPtrAttributes& result = Out(attributes);
    const auto allocation = AllocationAt(AddressOf(pointer));
    result = {};
    if (allocation == nullptr) {
      result.location.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED;
      return;
    }
    const bool pinned = allocation->device == kHost;
    result.location.id = pinned ? 0 : allocation->device;
    result.location.type = pinned ? ACL_MEM_LOCATION_TYPE_HOST : ACL_MEM_LOCATION_TYPE_DEVICE;
    result.pageSize = pinned ? 4096 : 2 << 20;
  });
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind kind) {
  return Serve(__func__, kNeedsContext, [&] {
    Require(TheState().global_captures == 0, kCaptureModeForbids,
            "a stream is being captured in global mode");
    const std::vector<Range> sides = CheckCopy(to, room, from, count, kind);
    for (const Range& side : sides) {
      if (const Work* work = QueuedConflictWith(side)) {
        Complain("aclrtMemcpy", Words("the copy races with a queued ", work->symbol));
        break;
      }
    }
    Copy(sides);
  });
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto on = StreamOfCurrentContext(stream);
    std::vector<Range> sides = CheckCopy(to, room, from, count, kind);
    Require(IsDeviceAddress(sides[0].start) || IsDeviceAddress(sides[1].start),
            kFeatureNotSupported, "both sides are on the host");
    Require(sides[0].start % kAlignment == 0 && sides[1].start % kAlignment == 0, kAddressUnaligned,
            "both addresses must be 64-byte aligned");
    if (sides[0].allocation && sides[1].allocation) {
      on->Enqueue({"aclrtMemcpyAsync", std::move(sides), Copy});
      return;
    }
    // With pageable memory, the call returns after the copy.
    RequireNoCapture(*on);
    on->Await(on->End());
    Copy(sides);
  });
}

aclError aclrtMemsetAsync(void* pointer, size_t room, int32_t value, size_t count,
                          aclrtStream stream) {
  return Serve(__func__, kNeedsContext, [&] {
    const auto on = StreamOfCurrentContext(stream);
    RequireCount(count, room);
    const Range range = Side(pointer, count, true);
    Require(range.allocation != nullptr, kRuntimeParamInvalid, "the memory is not from CANN");
    on->Enqueue({"aclrtMemsetAsync", {range}, [value](const std::vector<Range>& ranges) {
                   std::memset(ranges[0].Open(), value, ranges[0].bytes);
                 }});
  });
}

}  // extern "C"

}  // namespace stillgraph::test::ascend
