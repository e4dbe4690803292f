#include "stillgraph/engine/graph/primitive.h"

namespace stillgraph::internal {

std::string_view NameOf(MapFn fn) {
  // clang-format off
  constexpr std::string_view kNames[] = {
      "add", "subtract", "multiply", "divide", "minimum", "maximum", "abs", "pow",
      "floor_divide", "shift_left", "shift_right", "and", "or", "xor",
      "negate", "floor", "ceil", "trunc", "round", "sqrt", "copysign", "remainder",
      "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan",
      "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "hypot", "erf", "sigmoid", "gelu",
      "gelu_tanh",
      "is_nan", "is_inf", "is_finite", "equal", "not_equal", "less", "less_equal",
      "select", "cast", "bit_cast",
  };
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(MapFn::kBitCast) + 1);
  return kNames[static_cast<int>(fn)];
}

std::string_view NameOf(ReduceFn fn) {
  constexpr std::string_view kNames[] = {"sum",     "min",     "max",   "arg_min",
                                         "arg_max", "product", "spread"};
  static_assert(std::size(kNames) == static_cast<size_t>(ReduceFn::kSpread) + 1);
  return kNames[static_cast<int>(fn)];
}

std::string_view Primitive::name() const {
  constexpr std::string_view kNames[] = {
      "input",    "constant", "sizes",   "iota", "map",     "view",       "reshape",   "concat",
      "gather",   "scatter",  "reduce",  "scan", "sort",    "search",     "positions", "matmul",
      "suppress", "check",    "measure", "conv", "softmax", "standardise"};
  static_assert(std::size(kNames) == std::variant_size_v<decltype(kind)>);
  return kNames[kind.index()];
}

}  // namespace stillgraph::internal
