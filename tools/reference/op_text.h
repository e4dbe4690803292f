// An op's signature in words.
#pragma once

#include <string>
#include <string_view>

#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::reference {

// "x, min?, max?", or "pieces...".
std::string InputsText(const internal::OpDef& op);
std::string OutputsText(const internal::OpDef& op);

// The field that holds the attribute in a graph file: "i", "ints".
std::string_view FieldOf(const internal::AttrDef& attr);

// Its choices, or else its field, each between two of `quote`.
std::string ValuesText(const internal::AttrDef& attr, std::string_view quote = "");

// Markdown from the registry, for a terminal: a link becomes its words and then its page.
std::string WithoutLinks(std::string_view markdown);

}  // namespace stillgraph::reference
