#include "absl/strings/str_format.h"
#include "stillgraph/engine/backends/cpu/processors.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/runtime/rounds.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/feeds.h"
#include "stillgraph/tools/cli/input_files.h"
#include "stillgraph/tools/cli/made_up_feeds.h"
#include "stillgraph/tools/cli/profile.h"
#include "stillgraph/tools/cli/terminal.h"
#include "stillgraph/tools/cli/timing.h"
#include "stillgraph/tools/cli/trace.h"

namespace stillgraph::cli {
namespace {

using internal::Compilation;
using internal::Runner;

// The inside of a Context, with its feeds on the device and its outputs kept.
class FastPath {
 public:
  FastPath(const Graph& graph, const Device& device, const std::vector<std::string>& fetches)
      : graph_(graph), device_(device), fetches_(internal::FetchesOf(graph, fetches)) {}

  // Runs once from a fresh start.
  absl::Status Start(const NamedTensors& feeds) {
    std::vector<std::string> names;
    feeds_.clear();
    for (const auto& [name, tensor] : feeds) {
      names.push_back(name);
      SG_ASSIGN_OR_RETURN(feeds_.emplace_back(), internal::Within("feed " + internal::Quoted(name),
                                                                  tensor.ToDevice(device_)));
    }
    // In rounds, as an Executor does. Only the last is timed afterwards.
    compile_us_ = 0;
    for (internal::Specialisation known; true;) {
      const Clock::time_point start = Clock::now();
      SG_ASSIGN_OR_RETURN(compilation_,
                          Compilation::MakeFor(known, graph_, device_, {names, fetches_}));
      compile_us_ += MicrosecondsSince(start);
      outputs_.assign(compilation_->fetches.size(), Tensor());
      const Clock::time_point compiled = Clock::now();
      runner_ = std::make_unique<Runner>(compilation_);
      const absl::Status status = Run();
      first_run_us_ = MicrosecondsSince(compiled);
      SG_ASSIGN_OR_RETURN(const internal::Specialisation news,
                          NewsFrom(*runner_, status, outputs_));
      if (news.empty()) return absl::OkStatus();
      known.Add(news);
    }
  }

  // It returns when the device is done.
  absl::Status Run() {
    internal::Interruption never;
    return runner_->Run(feeds_, absl::MakeSpan(outputs_), never);
  }

  absl::StatusOr<Profile> TakeProfile(double timed_us) {
    return Profile::Take(*compilation_->graph, *runner_, [&] { return Run(); }, timed_us);
  }

  double compile_us() const { return compile_us_; }
  double first_run_us() const { return first_run_us_; }

 private:
  const Graph graph_;
  const Device device_;
  const std::vector<std::string> fetches_;
  std::shared_ptr<const Compilation> compilation_;
  std::unique_ptr<Runner> runner_;
  std::vector<Tensor> feeds_, outputs_;
  double compile_us_ = 0, first_run_us_ = 0;
};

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
                 {"load_us", RoundedTime(load_us)},
                 {"compile_us", RoundedTime(compile_us)},
                 {"first_run_us", RoundedTime(first_run_us)},
                 {"min_us", RoundedTime(steady.min_us)},
                 {"p50_us", RoundedTime(steady.p50_us)},
                 {"p99_us", RoundedTime(steady.p99_us)},
                 {"mean_us", RoundedTime(steady.mean_us)},
                 {"runs", steady.runs},
                 {"runs_per_sample", steady.runs_per_sample}};
    for (const auto& [name, type, made_up] : feeds) {
      Json& feed = json["feeds"].emplace_back(Json{{"name", name}});
      feed.update(TypeAsJson(type));
      feed["made_up"] = made_up;
    }
    if (profile) json["steps"] = profile->AsJson();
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
      return out << absl::StrFormat("  %-9s  %7s", label, FormatTime(us));
    };
    row("load", load_us) << '\n';
    row("compile", compile_us) << '\n';
    row("first run", first_run_us) << '\n';
    row("min", steady.min_us) << '\n';
    row("p50", steady.p50_us) << " of " << internal::Counted(steady.runs, "run");
    if (steady.runs_per_sample > 1) out << ", timed " << steady.runs_per_sample << " at a time";
    out << '\n';
    row("p99", steady.p99_us) << '\n';
    if (profile) profile->WriteTable(out << '\n');
  }

  std::string device;
  int64_t threads = 1;
  std::vector<Feed> feeds;
  double load_us = 0, compile_us = 0, first_run_us = 0;
  Timing steady;
  std::optional<Profile> profile;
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
         DimFlag(&dims_),
         {"--seconds", Flag::Number<double>{&seconds_, 0, 86400}, "S",
          "How long to go on running it; by default 1"},
         {"--profile", &profile_, "", "Also give each step's time and GB/s"},
         {"--trace", &trace_, "FILE", "Profile, and save a run as a trace that Perfetto opens"}}};
    return usage.Add(feeds_.Flags()).Add(device_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
    InputFiles inputs;
    Report report{device.name()};
    if (device.name() == "cpu")
      report.threads = device_.threads.value_or(internal::UsableProcessors());
    const Clock::time_point start = Clock::now();
    SG_ASSIGN_OR_RETURN(const Graph graph, inputs.Open(graph_));
    report.load_us = MicrosecondsSince(start);
    std::unique_ptr<internal::NewFile> trace;
    if (trace_) {
      SG_ASSIGN_OR_RETURN(const std::vector<FeedSource> sources, SourcesOf(graph, feeds_));
      for (const FeedSource& source : sources) inputs.Add(source.text);
      SG_RETURN_IF_ERROR(inputs.CheckSparedBy("--trace", *trace_));
      SG_ASSIGN_OR_RETURN(trace, internal::NewFile::Create(*trace_));
    }
    SG_ASSIGN_OR_RETURN(const NamedTensors given, ReadFeeds(graph, feeds_));
    SG_RETURN_IF_ERROR(BlamingDevice(Measure(graph, device, given, report)));
    if (trace) SG_RETURN_IF_ERROR(WriteTrace(*report.profile, device.name(), *trace));
    json_ ? WriteJson(report.AsJson(), out) : report.WriteText(out);
    return absl::OkStatus();
  }

  absl::Status Measure(const Graph& graph, const Device& device, const NamedTensors& given,
                       Report& report) const {
    FastPath path(graph, device, fetches_);
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds,
                        CompleteFeeds(graph, fetches_, given, dims_,
                                      [&](const NamedTensors& all) { return path.Start(all); }));
    for (const auto& [name, tensor] : feeds)
      report.feeds.push_back({name, tensor.type(), report.feeds.size() >= given.size()});
    report.compile_us = path.compile_us();
    report.first_run_us = path.first_run_us();

    const double timed_us = seconds_.value_or(1) * 1e6;
    const double warm_us = path.first_run_us() < timed_us ? timed_us / 10 : 0;
    SG_ASSIGN_OR_RETURN(report.steady, TimeRuns([&] { return path.Run(); }, warm_us, timed_us));
    if (profile_ || trace_) {
      SG_ASSIGN_OR_RETURN(report.profile, path.TakeProfile(timed_us / 2));
    }
    return absl::OkStatus();
  }

  std::string graph_;
  std::optional<std::string> trace_;
  std::vector<std::string> fetches_, dims_;
  std::optional<double> seconds_;
  FeedFlags feeds_;
  DeviceFlags device_;
  bool json_ = false, profile_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeBench() { return std::make_unique<Bench>(); }

}  // namespace stillgraph::cli
