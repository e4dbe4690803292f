#include "stillgraph/tools/cli/command_line.h"

#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/functional/overload.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/version.h"

namespace stillgraph::cli {
namespace {

constexpr char kExitCodes[] =
    "Exit codes: 0 success, 1 results differ, 2 wrong usage, 3 bad graph or input,\n"
    "4 device missing or failed.";

bool ParseNumber(std::string_view text, int64_t* number) { return absl::SimpleAtoi(text, number); }
bool ParseNumber(std::string_view text, double* number) { return absl::SimpleAtod(text, number); }

// CLI11 takes a word in brackets for a list of its own, and rewrites it. So such a word goes
// through it with a mark at the end, which no argument can hold.
constexpr char kShield = '\0';

std::vector<std::string> ShieldedInReverse(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i) {
    if (words.emplace_back(argv[i]).ends_with(']')) words.back() += kShield;
  }
  return words;
}

std::string Unshielded(const std::string& word) { return word.substr(0, word.find(kShield)); }

CLI::Option* AddOption(CLI::App& command, const Flag& flag) {
  const std::string names(flag.names), help(flag.help);
  // CLI11's own conversions take an empty word for no word at all, and "nan" for within any range.
  const auto with_text = [&](const std::function<void(const std::string&)>& keep) {
    return command.add_option_function<std::string>(
        names, [keep](const std::string& word) { keep(Unshielded(word)); }, help);
  };
  const absl::Overload add{
      [&](bool* value) { return command.add_flag(names, *value, help); },
      [&](std::vector<std::string>* values) {
        const auto keep = [values](const std::vector<std::string>& words) {
          for (const std::string& word : words) values->push_back(Unshielded(word));
        };
        // A flag would swallow the words after it.
        return command.add_option_function<std::vector<std::string>>(names, keep, help)
            ->allow_extra_args(flag.is_positional());
      },
      [&](auto* text) { return with_text([text](const std::string& given) { *text = given; }); },
      [&]<class T>(const Flag::Number<T>& number) {
        return with_text([number, names](const std::string& given) {
          T value;
          if (!ParseNumber(given, &value) || !(value >= number.least && value <= number.most)) {
            throw CLI::ValidationError(absl::StrCat(
                names, " takes a ", std::is_integral_v<T> ? "whole " : "", "number from ",
                number.least, " to ", number.most, ", not ", internal::Quoted(given)));
          }
          *number.value = value;
        });
      }};
  return std::visit(add, flag.target);
}

CLI::App* AddCommand(CLI::App& app, const Usage& usage) {
  CLI::App* command = app.add_subcommand(std::string(usage.name), std::string(usage.summary));
  std::vector<CLI::Option*> options;
  for (const Flag& flag : usage.flags) {
    options.push_back(AddOption(*command, flag)->required(flag.required));
    options.back()->type_name(flag.is_positional() ? "" : std::string(flag.value));
  }
  for (size_t i = 0; i < options.size(); ++i) {
    for (const auto other : usage.flags[i].needs) options[i]->needs(std::string(other));
    for (const auto other : usage.flags[i].excludes) options[i]->excludes(std::string(other));
  }
  std::string footer = "Examples:\n";
  for (const std::string_view example : usage.examples)
    absl::StrAppend(&footer, "  stillgraph ", usage.name, example.empty() ? "" : " ", example,
                    "\n");
  return command->footer(absl::StrCat(footer, "\n", kExitCodes));
}

}  // namespace

std::variant<std::unique_ptr<Command>, ExitCode> ParseCommandLine(int argc, char** argv) {
  CLI::App app("Runs, inspects, tests and times stillgraph's tensor graphs.", "stillgraph");
  app.footer(kExitCodes)->require_subcommand(1);
  app.set_version_flag("--version", "stillgraph " STILLGRAPH_VERSION, "Print the version and exit");
  app.get_formatter()->enable_footer_formatting(false);
  std::vector<std::unique_ptr<Command>> commands = AllCommands();
  std::vector<std::string_view> names;
  for (const auto& command : commands) {
    const Usage usage = command->Describe();
    AddCommand(app, usage);
    names.push_back(usage.name);
  }
  try {
    app.parse(ShieldedInReverse(argc, argv));
  } catch (const CLI::ParseError& error) {
    if (argc == 1) {
      std::cerr << app.help();
    } else if (app.get_subcommands().empty() && argv[1][0] != '-') {
      std::cerr << "unknown command " << internal::Quoted(argv[1])
                << internal::Suggestion(argv[1], names) << '\n';
    } else if (app.exit(error) == 0) {
      return kSuccess;
    }
    return kWrongUsage;
  }
  const auto chosen = std::ranges::find(names, app.get_subcommands()[0]->get_name());
  return std::move(commands[chosen - names.begin()]);
}

}  // namespace stillgraph::cli
