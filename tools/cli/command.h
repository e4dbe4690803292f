// A command of the `stillgraph` program. It describes its flags as plain data, from which come the
// parser, the help and the shell's completions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace stillgraph::cli {

struct Flag {
  // Finite, and within the bounds.
  template <class T>
  struct Number {
    std::optional<T>* value;
    T least, most;
  };
  // A vector takes a value from each use of the flag.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*,
                              std::vector<std::string>*, Number<int64_t>, Number<double>>;

  bool is_positional() const { return !names.starts_with('-'); }

  Flag Required() && {
    required = true;
    return std::move(*this);
  }
  // These two take another flag's long name.
  Flag Needing(std::string_view other) && {
    needs.push_back(other);
    return std::move(*this);
  }
  Flag Excluding(std::string_view other) && {
    excludes.push_back(other);
    return std::move(*this);
  }
  Flag Offering(std::vector<std::string> words) && {
    completions = std::move(words);
    return std::move(*this);
  }

  std::string_view names;  // "-f,--fetch", or "GRAPH" for a word that stands by itself.
  Target target;
  std::string_view value;  // "NAME", in the help.
  std::string_view help;
  bool required = false;
  std::vector<std::string_view> needs, excludes;
  std::vector<std::string> completions;
};

struct Usage {
  Usage& Add(const std::vector<Flag>& more) {
    flags.insert(flags.end(), more.begin(), more.end());
    return *this;
  }

  std::string_view name, summary;
  std::vector<std::string_view> examples;  // What follows "stillgraph NAME".
  std::vector<Flag> flags;
};

class Command {
 public:
  virtual ~Command() = default;

  // The flags point into the command.
  virtual Usage Describe() = 0;
  // Once they are filled. exit_code.h says how an error picks the exit code.
  virtual absl::Status Execute(std::ostream& out) = 0;
};

// In the order of the help.
std::vector<std::unique_ptr<Command>> AllCommands();

inline Flag GraphFlag(std::string* path) {
  return Flag{"GRAPH", path, "FILE", "A graph file, or a model of ONNX, XGBoost or LightGBM"}
      .Required();
}

inline Flag JsonFlag(bool* json) { return {"--json", json, "", "Print JSON"}; }
inline Flag FetchFlag(std::vector<std::string>* names) {
  return {"-f,--fetch", names, "NAME", "Fetch this value and not the graph's own list"};
}

}  // namespace stillgraph::cli
