// Tensors written on the command line: 3, -inf, true, [[1, 2], [3, 4]].
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::cli {

// The numbers are still text, so that each is rounded once, to the dtype that it is meant for.
struct Literal {
  Sizes sizes;
  std::vector<std::string_view> numbers;
};

absl::StatusOr<Literal> ParseLiteral(std::string_view text);

// An empty list takes from `type` the axes that it cannot spell.
absl::StatusOr<Tensor> LiteralAs(const Literal& literal, const TensorType& type);

}  // namespace stillgraph::cli
