// Decides what is fused with what, by giving each primitive a stage.
//
// Primitives of one stage and one shape make one region. Within a stage, the value of a Map or a
// Gather passes in a register; any other passes through memory, and so only to a later stage.
#pragma once

#include <vector>

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

struct Schedule {
  // When each primitive is computed. For one that computes nothing, such as an input or a view,
  // when it can first be loaded.
  std::vector<int> stage;
  // Whether something loads the value from memory.
  std::vector<bool> loaded;
};

Schedule MakeSchedule(const Program& program);

inline bool GivesRegister(const Primitive& primitive) {
  return primitive.As<prim::Map>() || primitive.As<prim::Gather>();
}

// Whether `user` can take that one of its inputs from a register.
bool TakesRegister(const Primitive& user, size_t input);

}  // namespace stillgraph::internal
