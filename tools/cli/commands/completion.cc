// Each shell's script hands the line so far back to this command, so that it never goes stale and
// can offer the names in a graph. No answer means that the shell should offer files.
#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/names.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {
namespace {

using Words = std::vector<std::string>;

// A graph's names are anyone's text, so none of these expands what it is answered.
constexpr std::pair<std::string_view, std::string_view> kScripts[] = {
    {"bash", R"sh(_stillgraph() {
  local line=${COMP_LINE:0:COMP_POINT} word
  # Bash replaces only what follows the last = or : of a word.
  local kept=${line##*[[:space:]]}
  kept=${kept%"$2"}
  kept=${kept//[\"\'\\]/}
  COMPREPLY=()
  while IFS= read -r word; do
    [[ $word == *= ]] && compopt -o nospace 2>/dev/null
    [[ $line == *[\"\']"$2" ]] || printf -v word %q "$word"
    COMPREPLY+=("${word#"$kept"}")
  done < <(command stillgraph completion bash --line "$line" 2>/dev/null)
}
complete -o default -F _stillgraph stillgraph
)sh"},
    {"zsh", R"sh(#compdef stillgraph
_stillgraph() {
  local -a found
  found=(${(f)"$(command stillgraph completion zsh --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( ! $#found )); then
    compset -P '*='
    _files
  elif [[ $found[1] == *= ]]; then
    compadd -S '' -a found
  else
    compadd -a found
  fi
}
if [[ $funcstack[1] == _stillgraph ]]; then _stillgraph; else compdef _stillgraph stillgraph; fi
)sh"},
    {"fish", R"sh(function __stillgraph_words
    command stillgraph completion fish --line (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
end
complete --command stillgraph --condition 'count (__stillgraph_words) >/dev/null' --no-files --arguments '(__stillgraph_words)'
)sh"},
};

// As a shell would, but that it expands nothing. The last is the one being typed, and may be empty.
Words SplitLine(std::string_view line) {
  Words words(1);
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\' && quote != '\'') {
      if (++i < line.size()) words.back() += line[i];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || !absl::StrContains(" \t\n", c)) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

Words NamesOf(const Flag& flag) { return absl::StrSplit(flag.names, ','); }

Words NamesInGraph(const std::string& path, std::string_view flag) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || path == "-") return {};
  const absl::StatusOr<Graph> graph = LoadGraph(path);
  if (!graph.ok()) return {};
  Words names;
  if (flag == "--input") {
    for (const PlaceholderInfo& feed : graph->placeholders()) names.push_back(feed.name + "=");
  } else if (flag == "--expect") {
    for (const std::string& fetch : graph->fetches()) names.push_back(fetch + "=");
  } else if (flag == "--fetch") {
    names = inspect::ValueNames(*graph);
  } else {
    for (const std::string& symbol : inspect::PlaceholderSymbols(*graph))
      names.push_back(symbol + "=");
  }
  std::ranges::sort(names);
  return names;
}

Words ValuesFor(const Flag& flag, const std::string& graph) {
  const std::string name = NamesOf(flag).back();
  const bool asks_graph =
      name == "--input" || name == "--fetch" || name == "--dim" || name == "--expect";
  return asks_graph ? NamesInGraph(graph, name) : flag.completions;
}

// `words` follow the command's name.
Words Candidates(const Usage& usage, absl::Span<const std::string> words) {
  const Flag* awaiting = nullptr;
  std::string graph;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    if (!word.starts_with('-') && graph.empty()) graph = word;
    for (const Flag& flag : usage.flags) {
      const bool takes_value = !flag.is_positional() && !std::holds_alternative<bool*>(flag.target);
      if (takes_value && std::ranges::count(NamesOf(flag), word) > 0) awaiting = &flag;
    }
  }
  if (awaiting != nullptr) return ValuesFor(*awaiting, graph);
  for (const Flag& flag : usage.flags) {
    const std::string joined = NamesOf(flag).back() + "=";
    if (flag.is_positional() || !words.back().starts_with(joined)) continue;
    Words values = ValuesFor(flag, graph);
    for (std::string& value : values) value.insert(0, joined);
    return values;
  }
  const bool wants_flag = words.back().starts_with('-');
  Words found = wants_flag ? Words{"--help"} : Words();
  for (const Flag& flag : usage.flags) {
    if (wants_flag && !flag.is_positional()) found.push_back(NamesOf(flag).back());
    if (!wants_flag && flag.is_positional()) found = flag.completions;
  }
  return found;
}

Words Complete(std::string_view line) {
  const Words words = SplitLine(line);
  Words found;
  for (const std::unique_ptr<Command>& command : AllCommands()) {
    const Usage usage = command->Describe();
    if (words.size() == 2) found.emplace_back(usage.name);
    if (words.size() > 2 && words[1] == usage.name)
      found = Candidates(usage, absl::MakeConstSpan(words).subspan(2));
  }
  // After NAME= comes a file.
  std::erase_if(found, [&](const std::string& word) {
    return !word.starts_with(words.back()) || (word == words.back() && word.ends_with('='));
  });
  return found;
}

class Completion : public Command {
  Usage Describe() override {
    return {
        "completion",
        "Print a script that has a shell complete commands, flags and a graph's names",
        {"bash > ~/.local/share/bash-completion/completions/stillgraph",
         "zsh > \"${fpath[1]}/_stillgraph\"", "fish > ~/.config/fish/completions/stillgraph.fish"},
        {Flag{"SHELL", &shell_, "NAME", "bash, zsh or fish"}.Required().Offering(
             {"bash", "zsh", "fish"}),
         {"--line", &line_, "TEXT", "For the script: list what could end this command line"}}};
  }

  absl::Status Execute(std::ostream& out) override {
    const auto* script = std::ranges::find(kScripts, shell_, [](auto& each) { return each.first; });
    if (script == std::end(kScripts))
      return WrongUsage("the shells are bash, zsh and fish, not ", internal::Quoted(shell_));
    if (!line_) out << script->second;
    for (const std::string& word : line_ ? Complete(*line_) : Words()) out << word << '\n';
    return absl::OkStatus();
  }

  std::string shell_;
  std::optional<std::string> line_;
};

}  // namespace

std::unique_ptr<Command> MakeCompletion() { return std::make_unique<Completion>(); }

}  // namespace stillgraph::cli
