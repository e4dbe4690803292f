// The steps of a compilation, in the terms of the user's graph.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/runtime/internal/compilation.h"
#include "stillgraph/engine/runtime/profile.h"

namespace stillgraph::internal {

using Steps = std::vector<Profile::Step>;

class PlanDescriber {
 public:
  explicit PlanDescriber(const GraphData& graph);

  Steps StepsOf(const Program& program, const Plan& plan) const;
  // For the phase of a user's kernel.
  Profile::Step KernelStepOf(const Phase& phase) const;
  // Sets the step's node and op. The node may be -1.
  void Charge(int node, Profile::Step& step) const;

 private:
  std::string NameOfValue(const Primitive& value) const;
  Profile::Step Describe(const Program& program, const Plan& plan, const FusionGroup& group,
                         const RowLoop* loop) const;

  const GraphData& graph_;
  absl::flat_hash_map<PrimitiveId, std::string_view> names_;
};

struct PlanOutline {
  // Two more kinds stand between the steps. A "measure" lists symbols as its work. A "segment"
  // begins steps that run when needed, and has the work "repeats" if they are in a loop.
  Steps steps;
  Dim arena_bytes = 0, fetch_bytes = 0;
};
PlanOutline OutlineOf(const Compilation& compilation);

}  // namespace stillgraph::internal
