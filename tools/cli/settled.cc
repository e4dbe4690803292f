#include "stillgraph/tools/cli/settled.h"

#include <algorithm>

#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/assembler.h"
#include "stillgraph/engine/runtime/rounds.h"
#include "stillgraph/tools/cli/fetches.h"

namespace stillgraph::cli {

absl::StatusOr<Graph> Settled(const Graph& graph, const std::vector<std::string>& fetches,
                              const NamedTensors& feeds, Executor& executor) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  const auto decides = [](const internal::Node& node) {
    return node.is_open() || node.op->chooses;
  };
  if (std::ranges::none_of(data.nodes, decides)) return graph;

  internal::Specialisation known;
  std::vector<std::string> fed;
  for (const auto& [name, feed] : feeds) {
    SG_ASSIGN_OR_RETURN(const int index, data.FindPlaceholder(name));
    // A run has better words for it.
    if (!internal::MatchType(data.placeholders[index].type, feed, known.sizes).ok())
      SG_RETURN_IF_ERROR(executor.Run(graph, feeds, fetches).status());
    fed.push_back(name);
  }
  SG_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChooseFetches(graph, fetches));
  while (true) {
    SG_ASSIGN_OR_RETURN(const auto closed, Specialise(graph, chosen, fed, known));
    if (closed.questions.empty()) return closed.graph;
    for (const auto& [node, value] : closed.questions) {
      SG_ASSIGN_OR_RETURN(const NamedTensors fetched, executor.Run(closed.graph, feeds, {value}));
      SG_ASSIGN_OR_RETURN(known.answers[node], internal::AnswerIn(fetched[value]));
    }
  }
}

}  // namespace stillgraph::cli
