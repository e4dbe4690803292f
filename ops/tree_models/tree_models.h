// The models of XGBoost and LightGBM as graphs. docs/trees.md says what is imported, and how.
//
// A graph has the placeholder "x", [rows, features], and fetches "scores", which are what the
// library predicts. "margins" and "leaves" can be fetched by name.
//
// Status codes:
//   InvalidArgument  a malformed model
//   Unimplemented    an objective or a feature that is not reproduced; the message names it
//   others           the operating system's, such as NotFound
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

// What save_model writes: JSON or UBJSON, which are told apart by content. x is f32.
absl::StatusOr<Graph> LoadXgboost(std::string_view path);
// What save_model writes: text. x is f64.
absl::StatusOr<Graph> LoadLightGbm(std::string_view path);

// The same from memory. Errors name `source` as the file.
absl::StatusOr<Graph> ParseXgboost(std::string_view bytes, std::string_view source = "model");
absl::StatusOr<Graph> ParseLightGbm(std::string_view bytes, std::string_view source = "model");

}  // namespace stillgraph
