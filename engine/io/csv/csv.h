// Tables of numbers as text: CSV, TSV and their dialects. docs/csv.md has the rules.
//
// A malformed or ambiguous table is InvalidArgument, and the message gives its row and column;
// other codes are the operating system's. A message about a file begins with the path.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

// What is left out is found from the text. Where that allows two readings, the error names the
// option that settles it.
struct CsvOptions {
  DType dtype = DType::kF64;
  // Names in the header, in the order wanted; by default, every column. Others may hold any text.
  std::vector<std::string> columns{};
  std::optional<char> separator{};  // ' ' stands for any run of spaces and tabs.
  std::optional<char> decimal{};    // '.' or ','. The other may then group digits: 1,234.5.
  std::optional<bool> header{};     // Whether the first row names the columns.
  // Whether a row of bare separators, or an empty line inside a single column, is a row of missing
  // values or is skipped. By default it is an error.
  std::optional<bool> keep_blank_rows{};
  // Whether a line that begins with # is a row or is skipped. By default it is skipped, but is an
  // error if it has the cells of a row.
  std::optional<bool> keep_comments{};
};

// [rows, columns], each cell rounded once to the dtype. A missing float is NaN. The process's
// locale plays no part. "-" is standard input.
absl::StatusOr<Tensor> LoadCsv(std::string_view path, const CsvOptions& options = {});
absl::StatusOr<Tensor> ParseCsv(std::string_view text, const CsvOptions& options = {});

// Rank 0 to 2, where rank 1 is a column. There is no header, floats read back exactly, and a path
// that ends in .tsv gets tabs. The file appears whole or not at all.
absl::Status SaveCsv(const Tensor& tensor, std::string_view path);

}  // namespace stillgraph
