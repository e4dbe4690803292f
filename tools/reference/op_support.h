// The dtypes in which each device runs an op, found by asking the builder and the back ends.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::reference {

using DTypes = std::vector<DType>;  // In the order of the enum.

// A column of the table.
struct Runner {
  std::string name;  // "cpu", "cuda" or "910B".
  // Null for a device that runs whatever builds.
  const internal::ascend::Chip* chip = nullptr;
};

std::vector<Runner> AllRunners();

struct Refusal {
  DTypes dtypes;
  std::string reason;
};

struct Support {
  DTypes dtypes;
  std::vector<Refusal> refusals;
};

struct OpSupport {
  DTypes accepted;               // By the builder.
  std::vector<Support> runners;  // In the order in which they were given.
};

// A dtype counts only if every one of its samples runs.
OpSupport SupportOf(const internal::OpDef& op, absl::Span<const Runner> runners);

}  // namespace stillgraph::reference
