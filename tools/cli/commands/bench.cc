#include <iostream>

#include "absl/strings/str_format.h"
#include "stillgraph/engine/backends/cpu/threads/processors.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/engine/inspect/profile/step_json.h"
#include "stillgraph/engine/inspect/profile/timed_run.h"
#include "stillgraph/engine/inspect/profile/timing.h"
#include "stillgraph/engine/inspect/profile/trace.h"
#include "stillgraph/engine/runtime/internal/step_text.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

struct Report {
  struct Feed {
    std::string name;
    TensorType type;
    bool made_up;
  };

  Json AsJson() const {
    Json json = {{"device", device},
                 {"threads", threads},
                 {"feeds", Json::array()},
                 {"load_us", inspect::RoundedTime(load_us)},
                 {"compile_us", inspect::RoundedTime(compile_us)},
                 {"first_run_us", inspect::RoundedTime(first_run_us)},
                 {"min_us", inspect::RoundedTime(steady.min_us)},
                 {"p50_us", inspect::RoundedTime(steady.p50_us)},
                 {"p99_us", inspect::RoundedTime(steady.p99_us)},
                 {"mean_us", inspect::RoundedTime(steady.mean_us)},
                 {"runs", steady.runs},
                 {"runs_per_sample", steady.runs_per_sample}};
    for (const auto& [name, type, made_up] : feeds) {
      Json& feed = json["feeds"].emplace_back(Json{{"name", name}});
      feed.update(TypeAsJson(type));
      feed["made_up"] = made_up;
    }
    if (!profile) return json;
    double total_us = 0;
    for (const Profile::Step& step : profile->medians.steps) total_us += step.microseconds;
    json["steps"] = inspect::StepsAsJson(profile->medians.steps, total_us);
    json["ops"] = Json::array();
    for (const auto& [op, us] : profile->medians.ByOp())
      json["ops"].push_back({{"op", op}, {"us", inspect::RoundedTime(us)}});
    return json;
  }

  void WriteText(std::ostream& out) const {
    if (!feeds.empty()) out << Styled{Styled::kBold, "feeds"} << '\n';
    for (const auto& [name, type, made_up] : feeds)
      out << absl::StrCat("  ", name, ": ", type, made_up ? ", made up\n" : "\n");
    std::string heading = "times on " + device;
    if (device == "cpu") absl::StrAppend(&heading, ", ", internal::Counted(threads, "thread"));
    out << Styled{Styled::kBold, heading} << '\n';
    const auto row = [&](std::string_view label, double us) -> std::ostream& {
      return out << absl::StrFormat("  %-9s  %7s", label, internal::FormatTime(us));
    };
    row("load", load_us) << '\n';
    row("compile", compile_us) << '\n';
    row("first run", first_run_us) << '\n';
    row("min", steady.min_us) << '\n';
    row("p50", steady.p50_us) << " of " << internal::Counted(steady.runs, "run");
    if (steady.runs_per_sample > 1) out << ", timed " << steady.runs_per_sample << " at a time";
    out << '\n';
    row("p99", steady.p99_us) << '\n';
    if (profile) out << '\n' << profile->medians.ToString();
  }

  std::string device;
  int64_t threads = 1;
  std::vector<Feed> feeds;
  double load_us = 0, compile_us = 0, first_run_us = 0;
  inspect::Timing steady;
  std::optional<inspect::MedianProfile> profile;
};

class Bench : public Command {
  Usage Describe() override {
    Usage usage{
        "bench",
        "Time a graph, on made-up feeds if need be",
        {"model.txtpb --dim rows=100", "model.txtpb -i image=photo.jpg --threads 1 --json",
         "model.txtpb --profile --trace trace.json"},
        {GraphFlag(&graph_),
         FetchFlag(&fetches_),
         JsonFlag(&json_),
         {"--seconds", Flag::Number<double>{&seconds_, 0, 86400}, "S",
          "How long to go on running it; by default 1"},
         {"--profile", &profile_, "", "Also give the time of each step and of each op"},
         {"--trace", &trace_, "FILE", "Profile, and save a run as a trace that Perfetto opens"}}};
    return usage.Add(load_.Flags()).Add(feeds_.Flags()).Add(device_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
    InputFiles inputs;
    Report report{device.name()};
    if (device.name() == "cpu")
      report.threads = device_.threads.value_or(internal::UsableProcessors());
    const inspect::Clock::time_point start = inspect::Clock::now();
    SG_ASSIGN_OR_RETURN(Graph graph, load_.OpenSymbolic(graph_, inputs));
    report.load_us = inspect::MicrosecondsSince(start);
    SG_ASSIGN_OR_RETURN(graph, AsFed(graph, feeds_));
    std::unique_ptr<internal::NewFile> trace;
    if (trace_) {
      SG_ASSIGN_OR_RETURN(const std::vector<FeedSource> sources, SourcesOf(graph, feeds_));
      for (const FeedSource& source : sources) inputs.Add(source.text);
      SG_RETURN_IF_ERROR(inputs.CheckSparedBy("--trace", *trace_));
      SG_ASSIGN_OR_RETURN(trace, internal::NewFile::Create(*trace_));
    }
    SG_ASSIGN_OR_RETURN(const NamedTensors given, ReadFeeds(graph, feeds_));
    SG_RETURN_IF_ERROR(BlamingDevice(Measure(graph, device, given, report)));
    if (trace) SG_RETURN_IF_ERROR(inspect::WriteTrace(*report.profile, device.name(), *trace));
    json_ ? WriteJson(report.AsJson(), out) : report.WriteText(out);
    return absl::OkStatus();
  }

  absl::Status Measure(const Graph& graph, const Device& device, const NamedTensors& given,
                       Report& report) const {
    inspect::TimedRun path(graph, device, fetches_);
    SG_ASSIGN_OR_RETURN(
        const NamedTensors feeds,
        inspect::CompleteFeeds(graph, fetches_, given, load_.dims, std::cerr,
                               [&](const NamedTensors& all) { return path.Start(all); }));
    for (const auto& [name, tensor] : feeds)
      report.feeds.push_back({name, tensor.type(), report.feeds.size() >= given.size()});
    report.compile_us = path.compile_us();
    report.first_run_us = path.first_run_us();

    const double timed_us = seconds_.value_or(1) * 1e6;
    const double warm_us = path.first_run_us() < timed_us ? timed_us / 10 : 0;
    SG_ASSIGN_OR_RETURN(report.steady,
                        inspect::TimeRuns([&] { return path.Run(); }, warm_us, timed_us));
    if (profile_ || trace_) {
      SG_ASSIGN_OR_RETURN(report.profile, path.TakeProfile(timed_us / 2));
    }
    return absl::OkStatus();
  }

  std::string graph_;
  std::optional<std::string> trace_;
  std::vector<std::string> fetches_;
  std::optional<double> seconds_;
  FeedFlags feeds_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false, profile_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeBench() { return std::make_unique<Bench>(); }

}  // namespace stillgraph::cli
