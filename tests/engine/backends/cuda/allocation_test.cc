// A program of its own, because it replaces the allocator's entry points in order to count.
#include <dlfcn.h>
#include <unwind.h>

#include <cstring>

#include "stillgraph/tests/engine/backends/cuda/fixture.h"
#include "stillgraph/tests/support/allocations/counter.h"

namespace stillgraph::test {
namespace {

using HostAllocation = CudaTest;

bool CalledByTheDouble() {
  const auto look = [](_Unwind_Context* frame, void* found) {
    Dl_info info;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(frame)), &info) == 0 ||
        std::strstr(info.dli_fname, "libcuda_double") == nullptr) {
      return _URC_NO_REASON;
    }
    *static_cast<bool*>(found) = true;
    return _URC_END_OF_STACK;
  };
  bool found = false;
  _Unwind_Backtrace(look, &found);
  return found;
}

// Of the engine's, in the last few of many calls.
int64_t OnceWarm(absl::FunctionRef<absl::Status()> work) {
  absl::Status status;
  for (int i = 0; i < 80; ++i) status.Update(work());
  const auto thrice = [&] {
    for (int i = 0; i < 3; ++i) status.Update(work());
  };
  const int64_t allocations = AllocationsDuring(thrice, CalledByTheDouble);
  EXPECT_OK(status);
  return allocations;
}

TEST_F(HostAllocation, IsCounted) {
  const Device gpu = Gpu();
  EXPECT_GT(OnceWarm([&] { return Tensor::Empty(DType::kU8, {1}, gpu).status(); }), 0);
}

TEST_F(HostAllocation, NoneInRunsThatRepeat) {
  const std::pair<Graph, const char*> cases[] = {{Running(), "f32 [1, 2]"},
                                                 {Lookup(), "i32 [1, 2]"},
                                                 {Product(), "f32 [[1, 2]]"},
                                                 {Positives(), "f32 [1, 0]"}};
  for (const bool replay : {true, false}) {
    const Device gpu = Gpu(0, {.replay = replay});
    for (const auto& [graph, values] : cases) {
      SCOPED_TRACE(values);
      Context context(Must(Compile(graph, gpu)));
      const Stream stream = Must(Stream::Create(gpu));
      const Tensor x = On(gpu, values);
      Tensor y;
      EXPECT_EQ(OnceWarm([&] { return context.Run({x}, {&y, 1}); }), 0);
      // With the stream full, and with it empty.
      EXPECT_EQ(OnceWarm([&] { return context.Run({x}, {&y, 1}, stream); }), 0);
      const auto run_and_wait = [&] {
        const absl::Status status = context.Run({x}, {&y, 1}, stream);
        return status.ok() ? stream.Synchronize() : status;
      };
      EXPECT_EQ(OnceWarm(run_and_wait), 0);
    }
  }
}

TEST_F(HostAllocation, NoneWhenSizesAlternate) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Lookup(), gpu)));
  const Tensor feeds[] = {On(gpu, "i32 [1, 2]"), On(gpu, "i32 [3]")};
  Tensor outputs[2];
  int i = 0;
  const auto run = [&] {
    i ^= 1;
    return context.Run({feeds + i, 1}, {outputs + i, 1});
  };
  EXPECT_EQ(OnceWarm(run), 0);
}

TEST_F(HostAllocation, NoneInCopies) {
  const Device gpu = Gpu();
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor there = On(gpu, "f32 [1]");
  for (const Tensor& here : {T("f32 [1]"), PinnedFor(gpu, "f32 [1]")}) {
    EXPECT_EQ(OnceWarm([&] { return here.CopyTo(there); }), 0);
    EXPECT_EQ(OnceWarm([&] { return there.CopyTo(here); }), 0);
    EXPECT_EQ(OnceWarm([&] { return here.CopyTo(there, stream); }), 0);
    EXPECT_EQ(OnceWarm([&] { return there.CopyTo(here, stream); }), 0);
    ASSERT_OK(stream.Synchronize());
  }
}

}  // namespace
}  // namespace stillgraph::test
