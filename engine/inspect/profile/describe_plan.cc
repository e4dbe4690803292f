#include "stillgraph/engine/inspect/profile/describe_plan.h"

#include <ostream>
#include <utility>

#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/engine/inspect/settled.h"
#include "stillgraph/engine/runtime/internal/runner.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

// A run that leaves out a feed of a fixed shape folds its default.
std::vector<std::string> UsualFeeds(const Graph& graph, const std::vector<std::string>& fetches) {
  const std::vector<bool> needed = NeededFor(graph, fetches).placeholders;
  std::vector<std::string> names;
  for (size_t i = 0; const PlaceholderInfo& placeholder : graph.placeholders()) {
    if (needed[i++] && !HasFixedDefault(placeholder)) names.push_back(placeholder.name);
  }
  return names;
}

absl::StatusOr<std::optional<int64_t>> Peak(const std::shared_ptr<const Compilation>& compilation,
                                            const Bindings& dims) {
  if (compilation->has_control_flow()) return std::nullopt;
  if (dims.empty() && !Feeds(*compilation).StandIns({}).ok()) return std::nullopt;
  const std::vector<std::pair<std::string_view, int64_t>> sizes(dims.begin(), dims.end());
  SG_ASSIGN_OR_RETURN(const Runner::Needs needs, Runner(compilation).NeedsAt(sizes));
  return needs.working + needs.outputs;
}

}  // namespace

absl::StatusOr<PlanReport> DescribePlan(const Graph& graph, const Device& device,
                                        const std::vector<std::string>& fetches,
                                        const NamedTensors& given,
                                        const std::vector<std::string>& sizes,
                                        std::ostream& notes) {
  SG_ASSIGN_OR_RETURN(const Bindings dims, ParseDims(graph, sizes));
  SG_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChooseFetches(graph, fetches));
  const auto compiled = Compilation::Make(graph, device, {UsualFeeds(graph, chosen), fetches});
  if (!given.empty() || DetailsOf(compiled.status()).kind == ErrorDetails::kNeedsRecompiling) {
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds,
                        CompleteFeeds(graph, fetches, given, sizes, notes));
    if (feeds.size() > given.size())
      notes << "note: the plan depends on the feeds; those not given with -i are made up\n";
    Executor executor(device);
    SG_ASSIGN_OR_RETURN(const Graph settled, Settled(graph, fetches, feeds, executor));
    return DescribePlan(settled, device, chosen, {}, {}, notes);
  }
  SG_ASSIGN_OR_RETURN(const auto compilation, compiled);
  SG_ASSIGN_OR_RETURN(const std::optional<int64_t> peak, Peak(compilation, dims));
  return PlanReport{OutlineOf(*compilation), peak};
}

}  // namespace stillgraph::inspect
