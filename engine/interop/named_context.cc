#include "stillgraph/engine/interop/named_context.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

absl::StatusOr<NamedContext> NamedContext::Make(const Graph& graph, const Device& device,
                                                CompileOptions options) {
  options.recompile = true;
  SG_ASSIGN_OR_RETURN(const Executable executable, Compile(graph, device, options));
  return NamedContext(graph, device, std::move(options.state), executable);
}

absl::StatusOr<NamedTensors> NamedContext::Run(const NamedTensors& feeds) {
  const std::vector<std::string>& names = executable_.feeds();
  std::vector<Tensor> inputs(names.size()), outputs(fetches().size());
  for (const auto& [name, tensor] : feeds) {
    SG_RETURN_IF_ERROR(GraphAccess::Data(graph_)->FindPlaceholder(name).status());
    if (std::ranges::count(state_, name, &State::feed) > 0)
      return Invalid("feed ", Quoted(name), " is a state, which runs do not take");
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) continue;
    Tensor& input = inputs[found - names.begin()];
    if (!input.is_null()) return Invalid("feed ", Quoted(name), " is given twice");
    SG_ASSIGN_OR_RETURN(input, Within("feed " + Quoted(name), tensor.ToDevice(device_)));
  }
  SG_RETURN_IF_ERROR(context_.Run(inputs, absl::MakeSpan(outputs)));
  NamedTensors fetched;
  for (const std::string& name : fetches()) {
    SG_ASSIGN_OR_RETURN(Tensor result, outputs[fetched.size()].ToHost());
    fetched.Add(name, std::move(result));
  }
  return fetched;
}

}  // namespace stillgraph::internal
