// What the examples share: their arguments, and printing results and errors.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "stillgraph/stillgraph.h"

namespace example {

using Paths = std::vector<std::string>;

// Calls `run` with a path for each of `arguments`, and prints what it fetches.
inline int Main(int argc, char** argv, const std::vector<std::string>& arguments,
                absl::StatusOr<stillgraph::NamedTensors> (*run)(const Paths&)) {
  if (argc != 1 + arguments.size()) {
    std::cerr << "usage: " << std::filesystem::path(argv[0]).filename().string();
    for (const std::string& argument : arguments) std::cerr << ' ' << argument;
    std::cerr << '\n';
    return 2;
  }
  // Under `bazel run`, relative paths start from where the command was typed.
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  const std::filesystem::path base = typed_in == nullptr ? "" : typed_in;
  Paths paths(arguments.size());
  for (size_t i = 0; i < paths.size(); ++i) paths[i] = base / argv[i + 1];

  const absl::StatusOr<stillgraph::NamedTensors> fetched = run(paths);
  if (!fetched.ok()) {
    std::cerr << fetched.status().message() << '\n';
    return 1;
  }
  for (const auto& [name, tensor] : *fetched)
    std::cout << name << ": " << tensor.ToString() << '\n';
  return 0;
}

inline absl::StatusOr<stillgraph::NamedTensors> SaveAndRun(
    const absl::StatusOr<stillgraph::Graph>& graph, const std::string& path,
    const stillgraph::NamedTensors& feeds) {
  if (!graph.ok()) return graph.status();
  if (absl::Status saved = stillgraph::SaveGraph(*graph, path); !saved.ok()) return saved;
  return stillgraph::Executor(stillgraph::Device::Cpu()).Run(*graph, feeds);
}

}  // namespace example
