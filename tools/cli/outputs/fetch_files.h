// The fetches of one run, as a file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::cli {

// Whether the path's extension names a format that holds so many fetches.
absl::Status CheckFetchFile(std::string_view path, size_t fetches);

// Tables and JSON use the labels that the fetches have in `graph`.
absl::Status SaveFetches(const NamedTensors& fetched, std::string_view path,
                         const Graph* graph = nullptr);

// With those above it. An empty path is the working folder.
absl::Status MakeFolder(const std::string& path);

// For a table: a tab if the path ends in .tsv, and otherwise a comma.
char SeparatorFor(std::string_view path);

// A header's cell for each element of a tensor, each with a separator after it: "name[0,1]". A
// column that has a name goes by that.
void AppendColumnNames(std::string_view name, absl::Span<const int64_t> sizes, char separator,
                       const Labels& labels, std::string& out);

}  // namespace stillgraph::cli
