// libFuzzer's way in to a target.
//
// If STILLGRAPH_FUZZ_EDGES names a file, that gets a line for each instrumented edge: its address
// in the program, and whether any input took it. libFuzzer itself reports only the total.
#include <dlfcn.h>

#include <cstdint>
#include <fstream>
#include <vector>

#include "stillgraph/tests/fuzz/target.h"

struct Edge {
  const char* address;
  uintptr_t flags;
};

// The linker names the ends of the compiler's two tables, which run side by side.
extern const uint8_t kCounters[] asm("__start___sancov_cntrs");
extern const uint8_t kCountersEnd[] asm("__stop___sancov_cntrs");
extern const Edge kEdges[] asm("__start___sancov_pcs");

namespace {

class EdgeLog {
 public:
  ~EdgeLog() {
    Dl_info program;
    if (path_ == nullptr || dladdr(kEdges, &program) == 0) return;
    std::ofstream file(path_);
    for (size_t i = 0; i < taken_.size(); ++i) {
      file << kEdges[i].address - static_cast<const char*>(program.dli_fbase) << " "
           << (taken_[i] != 0) << "\n";
    }
  }

  // libFuzzer clears the counters before each input.
  __attribute__((no_sanitize("address"))) void NoteInput() {
    for (size_t i = 0; path_ != nullptr && i < taken_.size(); ++i) taken_[i] |= kCounters[i];
  }

 private:
  const char* const path_ = std::getenv("STILLGRAPH_FUZZ_EDGES");
  std::vector<uint8_t> taken_ = std::vector<uint8_t>(kCountersEnd - kCounters);
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static EdgeLog log;
  stillgraph::fuzz::TryInput({data, size});
  log.NoteInput();
  return 0;
}
