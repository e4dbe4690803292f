// The two readers, and what they share. Errors are thrown, as in failure.h.
#pragma once

#include <string_view>

#include "stillgraph/engine/core/labels.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/ops/import/forest_builder.h"

namespace stillgraph::importer {

// Whether a file that begins so is meant for that reader.
bool LooksLikeXgboost(std::string_view start);
bool LooksLikeLightGbm(std::string_view start);

// The bytes are UTF-8 or UBJSON.
void ReadXgboost(std::string_view bytes, Builder& builder);
void ReadLightGbm(std::string_view text, Builder& builder);

// Adds "x" and "leaves", and gives the sums, as f64 [rows, results].
Value AddForest(Builder& builder, const ForestBuilder& forest, DType dtype, int64_t features,
                const Labels& labels);
// Adds "margins" and "scores". A single result has no axis of its own.
void AddResults(Builder& builder, const Value& margins, const Value& scores);

}  // namespace stillgraph::importer
