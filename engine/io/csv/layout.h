// Finding a table's header, its first row of numbers and the columns to read.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/engine/io/csv/rows.h"

namespace stillgraph::internal::csv {

struct Layout {
  // `row 3, column 2 ("mass")`.
  std::string Place(int64_t line, size_t column) const;

  RowReader rows;  // A reader that is positioned at the first row of numbers.
  Row first;       // The header if there is one, and otherwise the first row of numbers.
  bool has_header = false;
  // Every row has at least `min_cells` cells, and only empty ones beyond `max_cells`.
  size_t min_cells = 0, max_cells = 0;
  std::vector<size_t> picked;
  std::vector<std::string> names, unused;  // As in Table.
};

absl::StatusOr<Layout> FindLayout(RowReader reader, const CsvOptions& options, const Advice& advice,
                                  const Labels& labels);

}  // namespace stillgraph::internal::csv
