// For a profiler: what the steps of an Instance are, and when each of them ran.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph::internal {

struct Plan;

// A step of a back end that has no Plan.
struct UnfusedStep {
  std::string_view name;
  Sizes sizes;  // Of its result.
  int node;
  int64_t bytes;  // Read and written.
};

using StepList = std::variant<const Plan*, std::vector<UnfusedStep>>;

struct StepLog {
  using Clock = std::chrono::steady_clock;

  struct Span {
    int step;
    int pass;  // Of a row loop, on one block; or -1.
    Clock::time_point begin, end;
  };
  struct alignas(kCacheLine) Worker {
    std::vector<Span> passes;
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
  // Within the step that is being timed.
  StepTimer(StepLog* log, int pass, int worker) {
    if (log != nullptr) [[unlikely]]
      span_ = Begin(log->workers[worker].passes, log->steps.back().step, pass);
  }
  StepTimer(const StepTimer&) = delete;
  StepTimer& operator=(const StepTimer&) = delete;
  ~StepTimer() {
    if (span_ != nullptr) [[unlikely]]
      span_->end = StepLog::Clock::now();
  }

 private:
  [[gnu::noinline]] static StepLog::Span* Begin(std::vector<StepLog::Span>& spans, int step,
                                                int pass) {
    StepLog::Span& span = spans.emplace_back(StepLog::Span{step, pass});
    span.begin = StepLog::Clock::now();
    return &span;
  }

  StepLog::Span* span_ = nullptr;
};

}  // namespace stillgraph::internal
