// The cells of a CSV file, for writers that make their own rows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stillgraph/engine/core/labels.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// One cell, in quotes if need be. What a spreadsheet would run as a formula gets an apostrophe.
void AppendCsvText(std::string_view text, char separator, std::string& out);

// Row-major elements [begin, end) of a host tensor, with the separator between them. An id
// that has a category is written as that.
void AppendCsvElements(const Tensor& tensor, int64_t begin, int64_t end, char separator,
                       std::string& out, const Labels& labels = {});

}  // namespace stillgraph::internal
