// The elements of small integer tensors, such as shapes, as Dims.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

// This many elements are enough for any shape, and bound what building allocates for one primitive.
inline constexpr int64_t kMaxFolded = 64;

bool IsSmall(const TensorType& type);

// The elements of a primitive of i64 or bool, if all of them follow from inputs that are known.
std::optional<std::vector<Dim>> FoldSizes(const std::deque<Primitive>& primitives,
                                          const Primitive& primitive);

// The elements of a small tensor that is about to be used as sizes. One that only a run knows is an
// invalid Dim. This sees further than folding does: past elements that are not known, and through
// i32, in which it takes a size not to have wrapped.
std::vector<Dim> SizesIn(const std::deque<Primitive>& primitives, PrimitiveId id);

}  // namespace stillgraph::internal
