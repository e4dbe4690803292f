#include "stillgraph/tools/cli/commands/stateful_runs.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {

absl::StatusOr<std::vector<State>> ParseStates(const Graph& graph,
                                               const std::vector<std::string>& flags) {
  std::vector<State> states;
  for (const std::string& flag : flags) {
    size_t equals = flag.find('=');
    // A name may itself have an equals sign.
    for (const PlaceholderInfo& placeholder : graph.placeholders()) {
      if (flag.starts_with(placeholder.name + "=")) equals = placeholder.name.size();
    }
    if (equals == std::string::npos)
      return WrongUsage("--state takes FEED=FETCH, not ", internal::Quoted(flag));
    states.push_back({flag.substr(0, equals), flag.substr(equals + 1)});
  }
  return states;
}

absl::StatusOr<StatefulRuns> StatefulRuns::Make(const Graph& graph, const Device& device,
                                                const std::vector<std::string>& fetches,
                                                const std::vector<State>& states) {
  SG_ASSIGN_OR_RETURN(auto named, internal::NamedContext::Make(
                                      graph, device, {.fetches = fetches, .state = states}));
  return StatefulRuns(std::move(named), states);
}

absl::StatusOr<NamedTensors> StatefulRuns::Run(const NamedTensors& feeds) {
  NamedTensors others;
  for (const auto& [name, tensor] : feeds) {
    const Tensor first = first_values_[name];
    if (std::ranges::count(states_, name, &State::feed) == 0) {
      others.Add(name, tensor);
    } else if (first.is_null()) {
      SG_RETURN_IF_ERROR(named_.context().SetState(name, tensor));
      first_values_.Add(name, tensor);
    } else if (first.data() != tensor.data()) {
      return internal::Invalid("the state ", internal::Quoted(name), " already has a first value");
    }
  }
  return named_.Run(others);
}

}  // namespace stillgraph::cli
