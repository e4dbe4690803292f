// Cutting text into rows and cells, as in RFC 4180 but with any separator and any line end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace stillgraph::internal::csv {

inline constexpr size_t kMaxColumns = size_t{1} << 22;

struct Row {
  // The number of cells, less the empty ones at the end.
  size_t extent() const;
  // A lone "" is how writers tell a missing value from an empty line.
  bool is_blank() const { return extent() == 0 && !(cells.size() == 1 && has_quotes); }

  // Without their padding and outer quotes. Quotes inside are still doubled.
  std::vector<std::string_view> cells;
  int64_t line = 0;  // Where it begins, from 1.
  bool has_quotes = false;
};

// A cell's text, with single quotes for its doubled ones.
std::string TextOf(std::string_view cell);

// A position in the text. A copy reads on independently.
class RowReader {
 public:
  RowReader(std::string_view text, char separator, int64_t line = 1)
      : rest_(text), separator_(separator), line_(line) {}

  bool at_end() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  int64_t line() const { return line_; }
  char separator() const { return separator_; }
  void set_separator(char separator) { separator_ = separator; }
  // As in CsvOptions.
  void set_keep_comments(std::optional<bool> keep) { keep_comments_ = keep; }

  absl::Status Read(Row& row);
  std::string_view ReadLine();

  // Takes a line that begins with #, and gives the rest of it. A spreadsheet's #N/A or #REF! is no
  // comment. Unless the options say what comments are, nor is any such word before a row of
  // numbers, nor, if `needs_space`, is #1 or #ff0000.
  std::optional<std::string_view> ReadComment(bool needs_space = false);

  // For a caller that has read the line by itself. False if the line does not end there.
  bool EndLineAt(const char* end);

 private:
  void SkipPadding();
  absl::Status ReadQuoted(Row& row);

  std::string_view rest_;
  char separator_;
  int64_t line_;
  std::optional<bool> keep_comments_;
};

// Counts line ends of any kind: LF, CRLF or CR.
int64_t CountLineEnds(std::string_view text);

}  // namespace stillgraph::internal::csv
