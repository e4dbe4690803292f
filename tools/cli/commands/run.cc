#include <algorithm>

#include "absl/strings/match.h"
#include "stillgraph/engine/backends/cpu/threads/processors.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/check_finite.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/commands/batch.h"
#include "stillgraph/tools/cli/commands/stateful_runs.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"
#include "stillgraph/tools/cli/outputs/fetch_files.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

// As Tensor::ToString, or with categories by name.
std::string Shown(const Tensor& tensor, const Labels& labels) {
  if (labels.categories.empty()) return tensor.ToString();
  constexpr int64_t kMaxShown = 1000;
  const auto name = [&](int64_t element) {
    const std::string* const text = labels.NameAt(tensor, element);
    return text ? internal::Quoted(*text) : internal::ScalarAt(tensor, element).ToString();
  };
  return absl::StrCat(tensor.type(), " ", internal::FormatElements(tensor, kMaxShown, name));
}

class Run : public Command {
  Usage Describe() override {
    Usage usage{
        "run",
        "Compute a graph's fetches, for one input or a folder of them; print or save them",
        {"model.txtpb -i 'x=[[1,2],[3,4]]' -i limit=0.5",
         "model.binpb --inputs feeds.npz -o results.npz",
         "model.txtpb -i image=photos/ -f sums -o sums.csv",
         "model.txtpb -i 'image=photos/*.jpg' -f mask -o 'masks/{name}.png'"},
        {GraphFlag(&graph_),
         FetchFlag(&fetches_),
         JsonFlag(&json_),
         Flag{"-o,--output", &output_, "FILE",
              "Save to .npz, .safetensors, .npy, .csv, .tsv, .json or .png, and print nothing"}
             .Excluding("--json"),
         {"--check-finite", &check_finite_, "",
          "Fail at the first node that makes a NaN or an infinity"},
         Flag{"--state", &states_, "FEED=FETCH",
              "Feed each input of a folder with that fetch of the one before; -i gives the first"}
             .Excluding("--check-finite")}};
    return usage.Add(load_.Flags()).Add(feeds_.Flags()).Add(device_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    if (output_ == "") return WrongUsage("-o takes a path, and this one is empty");
    SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
    SG_ASSIGN_OR_RETURN(Graph graph, load_.Open(graph_, inputs_));
    SG_ASSIGN_OR_RETURN(graph, AsFed(graph, feeds_));
    SG_ASSIGN_OR_RETURN(fetches_, inspect::ChooseFetches(graph, fetches_));
    SG_ASSIGN_OR_RETURN(const std::vector<FeedSource> sources, SourcesOf(graph, feeds_));
    SG_ASSIGN_OR_RETURN(const std::vector<State> states, ParseStates(graph, states_));
    Executor executor(device);
    std::optional<StatefulRuns> stateful;
    if (!states.empty()) {
      auto runs = StatefulRuns::Make(graph, device, fetches_, states);
      if (!runs.ok()) return BlamingDevice(runs.status());
      stateful.emplace(*std::move(runs));
    }
    const auto compute = [&](const NamedTensors& feeds) -> absl::StatusOr<NamedTensors> {
      if (check_finite_)
        SG_RETURN_IF_ERROR(BlamingDevice(inspect::CheckFinite(executor, graph, feeds, fetches_)));
      absl::StatusOr<NamedTensors> fetched =
          stateful ? stateful->Run(feeds) : executor.Run(graph, feeds, fetches_);
      if (!fetched.ok()) return BlamingDevice(fetched.status());
      return fetched;
    };
    return Batch::IsAskedFor(sources) ? RunMany(graph, sources, states, compute, out)
                                      : RunOnce(graph, compute, out);
  }

  absl::Status RunOnce(const Graph& graph, const Batch::Compute& compute, std::ostream& out) const {
    const auto has_columns = [&](const PlaceholderInfo& feed) {
      return !graph.LabelsOf(feed.name).columns.empty();
    };
    if (feeds_.csv.by_position && std::ranges::none_of(graph.placeholders(), has_columns))
      return WrongUsage(
          "--by-position is for a folder or a pattern, and -i gives none; or for a model that "
          "names its features");
    if (output_) {
      if (absl::StrContains(*output_, BatchOutput::kName))
        return WrongUsage("-o has {name}, which is for a folder or a pattern, and -i gives none");
      SG_RETURN_IF_ERROR(CheckFetchFile(*output_, fetches_.size()));
      SG_RETURN_IF_ERROR(inputs_.CheckSparedBy("-o", *output_));
    }
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds, ReadFeeds(graph, feeds_));
    SG_ASSIGN_OR_RETURN(const NamedTensors fetched, compute(feeds));
    if (output_) return SaveFetches(fetched, *output_, &graph);
    if (json_) {
      WriteTensorsJson(fetched, out, &graph);
      out << '\n';
    } else {
      for (const auto& [name, tensor] : fetched)
        out << Styled{Styled::kBold, name} << ": " << Shown(tensor, graph.LabelsOf(name)) << '\n';
    }
    return absl::OkStatus();
  }

  absl::Status RunMany(const Graph& graph, absl::Span<const FeedSource> sources,
                       absl::Span<const State> states, const Batch::Compute& compute,
                       std::ostream& out) const {
    constexpr int64_t kMaxReaders = 8;  // Each holds an input in memory.
    SG_ASSIGN_OR_RETURN(const auto output,
                        BatchOutput::Open(graph, fetches_, output_.value_or(""), json_, out));
    Batch batch(graph, feeds_, inputs_.paths());
    SG_RETURN_IF_ERROR(batch.Prepare(sources, fetches_, states));
    const int64_t threads = device_.threads.value_or(internal::UsableProcessors());
    return batch.Run(compute, static_cast<int>(std::min(threads, kMaxReaders)), *output);
  }

  std::string graph_;
  std::optional<std::string> output_;
  std::vector<std::string> fetches_, states_;
  InputFiles inputs_;
  FeedFlags feeds_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false, check_finite_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRun() { return std::make_unique<Run>(); }

}  // namespace stillgraph::cli
