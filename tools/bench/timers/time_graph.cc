// Measures bound runs of a graph or model, and saves its outputs. Successive runs go round COPIES
// copies of the feeds; with enough of them, each run finds its feeds cold.
//
//   time_graph GRAPH FEEDS.npz OUTPUTS.npz MODE COPIES SECONDS
//
// MODE says what is printed:
//   median     the milliseconds of a run
//   p99        the same at the 99th percentile, under two concurrent callers
//   rows       as median, on one thread, and each copy is another part of the feeds' rows
//   footprint  the milliseconds from the file to the first answer, and the growth of peak memory
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/ops/onnx/onnx.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/bench/timers/footprint.h"
#include "stillgraph/tools/bench/timers/timing.h"

namespace stillgraph::bench {
namespace {

// What one thread needs to run the graph. Two share no cache line.
struct alignas(128) Caller {
  Caller(const Executable& executable, const std::vector<NamedTensors>& copies)
      : context(executable), outputs(executable.fetches().size()) {
    for (const NamedTensors& copy : copies) {
      feeds.emplace_back();
      for (const std::string& name : executable.feeds()) feeds.back().push_back(copy[name]);
    }
    next = feeds.begin();
  }

  void operator()() {
    status.Update(context.Run(*next, absl::MakeSpan(outputs)));
    if (++next == feeds.end()) next = feeds.begin();
  }

  Context context;
  std::vector<Tensor> outputs;
  std::vector<std::vector<Tensor>> feeds;
  std::vector<std::vector<Tensor>>::iterator next;
  absl::Status status;
};

absl::Status Main(int argc, char** argv) {
  int count;
  double seconds;
  if (argc != 7 || !absl::SimpleAtoi(argv[5], &count) || count < 1 ||
      !absl::SimpleAtod(argv[6], &seconds)) {
    return internal::Invalid("usage: time_graph GRAPH FEEDS.npz OUTPUTS.npz MODE COPIES SECONDS");
  }
  SG_ASSIGN_OR_RETURN(const NamedTensors feeds, LoadTensors(argv[2]));
  std::vector<NamedTensors> copies(count);
  const std::string_view mode = argv[4];
  for (int64_t i = 0; i < count; ++i) {
    for (const auto& [name, feed] : feeds) {
      const int64_t rows = mode == "rows" ? feed.sizes()[0] / count : 0;
      SG_ASSIGN_OR_RETURN(Tensor copied,
                          rows > 0 ? feed.Slice(0, i * rows, (i + 1) * rows) : feed.Copy());
      copies[i].Add(name, std::move(copied));
    }
  }

  const Footprint footprint;
  SG_ASSIGN_OR_RETURN(const Graph graph, std::string_view(argv[1]).ends_with(".onnx")
                                             ? LoadOnnx(argv[1])
                                             : LoadGraph(argv[1]));
  SG_ASSIGN_OR_RETURN(const Executable executable,
                      Compile(graph, Device::Cpu({.threads = mode == "rows" ? 1 : kThreads})));
  Caller caller(executable, copies);
  if (mode == "median" || mode == "rows") {
    std::cout << BestMedianMilliseconds(seconds, caller) << '\n';
  } else if (mode == "p99") {
    Caller other(executable, copies);
    std::cout << ConcurrentP99Milliseconds(seconds, caller, other) << '\n';
    SG_RETURN_IF_ERROR(other.status);
  } else if (mode == "footprint") {
    footprint.Print(caller);
  } else {
    return internal::Invalid("MODE is median, rows, p99 or footprint");
  }
  SG_RETURN_IF_ERROR(caller.status);

  NamedTensors outputs;
  for (size_t i = 0; i < caller.outputs.size(); ++i)
    outputs.Add(executable.fetches()[i], caller.outputs[i]);
  return SaveTensors(outputs, argv[3]);
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  const absl::Status status = stillgraph::bench::Main(argc, argv);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
