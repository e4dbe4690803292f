#include "stillgraph/engine/runtime/internal/arenas.h"

#include <algorithm>
#include <numeric>

namespace stillgraph::internal {

std::vector<int> AssignArenas(const Compilation& compilation) {
  const std::vector<CompiledPhase>& phases = compilation.phases;
  const auto count = static_cast<int>(phases.size());
  std::vector<int> arenas(count);
  std::iota(arenas.begin(), arenas.end(), 0);
  if (compilation.device.accelerator() != nullptr ||
      std::ranges::none_of(phases, [](const Phase& phase) { return phase.kernel >= 0; }))
    return arenas;

  // Only the phases of one segment run in a fixed order, so what another reads lives to the end.
  std::vector<int> last_reader = arenas;
  const auto read = [&](Phase::Source source, int reader) {
    if (source.phase >= 0) last_reader[source.phase] = std::max(last_reader[source.phase], reader);
  };
  for (const Segment& segment : compilation.segments) {
    for (const Phase::Source operand : segment.operands) read(operand, count);
  }
  for (int at = 0; at < count; ++at) {
    for (const Phase::Source source : phases[at].sources) {
      const bool is_near = source.phase >= 0 && phases[source.phase].segment == phases[at].segment;
      read(source, is_near ? at : count);
    }
  }

  std::vector<int> unused;
  std::vector<std::vector<int>> freed_after(count + 1);
  for (int at = 0; at < count; ++at) {
    if (at > 0 && phases[at].segment != phases[at - 1].segment) unused.clear();
    if (!unused.empty()) {
      arenas[at] = unused.back();
      unused.pop_back();
    }
    freed_after[last_reader[at]].push_back(arenas[at]);
    unused.insert(unused.end(), freed_after[at].begin(), freed_after[at].end());
  }
  return arenas;
}

}  // namespace stillgraph::internal
