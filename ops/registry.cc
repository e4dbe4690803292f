#include "stillgraph/ops/registry.h"

#include <vector>

#include "absl/base/no_destructor.h"

namespace stillgraph::internal {

OpRegistry StandardOps() {
  static const absl::NoDestructor<std::vector<const OpDef*>> all([] {
    std::vector<const OpDef*> ops;
    for (const OpRegistry family : {ArithmeticOps(), CastOps(), ComparisonOps(), ImageOps(),
                                    ReductionOps(), SearchOps(), ShapeOps(), SparseOps()}) {
      ops.insert(ops.end(), family.begin(), family.end());
    }
    return ops;
  }());
  return *all;
}

}  // namespace stillgraph::internal
