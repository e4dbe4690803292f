// The bridge from an op's public function to its OpDef.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::internal {

// Adds a node to the builder of its operands, and returns a Value for each output.
std::vector<Value> Apply(const OpDef& op, absl::Span<const Operand* const> operands,
                         std::vector<Attr> attrs = {});

std::vector<Value> ApplyToAll(const OpDef& op, const Operands& operands, std::vector<Attr> attrs);
// For an op that need have no Value among its operands.
Value ApplyIn(Builder& builder, const std::source_location& where, const OpDef& op,
              std::vector<Attr> attrs, absl::Span<const Operand* const> operands = {});
std::vector<Value> ApplyAllIn(Builder& builder, const std::source_location& where, const OpDef& op,
                              std::vector<Attr> attrs, absl::Span<const Operand* const> operands);

// The graph that `value` is part of and its name there, or the errors that poisoned it.
absl::StatusOr<std::pair<Graph, std::string>> GraphOf(const Value& value);

}  // namespace stillgraph::internal
