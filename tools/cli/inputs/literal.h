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

// In a list, null is NaN, and NaN and the infinities may be in quotes, as JSON has them.
absl::StatusOr<Literal> ParseLiteral(std::string_view text);

// Whether the text of a file begins as a list of numbers does, and not as a header such as
// [m],[kg].
bool IsList(std::string_view text);

// Whether it spells NaN or an infinity, as "nan", "-inf" and "Infinity" do.
bool IsNonFinite(std::string_view word);

// An empty list takes from `type` the axes that it cannot spell.
absl::StatusOr<Tensor> LiteralAs(const Literal& literal, const TensorType& type);

}  // namespace stillgraph::cli
