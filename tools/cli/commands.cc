// The table of commands.
#include "stillgraph/tools/cli/command.h"

namespace stillgraph::cli {

// Each has a file of its own.
std::unique_ptr<Command> MakeRun();
std::unique_ptr<Command> MakeCheck();
std::unique_ptr<Command> MakeShow();
std::unique_ptr<Command> MakeOps();
std::unique_ptr<Command> MakeDevices();

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(MakeRun());
  commands.push_back(MakeCheck());
  commands.push_back(MakeShow());
  commands.push_back(MakeOps());
  commands.push_back(MakeDevices());
  return commands;
}

}  // namespace stillgraph::cli
