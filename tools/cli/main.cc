// The `stillgraph` program.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <new>

#include "stillgraph/tools/cli/command_line.h"
#include "stillgraph/tools/cli/inputs/graph_source.h"
#include "stillgraph/tools/cli/signals.h"

namespace stillgraph::cli {
namespace {

// `bazel run` starts us among the runfiles, but relative paths are meant from where it was typed.
// The variable alone does not tell: a script that inherited it may have gone elsewhere since.
bool EnterWorkingDirectory() {
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code ignored;
  const bool in_runfiles =
      std::filesystem::current_path(ignored).parent_path().extension() == ".runfiles";
  if (typed_in == nullptr || !in_runfiles || chdir(typed_in) == 0) return true;
  std::cerr << "cannot enter " << typed_in << '\n';
  return false;
}

int Main(int argc, char** argv) {
  const auto parsed = ParseCommandLine(argc, argv);
  if (const ExitCode* code = std::get_if<ExitCode>(&parsed)) return *code;
  absl::Status status = std::get<0>(parsed)->Execute(std::cout);
  if (!std::cout.flush()) status.Update(CannotWriteOutput());
  if (!status.ok()) PrintErrors(status.message(), std::cerr);
  return ExitCodeOf(status);
}

}  // namespace
}  // namespace stillgraph::cli

int main(int argc, char** argv) {
  if (!stillgraph::cli::EnterWorkingDirectory()) return stillgraph::cli::kBadInput;
  stillgraph::cli::HandleSignals();
  std::ios::sync_with_stdio(false);
  try {
    return stillgraph::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "out of memory\n";
    return stillgraph::cli::kBadInput;
  }
}
