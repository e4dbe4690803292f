// The reader, for a program that has its own names for the options.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/labels.h"
#include "stillgraph/engine/io/csv/csv.h"

namespace stillgraph::internal::csv {

// What an error may advise.
enum class Remedy {
  kColumns,
  kSeparator,
  kDecimalPoint,
  kDecimalComma,
  kHeader,
  kNoHeader,
  kSkipBlankRows,
  kKeepBlankRows,
  kSkipComments,
  kKeepComments,
  kByPosition,
};
// As "pass --header yes".
using Advice = std::function<std::string(Remedy)>;

struct Table {
  Tensor values;
  // The names of the columns. It is empty if the file has none, or if the options picked them.
  std::vector<std::string> names;
  bool rounds_an_integer = false;  // Whether RoundsInteger holds for any cell that was read as f64.
  std::vector<std::string> unused;  // The columns that the labels do not ask for.
  // Where the first text is that is no category, and how many more there are; or empty.
  std::string unknown;
};

// Where the table has a header and the labels have columns, those are found by name. A column that
// has categories is text.
absl::StatusOr<Table> ReadTable(std::string_view text, const CsvOptions& options,
                                const Advice& advice, const Labels& labels = {});

}  // namespace stillgraph::internal::csv
