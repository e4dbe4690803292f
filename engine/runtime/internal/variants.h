// The loop that runs a graph whose compilation depends on its feeds, as where the sides of an If
// differ in rank. A first variant computes the deciding values, and the graph is recompiled with
// them as constants, until a variant computes the fetches.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/runtime/internal/runner.h"

namespace stillgraph::internal {

// Gives the runner of the variant that is compiled for what is now known, or null to stop there.
using FindVariant = absl::FunctionRef<absl::StatusOr<Runner*>()>;
// Runs a variant on the caller's feeds.
using RunVariant = absl::FunctionRef<absl::Status(Runner&, absl::Span<Tensor> outputs)>;

// Adds what it learns to `known`. Only the variant that computes the fetches is given `outputs`.
absl::Status RunVariants(Specialisation& known, FindVariant find, RunVariant run,
                         absl::Span<Tensor> outputs);

// Copies the feeds that are elsewhere to the compilation's device.
absl::Status MoveFeedsToDevice(const Compilation& compilation, absl::Span<Tensor> feeds);

}  // namespace stillgraph::internal
