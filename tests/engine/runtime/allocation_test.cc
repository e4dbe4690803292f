// A program of its own, because it replaces the allocator's entry points in order to count.
#include <atomic>
#include <cstdlib>
#include <new>

#include "stillgraph/tests/support/testing.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

// The engine's own buffers come with a shared_ptr, so they are counted here too.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace stillgraph::test {
namespace {

TEST(Context, ABoundRunAllocatesNothing) {
  Builder b;
  const Value image = b.Placeholder("image", DType::kU8, {"h", "w", 3});
  const Value grey = Cast(Mean(image, {.axes = {2}}), DType::kF32);
  b.Fetch("sums", ChannelSqrSum(image));
  b.Fetch("place", MinMaxLoc(grey).max_loc);
  b.Fetch("bins", Bucketize(grey, Repeated(T("f32 [1]"), 100)));
  b.Fetch("checked", Divide(200, image + 1, {.mode = DivideMode::kFloor}));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu({.threads = 2}))));
  Random random(1);
  const Tensor feeds[] = {Scrambled(SmallNumbers(DType::kU8, {300, 400, 3}, random), random)};
  Tensor outputs[4];

  const int64_t at_start = allocations;
  ASSERT_TRUE(context.Run(feeds, outputs).ok());
  const int64_t when_bound = allocations;
  ASSERT_TRUE(context.Run(feeds, outputs).ok());
  EXPECT_EQ(allocations, when_bound);
  EXPECT_GT(when_bound, at_start);
}

}  // namespace
}  // namespace stillgraph::test
