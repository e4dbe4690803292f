// A Context that is called as an Executor is: by name, and with tensors on the host.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/runtime/executable.h"

namespace stillgraph::internal {

class NamedContext {
 public:
  static absl::StatusOr<NamedContext> Make(const Graph& graph, const Device& device,
                                           CompileOptions options);

  // A placeholder that the fetches do not need may be fed, and is passed over.
  absl::StatusOr<NamedTensors> Run(const NamedTensors& feeds);

  const std::vector<std::string>& fetches() const { return executable_.fetches(); }
  Context& context() { return context_; }
  const Context& context() const { return context_; }

 private:
  NamedContext(const Graph& graph, const Device& device, std::vector<State> state,
               const Executable& executable)
      : graph_(graph),
        device_(device),
        state_(std::move(state)),
        executable_(executable),
        context_(executable) {}

  Graph graph_;
  Device device_;
  std::vector<State> state_;
  Executable executable_;
  Context context_;
};

}  // namespace stillgraph::internal
