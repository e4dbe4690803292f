// What each primitive means, as plain scalar loops. The builder folds constants with it, and the
// reference back end is nothing more.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

// The value of any primitive but an Input, a Check, a Measure or a Composite. Every size must be
// bound and valid.
absl::StatusOr<Tensor> Evaluate(const Primitive& primitive, absl::Span<const Tensor> inputs,
                                const Bindings& bindings);

// The element at which a Check on this condition fails.
std::optional<int64_t> FirstTrue(const Tensor& condition);

// Fills a contiguous `result`.
void EvaluateMap(MapFn fn, absl::Span<const Tensor> operands, const Tensor& result);

uint64_t WrappingPower(uint64_t base, uint64_t exponent);

}  // namespace stillgraph::internal
