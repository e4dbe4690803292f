// Sets of dtypes in few words, for the cells of a table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stillgraph/tools/reference/op_support.h"

namespace stillgraph::reference {

inline constexpr std::string_view kSupportLegend =
    R"(An op's dtype is that of its main data input, or its `dtype` attribute if it has
no input. A device runs `all` of the dtypes that the op takes, `none`, all but
(`not`) some, or `only` some. A dtype counts only if it runs with every mode,
kind and flag that the op allows for it.
)";

// "any", "not bool", "bool ints", "u8 u16 f16 f32".
std::string DTypesText(const DTypes& dtypes);

// The dtypes that the op takes, and then each runner's share of them.
std::vector<std::string> CellsOf(const OpSupport& support);

// "bf16: it has no bf16".
std::string RefusalText(const Refusal& refusal);

}  // namespace stillgraph::reference
