// Connected components, by union-find in the result itself. A node's parent is never above it.
#include <algorithm>
#include <numeric>

#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class ComponentsStep : public Step {
 public:
  explicit ComponentsStep(const KernelCall& call) : links_(call.inputs[0]), result_(call.result) {}

  ResourceUsage Bind(Sizer& size_of) override {
    links_.Bind(size_of);
    result_.Bind(size_of);
    return {.work = CappedProduct(CountOf(links_.sizes), 64)};
  }

  void Run(const RunState& state) const override {
    const int64_t nodes = result_.sizes[0];
    const auto* const links = links_.At<int64_t>(state);
    auto* const parents = result_.At<int64_t>(state);
    const auto root_of = [&](int64_t node) {
      while (parents[node] != node) node = parents[node] = parents[parents[node]];
      return node;
    };
    std::iota(parents, parents + nodes, int64_t{0});
    for (int64_t node = 0; node < nodes; ++node) {
      if (node % (kElementsBetweenPolls / 8) == 0 && state.interruption.Poll()) return;
      for (int64_t k = 0; k < links_.sizes[0]; ++k) {
        const int64_t other = links[k * nodes + node];
        if (other < 0 || other >= nodes) continue;
        const int64_t a = root_of(node), b = root_of(other);
        parents[std::max(a, b)] = std::min(a, b);
      }
    }
    for (int64_t node = 0; node < nodes; ++node) parents[node] = parents[parents[node]];
  }

 private:
  BoundOperand links_, result_;
};

}  // namespace

std::unique_ptr<Step> NewComponentsStep(const KernelCall& call) {
  return std::make_unique<ComponentsStep>(call);
}

}  // namespace stillgraph::internal
