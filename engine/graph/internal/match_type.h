// Holds a tensor against the type of a placeholder, and finds the sizes of that type's symbols.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::internal {

// A symbol with this size counts as not bound. Unlike erasing it, that frees no memory.
inline constexpr int64_t kUnbound = -1;

// Binds the symbols that are not yet bound. An expression such as `2*n+1` is solved if it has one
// of those, in one term with a number for its factor, and is passed over if it has others.
absl::Status MatchType(const TensorType& type, const Tensor& tensor, Bindings& bindings);

// The placeholder with numbers for these symbols.
PlaceholderInfo Sized(PlaceholderInfo placeholder, const Bindings& sizes);

}  // namespace stillgraph::internal
