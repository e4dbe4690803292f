// Promises about the tensors that a target reads or computes. Each check reads every element.
#pragma once

#include <string>
#include <string_view>

#include "stillgraph/engine/core/named_tensors.h"

namespace stillgraph::fuzz {

// The same type and bits, but that any NaN equals any other.
void RequireSame(const Tensor& actual, const Tensor& expected, std::string_view what);

// The same names too, in any order.
void RequireSame(const NamedTensors& actual, const NamedTensors& expected);

// A file of this process's own, for writers that take only a path.
std::string ScratchPath(std::string_view extension);

}  // namespace stillgraph::fuzz
