// The steps of a plan in words, for `show --plan` and `bench --profile`.
#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/inspect/json.h"

namespace stillgraph::inspect {

class PlanDescriber {
 public:
  explicit PlanDescriber(const internal::GraphData& graph);

  // Gives an object for each step of the plan: its "kind" and "shape", and then its "work", "reads"
  // and "writes", or for a row loop its "steps".
  Json Steps(const internal::Program& program, const internal::Plan& plan) const;

 private:
  std::string NameOfValue(const internal::Primitive& value) const;
  Json Describe(const internal::Program& program, const internal::Plan& plan,
                const internal::FusionGroup& group, const internal::RowLoop* loop) const;

  const internal::GraphData& graph_;
  absl::flat_hash_map<internal::PrimitiveId, std::string_view> names_;
};

// "pass [rows,3]: add, exp", or "for each block of [rows]".
std::string StepTitle(const Json& step);
// The title, followed by "; reads x; writes y".
std::string StepLine(const Json& step);

}  // namespace stillgraph::inspect
