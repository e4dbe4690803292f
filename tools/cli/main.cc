// The `stillgraph` program: its arguments, its help and its exit codes.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <new>

#include "CLI/CLI.hpp"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/tools/cli/commands.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {
namespace {

constexpr char kExitCodes[] =
    "Exit codes: 0 success, 2 wrong usage, 3 bad graph or input, 4 device missing or failed.";

constexpr char kRunExamples[] = R"(Examples:
  stillgraph run model.txtpb -i 'x=[[1,2],[3,4]]' -i limit=0.5
  stillgraph run model.txtpb -i image=photo.jpg -f sums --json
  stillgraph run model.binpb --inputs feeds.npz -o results.npz)";

constexpr char kOpsExamples[] = R"(Examples:
  stillgraph ops --chip 310P
  stillgraph ops MatMul Scatter)";

CLI::App* AddCommand(CLI::App& app, const char* name, const char* summary, Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_option("GRAPH", arguments.graph, "A graph file, text or binary")
      ->required()
      ->type_name("");
  command->add_flag("--json", arguments.json, "Print JSON");
  return command;
}

// CLI11 would take an empty word for no word at all.
void AddName(CLI::App& command, const char* flag, std::optional<std::string>& name,
             const char* help) {
  const auto keep = [&name](const std::string& given) { name = given; };
  command.add_option_function<std::string>(flag, keep, help)->type_name("NAME");
}

void AddDeviceOptions(CLI::App& command, Arguments& arguments) {
  AddName(command, "--device", arguments.device,
          "cpu (the default), reference, cuda:N or ascend:N");
  command.add_flag("--f32-matmul-in-f16", arguments.f32_matmul_in_f16,
                   "Let an Ascend 310P compute an f32 MatMul in f16, and not refuse it");
}

CLI::Option* AddRepeatable(CLI::App& command, const char* flags, std::vector<std::string>& values,
                           const char* value_name, const char* help) {
  // Without this, one flag would swallow the words after it, and split "[1,2]" at its commas.
  return command.add_option(flags, values, help)->type_name(value_name)->allow_extra_args(false);
}

CLI::Option* AddFetchOption(CLI::App& command, Arguments& arguments) {
  return AddRepeatable(command, "-f,--fetch", arguments.fetches, "NAME",
                       "Fetch this value and not the graph's own list");
}

CLI::Option* AddThreadsOption(CLI::App& command, Arguments& arguments) {
  return command
      .add_option("--threads", arguments.threads, "The most threads to use; by default, all")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
}

void AddRunOptions(CLI::App& run, Arguments& arguments) {
  AddRepeatable(run, "-i,--input", arguments.feeds, "NAME=VALUE",
                "Feed a placeholder a literal, or an npy, PNG or JPEG file");
  AddRepeatable(run, "--inputs", arguments.feed_files, "FILE",
                "Feed every array of an npz file, by name");
  run.add_flag("--cast", arguments.cast,
               "Convert fed files to their placeholders' dtypes, even with loss");
  AddFetchOption(run, arguments);
  run.add_option("-o,--output", arguments.output,
                 "Save to .npz, or one fetch to .npy, and print nothing")
      ->type_name("FILE")
      ->excludes("--json");
  AddDeviceOptions(run, arguments);
  AddThreadsOption(run, arguments);
  run.footer(std::string(kRunExamples) + "\n\n" + kExitCodes);
}

void AddCheckOptions(CLI::App& check, Arguments& arguments) {
  AddDeviceOptions(check, arguments);
  AddName(check, "--chip", arguments.chip, "The Ascend chip: 910B (the default), A3 or 310P");
  check.footer(std::string("The device need not be here.\n\n") + kExitCodes);
}

void AddOpsOptions(CLI::App& ops, Arguments& arguments) {
  ops.add_option("NAME", arguments.ops, "Ops to describe; with none, a table of all")
      ->type_name("");
  ops.add_flag("--json", arguments.json, "Print JSON");
  AddName(ops, "--device", arguments.device, "Only this one: cpu, reference, cuda or ascend");
  AddName(ops, "--chip", arguments.chip, "Only this Ascend chip: 910B, A3 or 310P");
  ops.footer(std::string(kOpsExamples) + "\n\n" + kExitCodes);
}

void AddShowOptions(CLI::App& show, Arguments& arguments) {
  CLI::Option* plan = show.add_flag("--plan", arguments.plan,
                                    "List the fused steps and the peak memory on the CPU");
  AddRepeatable(show, "--size", arguments.sizes, "SYMBOL=N", "The size of a symbol, for the peak")
      ->needs(plan);
  AddFetchOption(show, arguments)->needs(plan);
  AddThreadsOption(show, arguments)->needs(plan);
}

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
  Arguments arguments;
  CLI::App app("Runs, checks and shows stillgraph's tensor graphs.", "stillgraph");
  app.footer(kExitCodes)->require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  CLI::App* run =
      AddCommand(app, "run", "Compute a graph's fetches; print or save them", arguments);
  CLI::App* check = AddCommand(
      app, "check", "List every error in a graph, and what a device cannot run", arguments);
  CLI::App* show = AddCommand(
      app, "show", "List a graph's feeds, nodes and fetches, with their types", arguments);
  CLI::App* ops = app.add_subcommand("ops", "Describe the ops, and which device runs each");
  CLI::App* devices = app.add_subcommand("devices", "List the devices, or what one is missing");
  devices->add_flag("--json", arguments.json, "Print JSON");
  AddRunOptions(*run, arguments);
  AddCheckOptions(*check, arguments);
  AddOpsOptions(*ops, arguments);
  AddShowOptions(*show, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) {
      std::cerr << app.help();
    } else if (app.get_subcommands().empty() && argv[1][0] != '-') {
      std::cerr << "unknown command " << internal::Quoted(argv[1])
                << internal::Suggestion(argv[1], {"run", "check", "show", "ops", "devices"})
                << '\n';
    } else if (app.exit(error) == 0) {
      return kSuccess;
    }
    return kWrongUsage;
  }

  const auto command = run->parsed()       ? Run
                       : check->parsed()   ? Check
                       : ops->parsed()     ? ListOps
                       : devices->parsed() ? ListDevices
                       : arguments.plan    ? ShowPlan
                                           : Show;
  absl::Status status = command(arguments, std::cout);
  if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write to standard output"));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return ExitCodeOf(status);
}

}  // namespace
}  // namespace stillgraph::cli

int main(int argc, char** argv) {
  if (!stillgraph::cli::EnterWorkingDirectory()) return stillgraph::cli::kBadInput;
  // Past the limit on file size, a write should fail and be cleaned up like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::ios::sync_with_stdio(false);
  try {
    return stillgraph::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "out of memory\n";
    return stillgraph::cli::kBadInput;
  }
}
