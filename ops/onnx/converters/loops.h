// A loop whose body is converted from ONNX, which does not say beforehand what an iteration
// changes.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

struct OnnxStep {
  Outcomes carried;
  std::vector<Value> stacked;
  Operand condition = std::nullopt;
};

// The state in `options` is left out, and `first` has it. The body may be converted several times,
// as it turns out which sizes vary and which sequences are read.
OnnxStep ConvertLoop(const NodeContext& n, const LoopOptions& options, const Outcomes& first,
                     absl::FunctionRef<OnnxStep(const Iteration&, const Outcomes& carried)> body);

}  // namespace stillgraph::importer
