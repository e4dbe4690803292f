// The graphs that once broke the engine, and a short walk of the mutator.
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gmock/gmock.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tests/fuzz/graph_mutator.h"
#include "stillgraph/tests/fuzz/made_up_feeds.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {
namespace {

// The fetches on the CPU, or the error.
std::string Outcome(std::string_view text) {
  const absl::StatusOr<Graph> graph = ParseGraph(text);
  if (!graph.ok()) return graph.status().ToString();
  const auto fetched =
      Executor(Device::Cpu(), {.memory_limit = 1 << 26})
          .Run(*graph, MakeUpFeeds(*graph, Round::kPlain).tensors, Names::Default(),
               {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500)});
  return fetched.ok() ? absl::StrJoin(*fetched, "\n", absl::PairFormatter(": "))
                      : fetched.status().ToString();
}

TEST(Cases, HaveTheOutcomesThatTheyState) {
  for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/cases/graph")) {
    SCOPED_TRACE(entry.path());
    const internal::FileBytes file = Must(internal::ReadFile(entry.path().string()));
    TryInput(file.bytes);
    const std::string outcome = Outcome(file.bytes);
    EXPECT_THAT(file.bytes, ::testing::HasSubstr("\n# expect "));
    for (std::string_view line : absl::StrSplit(file.bytes, '\n')) {
      if (absl::ConsumePrefix(&line, "# expect ")) EXPECT_THAT(outcome, ::testing::HasSubstr(line));
    }
  }
}

TEST(Mutator, ReachesEveryOpAndOftenKeepsAGraphValid) {
  int tried = 0, valid = 0;
  std::string previous;
  for (const internal::OpDef* op : internal::StandardOps()) {
    std::optional<std::string> graph = SampleGraph(*op, 0);
    ASSERT_TRUE(graph && TryInput(*graph)) << op->name;
    for (int step = 0; step < 4; ++step, ++tried) {
      const auto edited =
          step == 3 ? SpliceGraphs(*graph, previous, tried) : MutateGraph(*graph, tried);
      if (!edited || !TryInput(*edited)) continue;
      ++valid;
      if (step < 3) graph = edited;
    }
    previous = *graph;
  }
  EXPECT_GT(valid, tried / 4);
}

}  // namespace
}  // namespace stillgraph::fuzz
