#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

std::string_view NameOf(ReduceFn fn) {
  constexpr std::string_view kNames[] = {"sum",     "min",     "max", "arg_min",
                                         "arg_max", "product", "m2"};
  static_assert(std::size(kNames) == static_cast<size_t>(ReduceFn::kM2) + 1);
  return kNames[static_cast<int>(fn)];
}

std::string_view Primitive::name() const {
  constexpr std::string_view kNames[] = {
      "input",   "constant", "sizes",    "iota",          "map",      "view",
      "reshape", "concat",   "gather",   "scatter",       "reduce",   "cumulative",
      "sort",    "search",   "non_zero", "matmul",        "nms",      "components",
      "check",   "measure",  "kernel",   "kernel_result", "composite"};
  static_assert(std::size(kNames) == std::variant_size_v<decltype(kind)>);
  const auto* composite = As<prim::Composite>();
  return composite != nullptr ? composite->name : kNames[kind.index()];
}

}  // namespace stillgraph::internal
