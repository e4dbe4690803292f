#include <algorithm>
#include <iostream>
#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/listing.h"
#include "stillgraph/engine/inspect/picture/dot.h"
#include "stillgraph/engine/inspect/profile/describe_plan.h"
#include "stillgraph/engine/inspect/profile/plan_steps.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/graph_source.h"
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

void ShowPlan(const Json& plan, std::ostream& out) {
  out << Styled{Styled::kBold, "steps"} << '\n';
  for (const Json& step : plan["steps"]) {
    out << "  " << inspect::StepLine(step) << '\n';
    for (const Json& pass : step.value("steps", Json()))
      out << "    " << inspect::StepLine(pass) << '\n';
  }
  const Json& bytes = plan["bytes"];
  const auto is_segment = [](const Json& step) { return step["kind"] == "segment"; };
  const char* const unknown = std::any_of(plan["steps"].begin(), plan["steps"].end(), is_segment)
                                  ? "known only in a run"
                                  : "give each symbol a --dim";
  out << Styled{Styled::kBold, "bytes"}
      << "\n  between steps: " << bytes["between_steps"].get<std::string>()
      << "\n  fetches: " << bytes["fetches"].get<std::string>()
      << "\n  peak, with scratch: " << (bytes["peak"].is_null() ? unknown : bytes["peak"].dump())
      << '\n';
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
                 DimFlag(&sizes_).Needing("--plan"),
                 FetchFlag(&fetches_),
                 device_.ThreadsFlag().Needing("--plan")}};
    for (Flag& flag : feeds_.Flags()) usage.flags.push_back(std::move(flag).Needing("--plan"));
    return usage;
  }

  absl::Status Execute(std::ostream& out) override {
    if (!fetches_.empty() && !plan_ && !dot_) return WrongUsage("--fetch requires --plan or --dot");
    SG_ASSIGN_OR_RETURN(const Graph graph, OpenGraph(graph_));
    if (dot_) return inspect::WriteDot(graph, fetches_, out);
    if (plan_) {
      SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
      SG_ASSIGN_OR_RETURN(const NamedTensors given, ReadFeeds(graph, feeds_));
      SG_ASSIGN_OR_RETURN(const Json plan,
                          inspect::DescribePlan(graph, device, fetches_, given, sizes_, std::cerr));
      json_ ? WriteJson(plan, out) : ShowPlan(plan, out);
      return absl::OkStatus();
    }
    json_ ? WriteJson(inspect::GraphAsJson(graph), out) : ShowListing(graph, out);
    return absl::OkStatus();
  }

  std::string graph_;
  std::vector<std::string> fetches_, sizes_;
  FeedFlags feeds_;
  DeviceFlags device_;
  bool json_ = false, plan_ = false, dot_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeShow() { return std::make_unique<Show>(); }

}  // namespace stillgraph::cli
