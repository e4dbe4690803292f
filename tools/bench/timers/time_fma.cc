// Prints the milliseconds that two threads need for FLOPS f32 operations at the processor's peak:
// fused multiply-adds on the widest vectors, which never leave their registers.
//
//   time_fma FLOPS SECONDS
#include <atomic>
#include <iostream>

#include "absl/strings/numbers.h"
#include "stillgraph/engine/backends/cpu/threads/thread_pool.h"
#include "stillgraph/tools/bench/timers/timing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/timers/time_fma.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Returns how many operations it did. The sums start apart and are all used, so the compiler can
// neither merge nor drop any.
int64_t MultiplyAndAdd(float factor, std::atomic<float>* result) {
  // More independent sums than the latency of an FMA times its ports, and fewer than the registers.
  constexpr int kSums = 12;
  constexpr int64_t kRounds = 1 << 18;
  const hn::CappedTag<float, 16> d;
  const auto x = hn::Set(d, factor);
  hn::Vec<decltype(d)> sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = hn::Iota(d, i);
  for (int64_t round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(sum, x, x);
  }
  for (const auto& sum : sums) *result += hn::ReduceSum(d, sum);
  return 2 * kRounds * kSums * hn::Lanes(d);
}

}  // namespace
}  // namespace stillgraph::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::bench {
namespace {

HWY_EXPORT(MultiplyAndAdd);

int Main(int argc, char** argv) {
  double flops, seconds;
  if (argc != 3 || !absl::SimpleAtod(argv[1], &flops) || !absl::SimpleAtod(argv[2], &seconds)) {
    std::cerr << "usage: time_fma FLOPS SECONDS\n";
    return 2;
  }
  std::atomic<float> result = 0;
  const auto work = [&] { return HWY_DYNAMIC_DISPATCH(MultiplyAndAdd)(0.5F, &result); };
  const double flops_per_run = kThreads * work();
  internal::ThreadPool pool(kThreads);
  const double milliseconds =
      BestMedianMilliseconds(seconds, [&] { pool.Run(kThreads, [&](int, int) { work(); }); });
  std::cout << milliseconds * flops / flops_per_run << '\n';
  return 0;
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) { return stillgraph::bench::Main(argc, argv); }
#endif
