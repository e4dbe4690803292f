// Prints docs/support.md, by asking the builder and the back ends.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/reference/support_text.h"

namespace stillgraph::reference {
namespace {

constexpr char kTitle[] = R"(# Ops by device

<!-- Generated: tools/bazel run //tools:support_table > docs/support.md -->

)";

constexpr char kMethod[] = R"(
The table comes from graphs of one node, with i64 indices and a `Cast` to each dtype but bf16. It
takes CANN to have every operator. [`stillgraph ops NAME`](cli.md#ops) gives the reason for each
refusal, and [`stillgraph check`](cli.md#check) answers for a whole graph.

)";

// The ops whose cells are equal.
struct Row {
  std::vector<std::string> cells;
  std::vector<std::string_view> ops;
};

std::vector<Row> Rows(const std::vector<Runner>& runners) {
  std::vector<Row> rows;
  for (const internal::OpDef* op : internal::StandardOps()) {
    const std::vector<std::string> cells = CellsOf(SupportOf(*op, runners));
    const auto equal = std::ranges::find(rows, cells, &Row::cells);
    (equal != rows.end() ? *equal : rows.emplace_back(Row{cells})).ops.push_back(op->name);
  }
  return rows;
}

void Print() {
  const std::vector<Runner> runners = AllRunners();
  std::string head = "| Ops | Take |", rule = "|---|---|";
  for (const Runner& runner : runners) {
    absl::StrAppend(&head, runner.chip != nullptr ? " Ascend " : " ", runner.name, " |");
    rule += "---|";
  }
  std::cout << kTitle << kSupportLegend << kMethod << head << '\n' << rule << '\n';
  for (const Row& row : Rows(runners)) {
    std::cout << "| `" << absl::StrJoin(row.ops, "`, `") << "` | "
              << absl::StrJoin(row.cells, " | ") << " |\n";
  }
}

}  // namespace
}  // namespace stillgraph::reference

int main() { stillgraph::reference::Print(); }
