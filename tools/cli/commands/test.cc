#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/inspect/names.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/tools/cli/commands/compare.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;
using internal::Within;

// The values to compare, in the order in which they were given.
class Expectations {
 public:
  // With `only`, those that are not among them are passed over.
  Expectations(const Graph& graph, const std::vector<std::string>& only)
      : graph_(graph), only_(only.begin(), only.end()) {}

  absl::Status AddValue(const FeedSource& source, const FeedFlags& flags) {
    SG_ASSIGN_OR_RETURN(const TensorType type, Within("--expect", graph_.TypeOf(source.name)));
    SG_ASSIGN_OR_RETURN(
        const Tensor tensor,
        Within("expected " + Quoted(source.name),
               ReadExpected(source.text, type, graph_.LabelsOf(source.name), flags, source.name)));
    if (IsResult(source.name) || !only_.empty()) return Add(source.name, tensor);
    return WrongUsage("--expect ", Quoted(source.name), " is no result but a feed or a constant; ",
                      "to compare it all the same, pass -f ", source.name);
  }

  absl::Status AddFile(const std::string& path) {
    SG_ASSIGN_OR_RETURN(const NamedTensors tensors, ReadNamedTensors(graph_, path));
    for (const auto& [name, tensor] : tensors) {
      if (!only_.empty() && !only_.contains(name)) continue;
      SG_RETURN_IF_ERROR(Within(path, graph_.TypeOf(name)).status());
      if (IsResult(name) || !only_.empty()) SG_RETURN_IF_ERROR(Add(name, tensor));
    }
    return absl::OkStatus();
  }

  const std::vector<std::string>& names() const { return names_; }
  const Tensor* Find(std::string_view name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : &found->second;
  }

 private:
  // Feeds and constants would pass, and prove nothing.
  bool IsResult(const std::string& name) const {
    return inspect::IsComputed(graph_, name) || std::ranges::count(graph_.fetches(), name) > 0;
  }

  absl::Status Add(const std::string& name, const Tensor& tensor) {
    if (!only_.empty() && !only_.contains(name)) return absl::OkStatus();
    if (!tensors_.emplace(name, tensor).second) return Invalid(Quoted(name), " is expected twice");
    names_.push_back(name);
    return absl::OkStatus();
  }

  const Graph graph_;
  const absl::flat_hash_set<std::string> only_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, Tensor> tensors_;
};

class Test : public Command {
  Usage Describe() override {
    Usage usage{"test",
                "Compare a graph's results with expected ones",
                {"model.txtpb --inputs feeds.npz --expect results.npz --rtol 1e-4",
                 "model.txtpb -i 'x=[1,2]' --expect 'y=[2,4]' --ulp 0 --device cuda"},
                {GraphFlag(&graph_),
                 Flag{"--expect", &expect_, "[NAME=]VALUE",
                      "A file of named tensors, or a literal or a file for one value"}
                     .Required(),
                 {"-f,--fetch", &fetches_, "NAME", "Compare only this value"},
                 JsonFlag(&json_)}};
    return usage.Add(load_.Flags())
        .Add(tolerance_.Flags())
        .Add(feeds_.Flags())
        .Add(device_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(Graph graph, load_.Open(graph_, inputs));
    SG_ASSIGN_OR_RETURN(graph, AsFed(graph, feeds_));
    if (!fetches_.empty()) SG_RETURN_IF_ERROR(inspect::ChooseFetches(graph, fetches_).status());
    std::vector<FeedSource> sources;
    for (const std::string& text : expect_) {
      SG_ASSIGN_OR_RETURN(sources.emplace_back(), SourceOf(graph, text));
      if (!sources.back().name.empty()) feeds_.also_read.push_back(sources.back().name);
    }
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds, ReadFeeds(graph, feeds_));
    Expectations expected(graph, fetches_);
    for (const FeedSource& source : sources) {
      SG_RETURN_IF_ERROR(source.name.empty() ? expected.AddFile(source.text)
                                             : expected.AddValue(source, feeds_));
    }
    for (const std::string& name : fetches_) {
      if (!expected.Find(name)) return Invalid("--expect has no value for ", Quoted(name));
    }

    absl::StatusOr<NamedTensors> fetched = NamedTensors();
    if (!expected.names().empty()) fetched = Executor(device).Run(graph, feeds, expected.names());
    if (!fetched.ok()) return BlamingDevice(fetched.status());
    return Report(graph, *fetched, expected, out);
  }

  // With no name, it is a file of named tensors.
  absl::StatusOr<FeedSource> SourceOf(const Graph& graph, const std::string& text) const {
    std::error_code ignored;
    if (absl::StrContains(text, '=') && !std::filesystem::exists(text, ignored))
      return SplitAssignment(graph, "--expect", text);
    if (MayHoldNames(text)) return FeedSource{"", text};
    const std::vector<std::string>& fetches = fetches_.empty() ? graph.fetches() : fetches_;
    if (fetches.size() == 1) return FeedSource{fetches[0], text};
    return WrongUsage(text, " is one tensor, with no name; give one as in --expect NAME=", text);
  }

  absl::Status Report(const Graph& graph, const NamedTensors& fetched, const Expectations& expected,
                      std::ostream& out) const {
    Json results = Json::array(), skipped = Json::array();
    int64_t failed = 0;
    for (const auto& [name, tensor] : fetched) {
      const auto comparison =
          Comparison::Of(tensor, *expected.Find(name), tolerance_, graph.LabelsOf(name));
      failed += !comparison.ok();
      results.emplace_back(Json{{"name", name}}).update(comparison.AsJson());
      if (json_) continue;
      out << (comparison.ok() ? Styled{Styled::kGood, "ok  "} : Styled{Styled::kBad, "FAIL"}) << ' '
          << name << ": " << comparison.ToString() << '\n';
    }
    for (const std::string& name : graph.fetches()) {
      if (!fetches_.empty() || expected.Find(name)) continue;
      skipped.push_back(name);
      if (!json_) out << Styled{Styled::kDim, "--  "} << ' ' << name << ": not compared\n";
    }
    const bool ok = failed == 0 && !fetched.empty();
    if (json_) WriteJson({{"ok", ok}, {"compared", results}, {"not_compared", skipped}}, out);
    if (ok) return absl::OkStatus();
    if (fetched.empty()) return Differ("nothing was compared: --expect has none of the results");
    return Differ(failed, " of ", internal::Counted(std::ssize(fetched), "value"), " failed");
  }

  std::string graph_;
  std::vector<std::string> expect_, fetches_;
  Tolerance tolerance_;
  FeedFlags feeds_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeTest() { return std::make_unique<Test>(); }

}  // namespace stillgraph::cli
