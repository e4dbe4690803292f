// Highway comes only as a shared library, so the C library, which loads none, defines the two
// functions that choose a target. Arm has only one target, and calls neither.
#include "hwy/targets.h"
#include "stillgraph/tools/package/standalone/cpu_targets.h"

namespace hwy {

int64_t SupportedTargets() { return stillgraph::package::DetectTargets(); }

ChosenTarget& GetChosenTarget() {
  static constinit ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy
