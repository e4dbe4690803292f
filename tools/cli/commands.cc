// The table of commands.
#include "stillgraph/tools/cli/command.h"

namespace stillgraph::cli {

// Each has a file of its own.
std::unique_ptr<Command> MakeRun();
std::unique_ptr<Command> MakeCheck();
std::unique_ptr<Command> MakeShow();
std::unique_ptr<Command> MakeTest();
std::unique_ptr<Command> MakeDiff();
std::unique_ptr<Command> MakeBench();
std::unique_ptr<Command> MakeConvert();
std::unique_ptr<Command> MakeCompose();
std::unique_ptr<Command> MakeQuantize();
std::unique_ptr<Command> MakeOps();
std::unique_ptr<Command> MakeDevices();
std::unique_ptr<Command> MakeCompletion();

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {MakeRun, MakeCheck, MakeShow, MakeTest, MakeDiff, MakeBench, MakeConvert,
                          MakeCompose, MakeQuantize, MakeOps, MakeDevices, MakeCompletion})
    commands.push_back(make());
  return commands;
}

}  // namespace stillgraph::cli
