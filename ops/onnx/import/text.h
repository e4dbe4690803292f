// Tensors of strings. Each string becomes its position in one list for the whole model, so text can
// be moved about, compared and looked up, and nothing more.
#pragma once

#include <string_view>

#include "stillgraph/ops/onnx/import/outcome.h"

namespace stillgraph::importer {

// The kind of text that an op's results are, where it only moves its inputs' elements. Refuses an
// op that would need the text itself.
Outcome::Text TextThrough(std::string_view op, const Outcomes& inputs);

}  // namespace stillgraph::importer
