#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/cli/commands.h"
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

}  // namespace

absl::Status Run(const Arguments& arguments, std::ostream& out) {
  SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(arguments));
  SG_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(arguments.graph));
  const std::vector<std::string> fetches =
      arguments.fetches.empty() ? graph.fetches() : WithoutRepeats(arguments.fetches);
  SG_RETURN_IF_ERROR(CheckOutput(arguments.output, fetches.size()));
  SG_ASSIGN_OR_RETURN(const NamedTensors feeds, ReadFeeds(graph, arguments));
  const absl::StatusOr<NamedTensors> result = Executor(device).Run(graph, feeds, fetches);
  if (!result.ok()) return BlamingDevice(result.status());
  const NamedTensors& fetched = *result;

  if (internal::ExtensionOf(arguments.output) == ".npy") {
    return SaveTensor(fetched.begin()->second, arguments.output);
  }
  if (!arguments.output.empty()) return SaveTensors(fetched, arguments.output);
  if (arguments.json) {
    WriteJson(fetched, out);
  } else {
    for (const auto& [name, tensor] : fetched) out << name << ": " << tensor.ToString() << '\n';
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::cli
