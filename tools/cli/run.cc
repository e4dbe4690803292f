#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/feeds.h"
#include "stillgraph/tools/cli/json.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;

std::vector<std::string> WithoutRepeats(std::vector<std::string> names) {
  absl::flat_hash_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

absl::Status CheckOutput(const std::string& path, size_t fetches) {
  const std::string extension = internal::ExtensionOf(path);
  if (path.empty() || extension == ".npz" || (extension == ".npy" && fetches <= 1)) {
    return absl::OkStatus();
  }
  return WithExitCode(kWrongUsage, extension == ".npy"
                                       ? Invalid(path, ": an npy file holds one tensor, not ",
                                                 fetches, "; pick one with -f, or write .npz")
                                       : Invalid(path, ": -o writes .npz or .npy"));
}

class Run : public Command {
  Usage Describe() override {
    Usage usage{"run",
                "Compute a graph's fetches; print or save them",
                {"model.txtpb -i 'x=[[1,2],[3,4]]' -i limit=0.5",
                 "model.txtpb -i image=photo.jpg -f sums --json",
                 "model.binpb --inputs feeds.npz -o results.npz"},
                {GraphFlag(&graph_), FetchFlag(&fetches_), JsonFlag(&json_),
                 Flag{"-o,--output", &output_, "FILE",
                      "Save to .npz, or one fetch to .npy, and print nothing"}
                     .Excluding("--json")}};
    return usage.Add(feeds_.Flags()).Add(device_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
    SG_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(graph_));
    const std::vector<std::string> fetches =
        fetches_.empty() ? graph.fetches() : WithoutRepeats(fetches_);
    SG_RETURN_IF_ERROR(CheckOutput(output_, fetches.size()));
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds, ReadFeeds(graph, feeds_));
    const absl::StatusOr<NamedTensors> result = Executor(device).Run(graph, feeds, fetches);
    if (!result.ok()) return BlamingDevice(result.status());
    const NamedTensors& fetched = *result;

    if (internal::ExtensionOf(output_) == ".npy") {
      return SaveTensor(fetched.begin()->second, output_);
    }
    if (!output_.empty()) return SaveTensors(fetched, output_);
    if (json_) {
      WriteJson(fetched, out);
    } else {
      for (const auto& [name, tensor] : fetched) out << name << ": " << tensor.ToString() << '\n';
    }
    return absl::OkStatus();
  }

  std::string graph_, output_;
  std::vector<std::string> fetches_;
  FeedFlags feeds_;
  DeviceFlags device_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRun() { return std::make_unique<Run>(); }

}  // namespace stillgraph::cli
