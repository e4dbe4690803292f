#include <algorithm>
#include <iostream>
#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/listing.h"
#include "stillgraph/engine/inspect/picture/dot.h"
#include "stillgraph/engine/inspect/profile/describe_plan.h"
#include "stillgraph/engine/inspect/profile/step_json.h"
#include "stillgraph/engine/runtime/internal/step_text.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

void ShowListing(const Graph& graph, std::ostream& out) {
  std::string_view last_heading;
  inspect::ListGraph(graph, [&](std::string_view heading, std::string_view line) {
    if (std::exchange(last_heading, heading) != heading)
      out << Styled{Styled::kBold, heading} << '\n';
    out << "  " << line << '\n';
  });
}

void ShowPlan(const inspect::PlanReport& plan, std::ostream& out) {
  const auto& [steps, arena_bytes, fetch_bytes] = plan.outline;
  const char* const unknown = std::ranges::count(steps, "segment", &Profile::Step::kind) > 0
                                  ? "known only in a run"
                                  : "give each symbol a --dim";
  out << Styled{Styled::kBold, "steps"} << '\n'
      << internal::LinesOf(steps, "  ") << Styled{Styled::kBold, "bytes"}
      << "\n  between steps: " << arena_bytes << "\n  fetches: " << fetch_bytes
      << "\n  peak, with scratch: " << (plan.peak_bytes ? absl::StrCat(*plan.peak_bytes) : unknown)
      << '\n';
}

Json PlanAsJson(const inspect::PlanReport& plan) {
  return {{"steps", inspect::StepsAsJson(plan.outline.steps)},
          {"bytes",
           {{"between_steps", plan.outline.arena_bytes.ToString()},
            {"fetches", plan.outline.fetch_bytes.ToString()},
            {"peak", plan.peak_bytes ? Json(*plan.peak_bytes) : Json()}}}};
}

class Show : public Command {
  Usage Describe() override {
    Usage usage{"show",
                "List a graph's feeds, nodes and fetches, with their types",
                {"model.txtpb", "model.txtpb --plan --dim rows=1000",
                 "model.txtpb --dot | dot -Tsvg > model.svg"},
                {GraphFlag(&graph_),
                 JsonFlag(&json_),
                 {"--plan", &plan_, "", "List the fused steps and the peak memory on the CPU"},
                 Flag{"--dot", &dot_, "", "Draw the graph and its fused steps, for Graphviz"}
                     .Excluding("--plan")
                     .Excluding("--json"),
                 FetchFlag(&fetches_),
                 device_.ThreadsFlag().Needing("--plan")}};
    for (Flag& flag : feeds_.Flags()) usage.flags.push_back(std::move(flag).Needing("--plan"));
    return usage.Add(load_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    if (!fetches_.empty() && !plan_ && !dot_) return WrongUsage("--fetch requires --plan or --dot");
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(Graph graph,
                        plan_ ? load_.OpenSymbolic(graph_, inputs) : load_.Open(graph_, inputs));
    SG_ASSIGN_OR_RETURN(graph, AsFed(graph, feeds_));
    if (dot_) return inspect::WriteDot(graph, fetches_, out);
    if (plan_) {
      SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
      SG_ASSIGN_OR_RETURN(const NamedTensors given, ReadFeeds(graph, feeds_));
      SG_ASSIGN_OR_RETURN(
          const inspect::PlanReport plan,
          inspect::DescribePlan(graph, device, fetches_, given, load_.dims, std::cerr));
      json_ ? WriteJson(PlanAsJson(plan), out) : ShowPlan(plan, out);
      return absl::OkStatus();
    }
    json_ ? WriteJson(inspect::GraphAsJson(graph), out) : ShowListing(graph, out);
    return absl::OkStatus();
  }

  std::string graph_;
  std::vector<std::string> fetches_;
  FeedFlags feeds_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false, plan_ = false, dot_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeShow() { return std::make_unique<Show>(); }

}  // namespace stillgraph::cli
