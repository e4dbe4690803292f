// For a profiler: what the steps of an Instance are, and when each of them ran.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph::internal {

struct Plan;

// A step of a back end that has no Plan.
struct UnfusedStep {
  std::string_view name;
  Sizes sizes;  // The sizes of its result.
  int node;
  int64_t bytes;  // The bytes that it reads and writes.
};

using StepList = std::variant<const Plan*, std::vector<UnfusedStep>>;

struct StepLog {
  using Clock = std::chrono::steady_clock;

  struct Span {
    int step;
    int group;  // In a row loop, the fusion group that ran on one block; or -1.
    Clock::time_point begin, end;
  };
  struct alignas(kCacheLine) Worker {
    std::vector<Span> groups;
  };

  std::vector<Span> steps;
  std::vector<Worker> workers;
};

// Logs its own lifetime, if there is a log.
class StepTimer {
 public:
  StepTimer(StepLog* log, int step) {
    if (log != nullptr) [[unlikely]]
      span_ = Begin(log->steps, step, -1);
  }
  // Times one fusion group of the row loop that is being timed.
  StepTimer(StepLog* log, int group, int worker) {
    if (log != nullptr) [[unlikely]]
      span_ = Begin(log->workers[worker].groups, log->steps.back().step, group);
  }
  StepTimer(const StepTimer&) = delete;
  StepTimer& operator=(const StepTimer&) = delete;
  ~StepTimer() {
    if (span_ != nullptr) [[unlikely]]
      span_->end = StepLog::Clock::now();
  }

 private:
  [[gnu::noinline]] static StepLog::Span* Begin(std::vector<StepLog::Span>& spans, int step,
                                                int group) {
    StepLog::Span& span = spans.emplace_back(StepLog::Span{step, group});
    span.begin = StepLog::Clock::now();
    return &span;
  }

  StepLog::Span* span_ = nullptr;
};

}  // namespace stillgraph::internal
