// Finds attention that is written out as two products and a Softmax.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Makes each the composite "exported_attention", if the target has a kernel for it and nothing else
// reads its scores. The scores may be scaled by a number and have a mask added. Those for which a
// bool operand is `replaces_if` may become the number `filler`: before the mask is added, or with
// `replaces_last` after. Weights that are NaN may be replaced by 0, as PyTorch's exporters do.
//
// It differs from "attention" in what the written steps decide. A query that sees no key gives NaN,
// unless `zeroes_nans`. With 16-bit operands, `rounds_product`, `rounds_scaled` and `rounds_masked`
// say after which steps the scores are rounded to that dtype. `rounds_filler` says whether the
// filler is rounded too.
void RaiseAttention(Program& program, const TargetDescription& target);

}  // namespace stillgraph::internal
