// write_graph_seeds FOLDER: writes a few graphs for each op.
#include <fstream>

#include "absl/strings/str_cat.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tests/fuzz/graph_mutator.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto* op : stillgraph::internal::StandardOps()) {
    for (int seed = 0; seed < 3; ++seed) {
      std::ofstream file(absl::StrCat(argv[1], "/", op->name, seed));
      if (!(file << stillgraph::fuzz::SampleGraph(*op, seed).value_or(""))) return 1;
    }
  }
}
