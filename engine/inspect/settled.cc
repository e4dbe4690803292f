#include "stillgraph/engine/inspect/settled.h"

#include <algorithm>
#include <optional>

#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/runtime/internal/variants.h"

namespace stillgraph::inspect {

absl::StatusOr<Graph> Settled(const Graph& graph, const std::vector<std::string>& fetches,
                              const NamedTensors& feeds, Executor& executor) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  const auto decides = [](const internal::Node& node) {
    return node.is_value_dependent() || node.op->chooses;
  };
  if (std::ranges::none_of(data.nodes, decides)) return graph;

  internal::Specialisation known{.asks_all = true};
  std::vector<std::string> fed;
  std::vector<Tensor> inputs;
  for (const auto& [name, feed] : feeds) {
    SG_ASSIGN_OR_RETURN(const int index, data.FindPlaceholder(name));
    // A feed of the wrong type is left to a run, which has a better message for it.
    if (!internal::MatchType(data.placeholders[index].type, feed, known.sizes).ok())
      SG_RETURN_IF_ERROR(executor.Run(graph, feeds, fetches).status());
    fed.push_back(name);
    inputs.push_back(feed);
  }
  SG_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChooseFetches(graph, fetches));
  std::optional<Graph> settled;
  std::optional<internal::Runner> asker;
  // The loop stops short of the variant that computes the fetches, since the caller wants its
  // graph.
  const auto find = [&]() -> absl::StatusOr<internal::Runner*> {
    SG_ASSIGN_OR_RETURN(const auto variant, Specialise(graph, chosen, fed, known));
    settled = variant.graph;
    if (variant.questions.empty()) return nullptr;
    SG_ASSIGN_OR_RETURN(
        const auto compilation,
        internal::Compilation::Make(graph, executor.device(),
                                    {.feeds = fed, .fetches = chosen, .recompile = true}, known));
    SG_RETURN_IF_ERROR(MoveFeedsToDevice(*compilation, absl::MakeSpan(inputs)));
    return &asker.emplace(compilation);
  };
  const auto run = [&](internal::Runner& runner, absl::Span<Tensor> answers) {
    internal::Interruption never;
    internal::RunSeed seed(internal::kFixedSeed);
    return runner.Run(inputs, answers, seed, never);
  };
  SG_RETURN_IF_ERROR(RunVariants(known, find, run, {}));
  return *settled;
}

}  // namespace stillgraph::inspect
