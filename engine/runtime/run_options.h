// What may differ from one run to the next, beside its feeds.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

namespace stillgraph {

struct Profile;

// A run looks at the first three between pieces of its work, which on the CPU take a few
// milliseconds at most, and on a GPU are up to 32 steps. It then returns Cancelled or
// DeadlineExceeded, with no thread left working. Compiling and binding new sizes are not cut short.
struct RunOptions {
  std::stop_token stop{};
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  // For a cancellation that has to be asked about, such as a signal or a dropped call. The caller's
  // own thread calls it after every 50 ms of the run, and true cancels.
  std::function<bool()> should_stop{};
  // Makes the random ops that have no seed of their own repeatable. Each still has its own values.
  std::optional<uint64_t> seed{};
  // If set, the run times its steps and puts them there, in place of what it held. Such a run
  // allocates, and waits for a device after each step.
  Profile* profile = nullptr;
};

}  // namespace stillgraph
