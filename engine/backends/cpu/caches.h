// The sizes of the processor's caches, from which blocks and tiles take theirs.
#pragma once

#include <cstdint>
#include <string>

namespace stillgraph::internal {

// In bytes. The defaults are the least for which the block sizes were tuned.
struct Caches {
  // One core's share of each.
  int64_t l1 = 32 << 10, l2 = 512 << 10;
  int64_t l3 = 0;  // The whole of it.
};

// `folder` is like /sys/devices/system/cpu/cpu0/cache. What it does not tell keeps its default.
// glibc's sysconf would not do, since on Arm it knows no sizes.
Caches ReadCaches(const std::string& folder);

// Those of the first core, which in a chip with two kinds is as a rule of the smaller. Only a test
// changes them.
Caches& MachineCaches();

// Shrinks an amount that suits the default cache to suit this machine's: to a half or a quarter.
// A larger cache leaves it as it is, since larger blocks were no faster there.
int64_t FitL1(int64_t amount);
int64_t FitL2(int64_t amount);

}  // namespace stillgraph::internal
