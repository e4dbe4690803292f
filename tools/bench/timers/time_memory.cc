// Prints the milliseconds that the memory system needs to read READ bytes and write WRITE bytes on
// two threads: the best of several bare vector loops, and of memcpy for as many bytes in all.
//
//   time_memory READ WRITE COPIES SECONDS
#include <cstring>
#include <iostream>
#include <numeric>
#include <vector>

#include "absl/strings/numbers.h"
#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/threads/thread_pool.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/tools/bench/timers/timing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/timers/time_memory.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each round reads kReads cache lines and writes kWrites. What is written depends on all that is
// read, and so does the result, so the compiler can drop nothing.
template <int kReads, int kWrites, bool kStream, bool kPrefetch>
uint64_t MoveRounds(const uint64_t* from, uint64_t* to, int64_t rounds) {
  constexpr int kLine = 8;
  const hn::CappedTag<uint64_t, kLine> d;
  auto all = hn::Zero(d);
  for (; rounds > 0; --rounds, from += kReads * kLine, to += kWrites * kLine) {
    auto mixed = hn::Zero(d);
    for (int line = 0; kPrefetch && line < kReads; ++line)
      hwy::Prefetch(from + (line + 32) * kLine);
    for (size_t i = 0; i < kReads * kLine; i += hn::Lanes(d))
      mixed = hn::Xor(mixed, hn::Load(d, from + i));
    for (int i = 0; i < kWrites * kLine; i += hn::Lanes(d)) {
      kStream ? hn::Stream(mixed, d, to + i) : hn::Store(mixed, d, to + i);
    }
    all = hn::Xor(all, mixed);
  }
  hwy::FlushStream();
  return hn::ReduceSum(d, all);
}

using Loop = uint64_t (*)(const uint64_t*, uint64_t*, int64_t);

template <int kReads, int kWrites>
std::vector<Loop> Variants() {
  return {MoveRounds<kReads, kWrites, false, false>, MoveRounds<kReads, kWrites, false, true>,
          MoveRounds<kReads, kWrites, true, false>, MoveRounds<kReads, kWrites, true, true>};
}

// Loops that read twelve lines a round.
std::vector<Loop> LoopsWriting(int64_t lines) {
  if (lines == 0) return Variants<12, 0>();
  if (lines == 3) return Variants<12, 3>();
  if (lines == 8) return Variants<12, 8>();
  if (lines == 12) return Variants<12, 12>();
  return {};
}

}  // namespace
}  // namespace stillgraph::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::bench {
namespace {

HWY_EXPORT(LoopsWriting);

using internal::Cut;

int Main(int argc, char** argv) {
  int64_t read, written, copies;
  double seconds;
  if (argc != 5 || !absl::SimpleAtoi(argv[1], &read) || !absl::SimpleAtoi(argv[2], &written) ||
      !absl::SimpleAtoi(argv[3], &copies) || !absl::SimpleAtod(argv[4], &seconds) || read < 1 ||
      copies < 1) {
    std::cerr << "usage: time_memory READ WRITE COPIES SECONDS\n";
    return 2;
  }
  const int64_t lines_written = (12 * written + read / 2) / read;
  const auto loops = HWY_DYNAMIC_DISPATCH(LoopsWriting)(lines_written);
  // Each copy has a source and a target, so that in a cold run both are cold.
  std::vector<std::shared_ptr<std::byte>> buffers;
  for (int64_t i = 0; i < 2 * copies; ++i) {
    buffers.push_back(internal::Allocate(read + (4 << 10)).value_or(nullptr));
    if (buffers.back() == nullptr || loops.empty()) {
      std::cerr << "no memory, or no loop for this ratio of reads to writes\n";
      return 1;
    }
    auto* const words = reinterpret_cast<uint64_t*>(buffers.back().get());
    std::iota(words, words + read / 8, i * read);
  }

  internal::ThreadPool pool(kThreads);
  double best = INFINITY;
  const auto time = [&](int tasks, int64_t total, const auto& move) {
    int64_t call = 0;
    const auto run = [&] {
      const auto* const pair = &buffers[2 * (call++ % copies)];
      pool.Run(tasks, [&](int task, int) {
        const int64_t begin = Cut(total, task, tasks);
        move(pair[0].get(), pair[1].get(), begin, Cut(total, task + 1, tasks) - begin);
      });
    };
    best = std::min(best, BestMedianMilliseconds(seconds / 4, run));
  };
  for (const int tasks : {kThreads, 16 * kThreads}) {
    for (const auto loop : loops) {
      time(tasks, read / (12 * 64),
           [&](std::byte* from, std::byte* to, int64_t first, int64_t rounds) {
             loop(reinterpret_cast<const uint64_t*>(from + first * 12 * 64),
                  reinterpret_cast<uint64_t*>(to + first * lines_written * 64), rounds);
           });
    }
  }
  time(kThreads, (read + written) / 2,
       [](std::byte* from, std::byte* to, int64_t first, int64_t bytes) {
         std::memcpy(to + first, from + first, bytes);
       });
  std::cout << best << '\n';
  return 0;
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) { return stillgraph::bench::Main(argc, argv); }
#endif
