// What a name in an ONNX graph stands for.
#pragma once

#include <memory>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph::importer {

struct Sequence;

// A tensor, a sequence or an empty optional; an optional that has a value is just that value. Where
// a condition decides the rank or the kind, the two sides are kept apart, since no op but If could
// take their join.
struct Outcome {
  bool exists() const { return value.ok() || sequence != nullptr || is_empty_optional; }
  bool is_tensor() const { return value.ok() && sides.empty(); }

  Value value;  // The condition, if there are sides.
  std::vector<Outcome> sides;
  std::shared_ptr<const Sequence> sequence;
  bool is_empty_optional = false;
};
using Outcomes = std::vector<Outcome>;

}  // namespace stillgraph::importer
