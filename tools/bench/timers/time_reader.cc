// Prints the least milliseconds that loading a file takes, and the bytes by which the first load
// raises the peak memory.
//
//   time_reader tensor|tensors|graph FILE
#include <iostream>
#include <string_view>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/bench/timers/footprint.h"
#include "stillgraph/tools/bench/timers/timing.h"

namespace stillgraph::bench {
namespace {

template <class Load>
absl::Status Measure(Load load) {
  const Footprint footprint;
  double least = INFINITY, bytes = NAN;
  const Clock::time_point start = Clock::now();
  for (int run = 0; run < 2 || MillisecondsSince(start) < 500; ++run) {
    const Clock::time_point before = Clock::now();
    const auto loaded = load();
    least = std::min(least, MillisecondsSince(before));
    SG_RETURN_IF_ERROR(loaded.status());
    if (run == 0) bytes = footprint.Growth();
  }
  std::cout << least << ' ' << bytes << '\n';
  return absl::OkStatus();
}

absl::Status Main(int argc, char** argv) {
  const std::string_view kind = argc == 3 ? argv[1] : "";
  if (kind == "tensor") return Measure([&] { return LoadTensor(argv[2]); });
  if (kind == "tensors") return Measure([&] { return LoadTensors(argv[2]); });
  if (kind == "graph") return Measure([&] { return LoadGraph(argv[2]); });
  return internal::Invalid("usage: time_reader tensor|tensors|graph FILE");
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  const absl::Status status = stillgraph::bench::Main(argc, argv);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
