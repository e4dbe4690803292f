// What a name in an ONNX graph stands for.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph::importer {

struct Sequence;

// A tensor, a sequence or an empty optional; an optional that has a value is just that value. Where
// a condition decides the rank or the kind, the two sides are kept apart, since no op but If could
// take their join.
struct Outcome {
  // A tensor of strings is i64, as text.h says. One that was fed may hold strings that have no id.
  enum Text : uint8_t { kNoText, kOwnText, kFedText };

  bool is_text() const { return text != kNoText; }
  bool exists() const { return value.ok() || sequence != nullptr || is_empty_optional; }
  bool is_tensor() const { return value.ok() && sides.empty(); }

  Value value;  // The condition, if there are sides.
  std::vector<Outcome> sides;
  std::shared_ptr<const Sequence> sequence;
  bool is_empty_optional = false;
  Text text = kNoText;
  std::vector<std::string> columns;  // For a sequence of maps, which is a tensor here, their keys.
};
using Outcomes = std::vector<Outcome>;

}  // namespace stillgraph::importer
