// From a list that has strings to one of numbers.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/labels.h"

namespace stillgraph::cli {

// Takes a list as in JSON, and puts the id of each category in its place. `dtype` says what a
// missing or unknown one becomes.
absl::StatusOr<std::string> WithIds(std::string_view list, const Labels& labels, DType dtype);

}  // namespace stillgraph::cli
