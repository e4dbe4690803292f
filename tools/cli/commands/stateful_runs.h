// `run --state`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/interop/named_context.h"

namespace stillgraph::cli {

absl::StatusOr<std::vector<State>> ParseStates(const Graph& graph,
                                               const std::vector<std::string>& flags);

class StatefulRuns {
 public:
  static absl::StatusOr<StatefulRuns> Make(const Graph& graph, const Device& device,
                                           const std::vector<std::string>& fetches,
                                           const std::vector<State>& states);

  // A state among the feeds is its first value, which the later runs of a folder are given again.
  absl::StatusOr<NamedTensors> Run(const NamedTensors& feeds);

 private:
  StatefulRuns(internal::NamedContext named, std::vector<State> states)
      : named_(std::move(named)), states_(std::move(states)) {}

  internal::NamedContext named_;
  std::vector<State> states_;
  NamedTensors first_values_;
};

}  // namespace stillgraph::cli
