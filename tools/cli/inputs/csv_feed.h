// Feeds from text files: the flags that describe a table, and its fit to a placeholder.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/tools/cli/command.h"

namespace stillgraph::cli {

// Each use is NAME=VALUE, or VALUE for every table that is fed.
struct CsvFlags {
  std::vector<Flag> Flags();

  // What a file is read for.
  struct Target {
    std::string_view name;
    bool is_feed = true;
    bool is_only_feed = false;  // From a file, so that a VALUE with no name can mean no other.
    bool may_go_by_position = true;
  };

  // Refuses a bad value, and a use that is for none of these.
  absl::Status Check(absl::Span<const Target> files) const;
  // For a file that proves to be no table. The other flags say how to read one if there is one, as
  // in a folder of mixed files, but to pass over --columns would feed the wrong numbers.
  absl::Status CheckNoColumns(const Target& file) const;

  // One row or column also fits rank 1, and one cell rank 0.
  absl::StatusOr<internal::csv::Table> Read(std::string_view text, const TensorType& type,
                                            const Target& file, Labels labels) const;

  std::vector<std::string> columns, separator, decimal, header, blank_rows, comments;
  bool by_position = false;  // Its flag is among those of the feeds.
};

// The names of a table's columns, as in csv::Table.
using ColumnNames = std::vector<std::string>;

// Tells standard error of the columns that a model does not ask for.
void ReportUnused(const ColumnNames& unused);

// Refuses a table whose columns are not those of the one at `other_path`, in the same order.
absl::Status CheckSameColumns(const ColumnNames& names, const ColumnNames& other,
                              std::string_view other_path, const CsvFlags::Target& file);

// Whether a dense tensor that was read from text as f64 has a number that an i64 or a u64 would
// hold, in the range where f64 does not hold them all.
bool MayBeRoundedIntegers(const Tensor& table);

}  // namespace stillgraph::cli
