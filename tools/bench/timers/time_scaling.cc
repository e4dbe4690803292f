// For each form of graph, prints the milliseconds to build, compile and run it once with 10,000
// nodes and with 100,000, their ratio, and the form. Each time is the best of ROUNDS, and is taken
// in a process of its own: in a shared one, only the small graph would find its memory ready
// mapped.
//
//   time_scaling ROUNDS
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/bench/timers/timing.h"

namespace stillgraph::bench {
namespace {

constexpr int kFew = 10'000;
constexpr int kMany = 100'000;
constexpr int64_t kElements = 16;

// In every form the constants differ, so that no two nodes can be merged.
absl::StatusOr<Graph> Chain(int nodes) {
  Builder b;
  Value x = b.Placeholder("x", DType::kF32, {kElements});
  for (int i = 0; i < nodes; i += 4) x = Abs(x * 0.5 - i) + 1;
  b.Fetch("y", x);
  return b.Build();
}

absl::StatusOr<Graph> ChainWithReductions(int nodes) {
  Builder b;
  Value x = b.Placeholder("x", DType::kF32, {kElements});
  for (int i = 0; i < nodes; i += 4) x = Abs(x - Mean(x)) + i;
  b.Fetch("y", x);
  return b.Build();
}

absl::StatusOr<Graph> Wide(int nodes) {
  Builder b;
  const Value x = b.Placeholder("x", DType::kF32, {kElements});
  for (int i = 0; i < nodes; i += 2) b.Fetch(absl::StrCat("y", i), Abs(x - i));
  return b.Build();
}

absl::StatusOr<double> Milliseconds(absl::FunctionRef<absl::StatusOr<Graph>()> build) {
  const std::vector<float> ones(kElements, 1);
  SG_ASSIGN_OR_RETURN(const Tensor x, Tensor::Of<float>({kElements}, ones));
  const Clock::time_point start = Clock::now();
  SG_ASSIGN_OR_RETURN(const Graph graph, build());
  SG_ASSIGN_OR_RETURN(const Executable executable,
                      Compile(graph, Device::Cpu({.threads = kThreads})));
  Context context(executable);
  std::vector<Tensor> outputs(executable.fetches().size());
  SG_RETURN_IF_ERROR(context.Run({x}, absl::MakeSpan(outputs)));
  return MillisecondsSince(start);
}

struct Form {
  const char* name;
  absl::StatusOr<Graph> (*build)(int nodes);
  bool from_text = false;
};

absl::StatusOr<double> Milliseconds(const Form& form, int nodes) {
  if (!form.from_text) return Milliseconds([&] { return form.build(nodes); });
  SG_ASSIGN_OR_RETURN(const Graph graph, form.build(nodes));
  SG_ASSIGN_OR_RETURN(const std::string text, SerializeGraph(graph, GraphFormat::kText));
  return Milliseconds([&] { return ParseGraph(text); });
}

absl::StatusOr<double> InNewProcess(const Form& form, int nodes) {
  int ends[2];
  if (pipe(ends) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const pid_t child = fork();
  if (child == 0) {
    const absl::StatusOr<double> time = Milliseconds(form, nodes);
    if (!time.ok()) std::cerr << time.status().message() << '\n';
    _exit(time.ok() && write(ends[1], &*time, sizeof(double)) == sizeof(double) ? 0 : 1);
  }
  close(ends[1]);
  double time;
  const bool answered = read(ends[0], &time, sizeof(time)) == sizeof(time);
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  if (!answered) return absl::InternalError(absl::StrCat("no time for ", form.name));
  return time;
}

absl::Status Main(int argc, char** argv) {
  int rounds;
  if (argc != 2 || !absl::SimpleAtoi(argv[1], &rounds) || rounds < 1)
    return internal::Invalid("usage: time_scaling ROUNDS");
  for (const Form& form : {Form{"an element-wise chain", Chain},
                           Form{"a chain with a Mean in every four nodes", ChainWithReductions},
                           Form{"a fetch for every two nodes", Wide},
                           Form{"an element-wise chain, from text", Chain, true}}) {
    double few = INFINITY, many = INFINITY;
    for (int round = 0; round < rounds; ++round) {
      SG_ASSIGN_OR_RETURN(const double few_now, InNewProcess(form, kFew));
      SG_ASSIGN_OR_RETURN(const double many_now, InNewProcess(form, kMany));
      few = std::min(few, few_now);
      many = std::min(many, many_now);
    }
    std::cout << few << ' ' << many << ' ' << many / few << ' ' << form.name << '\n' << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  const absl::Status status = stillgraph::bench::Main(argc, argv);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
