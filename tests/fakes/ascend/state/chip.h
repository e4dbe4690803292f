// What sets the chip families apart.
#pragma once

#include <string_view>

namespace stillgraph::test::ascend {

struct Chip {
  explicit Chip(std::string_view soc)
      : is_310p(soc.starts_with("Ascend310P")),
        is_old(soc.starts_with("Ascend310") || soc == "Ascend910A" || soc == "Ascend910B" ||
               soc.starts_with("Ascend910P")) {}

  bool is_310p;
  bool is_old;  // Before the 910B: no bf16, no infinity or NaN, no f32 in the matrix unit.
};

}  // namespace stillgraph::test::ascend
