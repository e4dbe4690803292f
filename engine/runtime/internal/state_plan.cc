#include "stillgraph/engine/runtime/internal/state_plan.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/growth.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<StatePlan::Entry> EntryFor(const GraphData& graph, const Device& device,
                                          const State& state) {
  SG_ASSIGN_OR_RETURN(const int placeholder, graph.FindPlaceholder(state.feed));
  SG_ASSIGN_OR_RETURN(const ValueId fetch, graph.FindFetch(state.fetch));
  StatePlan::Entry entry{graph.placeholders[placeholder], graph.TypeOf(fetch)};
  const Shape &now = entry.feed.type.shape, &next = entry.next.shape;
  const auto may_agree = [](const Dim& a, const Dim& b) {
    return !a.size() || !b.size() || a == b;
  };
  if (entry.feed.type.dtype != entry.next.dtype || graph.values[fetch].any_rank ||
      !std::ranges::equal(now, next, may_agree)) {
    return Invalid(Quoted(state.fetch), ", which is ", entry.next, ", cannot feed ",
                   Quoted(state.feed), ", which is ", entry.feed.type);
  }
  const absl::StatusOr<int> axis = GrowthAxis(graph, device, {state.feed, state.fetch});
  entry.grows = axis.ok();
  entry.length_axis = axis.value_or(-1);
  return entry;
}

// The one axis that each run adds to, or whose size values decide, as after an If; or -1.
int LengthAxis(const GraphData& graph, const StatePlan::Entry& entry,
               absl::Span<const PlaceholderInfo> others) {
  int found = -1;
  for (int axis = 0; axis < entry.next.shape.size(); ++axis) {
    const Dim& size = entry.feed.type.shape[axis];
    const auto has_it = [&](const PlaceholderInfo& other) {
      return std::ranges::count(other.type.shape, size) > 0;
    };
    if (size.size() || size == entry.next.shape[axis] || std::ranges::any_of(others, has_it))
      continue;
    // A size that is broadcast, or a window that slides, is no length to go back to.
    const Dim& next = entry.next.shape[axis];
    const std::vector<std::string> added = graph.RootsOf(next - size);
    const auto is_own = [&](const std::string& symbol) { return Dim(symbol) == size; };
    if (!graph.DependsOnValues(next) && std::ranges::any_of(added, is_own)) continue;
    if (std::exchange(found, axis) >= 0) return -1;
  }
  return found;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const StatePlan>> StatePlan::Make(const Graph& graph,
                                                                 const Device& device,
                                                                 CompileOptions& options) {
  const GraphData& data = *GraphAccess::Data(graph);
  auto plan = std::make_shared<StatePlan>();
  plan->derived = data.derived;
  std::vector<std::string> feeds, fetches;
  for (const State& state : options.state) {
    SG_ASSIGN_OR_RETURN(Entry entry, Within("state", EntryFor(data, device, state)));
    const auto is_same = [&](const Entry& other) { return other.feed.name == entry.feed.name; };
    if (std::ranges::any_of(plan->entries, is_same))
      return Invalid("state: ", Quoted(state.feed), " is listed twice");
    // Growth goes by name, so it would go to the first state that has this fetch.
    entry.grows &= std::ranges::count(fetches, state.fetch) == 0;
    if (entry.grows) options.in_place.push_back({entry.feed.name, state.fetch});
    feeds.push_back(entry.feed.name);
    fetches.push_back(state.fetch);
    plan->entries.push_back(std::move(entry));
  }

  const auto is_among = [](const std::vector<std::string>& names) {
    return [&names](const std::string& name) { return std::ranges::count(names, name) > 0; };
  };
  plan->fetches = FetchesOf(graph, options.fetches);
  if (!options.fetches.list() || options.fetches.list()->empty())
    std::erase_if(plan->fetches, is_among(fetches));
  fetches.insert(fetches.end(), plan->fetches.begin(), plan->fetches.end());
  if (options.feeds.list()) {
    plan->feeds = *options.feeds.list();
    if (const auto both = std::ranges::find_if(plan->feeds, is_among(feeds));
        both != plan->feeds.end())
      return Invalid("feed ", Quoted(*both), " is a state, which runs do not take");
  } else {
    SG_ASSIGN_OR_RETURN(plan->feeds, FeedsFor(graph, fetches));
    std::erase_if(plan->feeds, is_among(feeds));
  }
  for (const std::string& name : plan->feeds) {
    SG_ASSIGN_OR_RETURN(const int placeholder, data.FindPlaceholder(name));
    plan->placeholders.push_back(data.placeholders[placeholder]);
    feeds.push_back(name);
  }
  for (Entry& entry : plan->entries) {
    if (!entry.grows) entry.length_axis = LengthAxis(data, entry, plan->placeholders);
  }
  options.feeds = feeds;
  options.fetches = fetches;
  return plan;
}

}  // namespace stillgraph::internal
