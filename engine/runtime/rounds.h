// A graph that has to be specialised runs in rounds. Each but the last shows something of the
// feeds, for which the next is compiled.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/runtime/runner.h"

namespace stillgraph::internal {

// The elements of a deciding input.
absl::StatusOr<Sizes> AnswerIn(const Tensor& fetched);

// What a run has shown: nothing if it gave the fetches, and its error if no further round can help.
absl::StatusOr<Specialisation> NewsFrom(const Runner& runner, const absl::Status& status,
                                        absl::Span<const Tensor> outputs);

}  // namespace stillgraph::internal
