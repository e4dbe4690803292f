// From the program's arguments to a command whose flags are filled.
#pragma once

#include <memory>
#include <variant>

#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {

// Gives an exit code if it has printed the help, or what is wrong with the arguments.
std::variant<std::unique_ptr<Command>, ExitCode> ParseCommandLine(int argc, char** argv);

}  // namespace stillgraph::cli
