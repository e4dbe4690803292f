#include "stillgraph/tools/reference/op_support.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/ascend/lowering/graph_check.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/tools/reference/op_samples.h"

namespace stillgraph::reference {
namespace {

using internal::OpDef;

void AddDType(DType dtype, const std::vector<Graph>& samples, const Runner& runner,
              Support& support) {
  std::set<std::string> reasons;
  if (runner.chip != nullptr) {
    for (const Graph& sample : samples) {
      for (const auto& refused : internal::ascend::RefusedNodes(sample, *runner.chip))
        reasons.insert(refused.reason);
    }
  }
  if (reasons.empty()) support.dtypes.push_back(dtype);
  for (const std::string& reason : reasons) {
    const auto same = std::ranges::find(support.refusals, reason, &Refusal::reason);
    if (same == support.refusals.end()) {
      support.refusals.push_back({{dtype}, reason});
    } else {
      same->dtypes.push_back(dtype);
    }
  }
}

}  // namespace

std::vector<Runner> AllRunners() {
  std::vector<Runner> runners = {{"cpu"}, {"cuda"}};
  for (const auto& chip : internal::ascend::kChips)
    runners.push_back({std::string(chip.name), &chip});
  return runners;
}

OpSupport SupportOf(const OpDef& op, absl::Span<const Runner> runners) {
  OpSupport support{.runners = std::vector<Support>(runners.size())};
  for (const DType dtype : internal::kAllDTypes) {
    const std::vector<Graph> samples = SamplesOf(op, dtype);
    if (samples.empty()) continue;
    support.accepted.push_back(dtype);
    for (size_t i = 0; i < runners.size(); ++i)
      AddDType(dtype, samples, runners[i], support.runners[i]);
  }
  return support;
}

}  // namespace stillgraph::reference
