// Chooses the order in which Einsum multiplies its operands, two at a time.
#pragma once

#include <array>
#include <bitset>
#include <utility>
#include <vector>

namespace stillgraph::internal {

// A label is an ASCII character.
using LabelSet = std::bitset<128>;
using LabelSizes = std::array<double, 128>;

// Each pair names two operands, the earlier first. Their product takes the place of the first, and
// the second is removed from the list.
std::vector<std::pair<int, int>> ContractionOrder(const std::vector<LabelSet>& operands,
                                                  const LabelSet& result, const LabelSizes& sizes);

}  // namespace stillgraph::internal
