// The pieces of --json output.
#pragma once

#include <ostream>

#include "nlohmann/json.hpp"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph::inspect {

using Json = nlohmann::ordered_json;

// {"dtype": "f32", "shape": ["rows", 3]}.
Json TypeAsJson(const TensorType& type);

// On one line. Bytes that are not UTF-8, as a path may have, become U+FFFD.
void WriteJson(const Json& json, std::ostream& out);

}  // namespace stillgraph::inspect
