// Decides what is fused with what, by giving each primitive a stage.
//
// Primitives of one stage and one shape make one region. Within a stage, the value of a Map or a
// Gather passes in a register; any other passes through memory, and so only to a later stage.
#pragma once

#include <vector>

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Which values pass in registers.
struct RegisterRules {
  bool Gives(const Primitive& primitive) const {
    return primitive.As<prim::Map>() || primitive.As<prim::Gather>() || IsInstruction(primitive);
  }
  // Whether `user` can take that one of its inputs from a register.
  bool Takes(const Primitive& user, size_t input) const;
  bool IsInstruction(const Primitive& primitive) const {
    const auto* composite = primitive.As<prim::Composite>();
    return composite && (composite->form == prim::Composite::kElementWise ||
                         (rows_in_regions && composite->form == prim::Composite::kRowWise));
  }

  bool rows_in_regions;
};

struct Schedule {
  // When each primitive is computed. An input has the first stage that may load it, and a view the
  // last that its users allow.
  std::vector<int> stage;
  // Whether something loads the value from memory. If not, a later stage that needs it computes it
  // again.
  std::vector<bool> loaded;
};

Schedule MakeSchedule(const Program& program, RegisterRules rules);

}  // namespace stillgraph::internal
