#include "stillgraph/engine/inspect/profile/describe_plan.h"

#include <ostream>
#include <utility>

#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/engine/inspect/profile/plan_steps.h"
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

// The bytes of a run, if there is a size for every symbol and values decide none.
absl::StatusOr<Json> Peak(const std::shared_ptr<const Compilation>& compilation,
                          const Bindings& dims) {
  if (compilation->has_control_flow()) return nullptr;
  if (dims.empty() && !Feeds(*compilation).StandIns({}).ok()) return nullptr;
  const std::vector<std::pair<std::string_view, int64_t>> sizes(dims.begin(), dims.end());
  SG_ASSIGN_OR_RETURN(const Runner::Needs needs, Runner(compilation).NeedsAt(sizes));
  return needs.working + needs.outputs;
}

}  // namespace

absl::StatusOr<Json> DescribePlan(const Graph& graph, const Device& device,
                                  const std::vector<std::string>& fetches,
                                  const NamedTensors& given, const std::vector<std::string>& sizes,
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
  const PlanDescriber describer(*compilation->graph);
  Json steps = Json::array();
  Dim arena = 0, fetched = 0;
  for (int segment = -1; const int number : compilation->PhasesInOrder()) {
    const Phase& phase = compilation->phases[number];
    const Plan plan = MakePlan(phase.program, device.backend().target());
    if (compilation->has_control_flow() && std::exchange(segment, phase.segment) != phase.segment) {
      steps.push_back(
          {{"kind", "segment"}, {"repeats", compilation->segments[segment].loop != kOmitted}});
    }
    for (Json& step : describer.Steps(phase.program, plan)) steps.push_back(std::move(step));
    for (const Dim& slot : plan.slots) arena = arena + slot;
    for (size_t i = 0; i < phase.fetches.size(); ++i) {
      const TensorType& type = phase.program[phase.program.outputs[i]].type;
      Dim& total = phase.fetches[i] == Phase::kNotFetched ? arena : fetched;
      total = total + BytesOf(type);
    }
    Json symbols = Json::array();
    for (const Phase::Measured& measured : phase.measured)
      symbols.push_back(measured.measure.symbol);
    if (!symbols.empty()) steps.push_back({{"kind", "measure"}, {"symbols", symbols}});
  }
  SG_ASSIGN_OR_RETURN(const Json peak, Peak(compilation, dims));
  return Json{
      {"steps", steps},
      {"bytes",
       {{"between_steps", arena.ToString()}, {"fetches", fetched.ToString()}, {"peak", peak}}}};
}

}  // namespace stillgraph::inspect
