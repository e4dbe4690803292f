// How many threads this process can keep busy.
#pragma once

#include <optional>
#include <string>

namespace stillgraph::internal {

// The processors in the affinity mask, or fewer if the cgroup's quota says so.
int UsableProcessors();

// The tightest quota, in processors and rounded up, of the process's cgroup and its ancestors, in
// version 1 or 2. `membership` is the path of /proc/self/cgroup, and `mount` of /sys/fs/cgroup.
std::optional<int> CgroupQuota(const std::string& membership, const std::string& mount);

}  // namespace stillgraph::internal
