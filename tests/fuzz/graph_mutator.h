// Edits graph files by their structure. A change of bytes seldom gets past the parser.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::fuzz {

// These take text or binary, and give nothing if that does not parse. The result need not load.
std::optional<std::string> MutateGraph(std::string_view bytes, uint32_t seed);
// The second graph, reading from the first.
std::optional<std::string> SpliceGraphs(std::string_view first, std::string_view second,
                                        uint32_t seed);

// A graph of one node that loads, found by trial, so that a new op needs nothing added here. An op
// whose inputs never fit by chance gets the sample that stands for it in the table of support.
std::optional<std::string> SampleGraph(const internal::OpDef& op, uint32_t seed);

}  // namespace stillgraph::fuzz
