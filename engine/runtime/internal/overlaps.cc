#include "stillgraph/engine/runtime/internal/overlaps.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {

OverlapCheck::OverlapCheck(const Compilation& compilation)
    : compilation_(compilation),
      last_(compilation.placeholders.size() + compilation.fetches.size()) {
  entries_.reserve(last_.size());
}

absl::Status OverlapCheck::CheckAnew(TensorList feeds, absl::Span<const Tensor> outputs) {
  passed_ = false;
  entries_.clear();
  for (int i = 0; i < feeds.size(); ++i) {
    // One that grows in place lies within its output.
    if (std::ranges::count(compilation_.grown_from, i) == 0)
      entries_.push_back({Extent(*feeds[i]), -1, i});
  }
  for (int i = 0; i < outputs.size(); ++i) {
    if (outputs[i].is_null()) continue;
    if (compilation_.constants.Overlaps(
            entries_.emplace_back(Entry{Extent(outputs[i]), i, -1}).extent)) {
      return Invalid("output ", Quoted(compilation_.fetches[i]),
                     ": overlaps a constant or default of the graph");
    }
  }
  // With the extents sorted by their beginnings, each need only be compared with the earlier one
  // that reaches furthest.
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.extent.begin; });
  const Entry* furthest = nullptr;
  for (const Entry& entry : entries_) {
    if (furthest && std::max(entry.output, furthest->output) >= 0 &&
        entry.extent.Overlaps(furthest->extent)) {
      return entry.output > furthest->output ? Refuse(entry, *furthest) : Refuse(*furthest, entry);
    }
    if (!furthest || entry.extent.end > furthest->extent.end) furthest = &entry;
  }
  passed_ = true;
  return absl::OkStatus();
}

absl::Status OverlapCheck::Refuse(const Entry& output, const Entry& other) const {
  return Invalid("output ", Quoted(compilation_.fetches[output.output]), ": overlaps ",
                 other.feed >= 0 ? "feed " + Quoted(compilation_.placeholder(other.feed).name)
                                 : "output " + Quoted(compilation_.fetches[other.output]));
}

}  // namespace stillgraph::internal
