// The files of `diff --save-case`.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "stillgraph/engine/inspect/node_case.h"

namespace stillgraph::cli {

// A case's files have the names that people give their own, so it replaces none.
absl::Status CheckCaseFolder(const std::string& folder);

// Gives the arguments of `stillgraph test` for the case, quoted for a shell.
absl::StatusOr<std::string> SaveCase(const inspect::NodeCase& alone, const std::string& folder);

// A path as one word of a shell's command.
std::string ShellWord(const std::string& path);

}  // namespace stillgraph::cli
