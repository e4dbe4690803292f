// Finding what separates a table's cells.
#pragma once

#include <string_view>

#include "stillgraph/engine/io/csv/csv.h"
#include "stillgraph/engine/io/csv/rows.h"

namespace stillgraph::internal::csv {

// Whether it can be told from a number, a quote, a comment and a line's end.
bool CanSeparate(char letter);

// A reader at the text's start, or past Excel's "sep=;" line. A wrong guess leaves the true
// separator inside cells, where it is no number, and so ends in an error.
RowReader OpenRows(std::string_view text, const CsvOptions& options);

}  // namespace stillgraph::internal::csv
