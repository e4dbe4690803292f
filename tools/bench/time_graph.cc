// Prints the milliseconds of a bound run of a graph, and saves its outputs. Successive runs
// go round COPIES copies of the feeds; with enough of them, each run finds its feeds cold.
//
//   time_graph GRAPH FEEDS.npz OUTPUTS.npz COPIES SECONDS
#include <iostream>
#include <vector>

#include "absl/strings/numbers.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/bench/timing.h"

namespace stillgraph::bench {
namespace {

absl::Status Main(int argc, char** argv) {
  int copies;
  double seconds;
  if (argc != 6 || !absl::SimpleAtoi(argv[4], &copies) || copies < 1 ||
      !absl::SimpleAtod(argv[5], &seconds)) {
    return internal::Invalid("usage: time_graph GRAPH FEEDS.npz OUTPUTS.npz COPIES SECONDS");
  }
  SG_ASSIGN_OR_RETURN(const Graph graph, LoadGraph(argv[1]));
  SG_ASSIGN_OR_RETURN(const NamedTensors named_feeds, LoadTensors(argv[2]));
  SG_ASSIGN_OR_RETURN(const Executable executable,
                      Compile(graph, Device::Cpu({.threads = kThreads})));
  std::vector<std::vector<Tensor>> feeds(copies);
  for (std::vector<Tensor>& copy : feeds) {
    for (const std::string& name : executable.feeds()) {
      SG_ASSIGN_OR_RETURN(copy.emplace_back(), named_feeds[name].Copy());
    }
  }

  Context context(executable);
  std::vector<Tensor> outputs(executable.fetches().size());
  absl::Status status;
  const double milliseconds = BestMedianMilliseconds(seconds, [&](int64_t call) {
    status.Update(context.Run(feeds[call % copies], absl::MakeSpan(outputs)));
  });
  SG_RETURN_IF_ERROR(status);
  std::cout << milliseconds << '\n';

  NamedTensors named_outputs;
  for (size_t i = 0; i < outputs.size(); ++i)
    named_outputs.Add(executable.fetches()[i], outputs[i]);
  return SaveTensors(named_outputs, argv[3]);
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  const absl::Status status = stillgraph::bench::Main(argc, argv);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
