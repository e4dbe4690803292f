#include "stillgraph/engine/backends/cpu/threads/processors.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

// An unlimited quota is written as "max" or -1, and both fail the test at the end.
std::optional<int> QuotaIn(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (std::ifstream version2(folder + "/cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>(DivideUp(quota, period), INT32_MAX);
}

}  // namespace

std::optional<int> CgroupQuota(const std::string& membership, const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || !fields[2].starts_with("/")) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    const std::string root = fields[1].empty() ? mount : mount + "/cpu";
    for (std::string path = fields[2];; path.resize(path.rfind('/'))) {
      if (const std::optional<int> quota = QuotaIn(root + path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.empty()) break;
    }
  }
  return tightest;
}

int UsableProcessors() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  const int quota = CgroupQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed);
  return std::max(1, std::min(allowed, quota));
}

}  // namespace stillgraph::internal
