// Leads from an op's name in another library to ours.
#pragma once

#include <string>
#include <string_view>

#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::internal {

// As Suggestion, for the end of a message about an unknown op. Before it looks for a slip of the
// pen, it tries the names of NumPy, PyTorch and ONNX.
std::string OpSuggestion(std::string_view name, OpRegistry ops);

}  // namespace stillgraph::internal
