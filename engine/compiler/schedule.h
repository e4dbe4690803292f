// Decides what is fused with what, by giving each primitive a stage.
//
// Primitives of one stage and one shape make one region. Within a stage a Map's value passes in a
// register; any other value passes through memory, and so only to a later stage.
#pragma once

#include <vector>

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

struct Schedule {
  // When each primitive is computed. For one that computes nothing, such as an input or a view,
  // when it can first be loaded.
  std::vector<int> stage;
  // Whether something loads the value from memory.
  std::vector<bool> loaded;
};

Schedule MakeSchedule(const Program& program);

// A View or a Reshape: another way to address its input's memory.
inline bool IsAlias(const Primitive& primitive) {
  return primitive.As<prim::View>() || primitive.As<prim::Reshape>();
}

}  // namespace stillgraph::internal
