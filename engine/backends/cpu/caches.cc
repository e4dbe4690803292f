#include "stillgraph/engine/backends/cpu/caches.h"

#include <algorithm>
#include <bit>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/made_once.h"

namespace stillgraph::internal {
namespace {

template <class T>
T ValueIn(const std::string& file) {
  T value{};
  std::ifstream(file) >> value;
  return value;
}

// A mask is hexadecimal, with commas between its words.
int ProcessorsIn(const std::string& mask) {
  int count = 0;
  for (const char digit : mask) {
    if (absl::ascii_isxdigit(digit))
      count += std::popcount(std::stoul(std::string{digit}, nullptr, 16));
  }
  return std::max(count, 1);
}

int64_t Fit(int64_t amount, int64_t cache, int64_t usual) {
  return amount / (cache >= usual ? 1 : 2 * cache >= usual ? 2 : 4);
}

}  // namespace

Caches ReadCaches(const std::string& folder) {
  constexpr int kMaxCaches = 8;
  Caches caches;
  int threads_of_core = 1;
  for (int index = 0; index < kMaxCaches; ++index) {
    const std::string at = absl::StrCat(folder, "/index", index, "/");
    const int64_t bytes = int64_t{ValueIn<int>(at + "size")} << 10;
    if (bytes <= 0 || ValueIn<std::string>(at + "type") == "Instruction") continue;
    const int level = ValueIn<int>(at + "level");
    const int sharing = ProcessorsIn(ValueIn<std::string>(at + "shared_cpu_map"));
    if (level == 1) {
      caches.l1 = bytes;
      threads_of_core = sharing;
    }
    if (level == 2) caches.l2 = bytes / std::max(sharing / threads_of_core, 1);
    if (level == 3) caches.l3 = bytes;
  }
  return caches;
}

Caches& MachineCaches() {
  return MadeOnce([] { return ReadCaches("/sys/devices/system/cpu/cpu0/cache"); });
}

int64_t FitL1(int64_t amount) { return Fit(amount, MachineCaches().l1, Caches().l1); }
int64_t FitL2(int64_t amount) { return Fit(amount, MachineCaches().l2, Caches().l2); }

}  // namespace stillgraph::internal
