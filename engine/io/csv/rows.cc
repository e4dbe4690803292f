#include "stillgraph/engine/io/csv/rows.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/csv/cells.h"

namespace stillgraph::internal::csv {
namespace {

bool IsLineEnd(char letter) { return letter == '\n' || letter == '\r'; }
bool IsPadding(char letter) { return letter == ' ' || letter == '\t'; }

// For a line that begins with # and no space: whether it is rather a row with a bad first cell.
bool MayBeData(std::string_view line, char separator) {
  Row row;
  if (!RowReader(line.substr(1), separator).Read(row).ok()) return false;
  const absl::Span<const std::string_view> others = absl::MakeConstSpan(row.cells).subspan(1);
  return !CouldBeNumber(row.cells[0]) && std::ranges::any_of(others, CouldBeNumber) &&
         std::ranges::all_of(others, CouldBeValue);
}

}  // namespace

size_t Row::extent() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

std::string TextOf(std::string_view cell) { return absl::StrReplaceAll(cell, {{"\"\"", "\""}}); }

int64_t CountLineEnds(std::string_view text) {
  int64_t count = std::ranges::count(text, '\n');
  for (size_t at = text.find('\r'); at != std::string_view::npos; at = text.find('\r', at + 1))
    count += !text.substr(at).starts_with("\r\n");
  return count;
}

bool RowReader::EndLineAt(const char* end) {
  std::string_view after = rest_.substr(end - rest_.data());
  // Windows makes CR CR LF of a CRLF that is written as text.
  if (!after.empty() && !absl::ConsumePrefix(&after, "\n") &&
      !absl::ConsumePrefix(&after, "\r\n") && !absl::ConsumePrefix(&after, "\r\r\n") &&
      !absl::ConsumePrefix(&after, "\r")) {
    return false;
  }
  rest_ = after;
  ++line_;
  return true;
}

std::string_view RowReader::ReadLine() {
  const std::string_view line(rest_.begin(), std::ranges::find_if(rest_, IsLineEnd));
  EndLineAt(line.data() + line.size());
  return line;
}

std::optional<std::string_view> RowReader::ReadComment(bool needs_space) {
  if (!rest_.starts_with('#') || keep_comments_ == true) return std::nullopt;
  const bool spaced = rest_.size() == 1 || rest_[1] == ' ' || IsLineEnd(rest_[1]);
  if (!spaced) {
    const std::string_view line = RowReader(*this).ReadLine();
    const size_t first_cell = line.find_first_of(std::string(",;| \t") + separator_);
    if (IsSpreadsheetError(line.substr(0, first_cell))) return std::nullopt;
    if (!keep_comments_ && (needs_space || MayBeData(line, separator_))) return std::nullopt;
  }
  return ReadLine().substr(1);
}

void RowReader::SkipPadding() {
  while (!at_end() && (rest_.front() == ' ' || (rest_.front() == '\t' && separator_ != '\t')))
    rest_.remove_prefix(1);
}

absl::Status RowReader::ReadQuoted(Row& row) {
  const auto fault = [&](std::string_view what) {
    return Invalid("row ", row.line, ", column ", row.cells.size() + 1, ": ", what);
  };
  size_t close = rest_.find('"', 1);
  while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\""))
    close = rest_.find('"', close + 2);
  if (close == std::string_view::npos) return fault("a quote is never closed");
  const std::string_view cell = rest_.substr(1, close - 1);
  rest_.remove_prefix(close + 1);
  SkipPadding();
  // To let this pass would let two stray quotes swallow the rows between them.
  if (!at_end() && !IsLineEnd(rest_.front()) && rest_.front() != separator_ && separator_ != ' ')
    return fault("text follows the closing quote; a quote inside quotes must be doubled");
  line_ += CountLineEnds(cell);
  row.cells.push_back(absl::StripAsciiWhitespace(cell));
  row.has_quotes = true;
  return absl::OkStatus();
}

absl::Status RowReader::Read(Row& row) {
  row.cells.clear();
  row.line = line_;
  row.has_quotes = false;
  const char separator = separator_, other_separator = separator == ' ' ? '\t' : separator;
  while (row.cells.size() < kMaxColumns) {
    SkipPadding();
    if (rest_.starts_with('"')) {
      SG_RETURN_IF_ERROR(ReadQuoted(row));
    } else {
      std::string_view cell(rest_.begin(), std::ranges::find_if(rest_, [=](char letter) {
                              return letter == separator || letter == other_separator ||
                                     IsLineEnd(letter);
                            }));
      rest_.remove_prefix(cell.size());
      while (!cell.empty() && IsPadding(cell.back())) cell.remove_suffix(1);
      row.cells.push_back(cell);
    }
    if (separator == ' ') SkipPadding();
    if (at_end() || IsLineEnd(rest_.front())) {
      EndLineAt(std::to_address(rest_.begin()));
      return absl::OkStatus();
    }
    if (separator != ' ') rest_.remove_prefix(1);
  }
  return Invalid("row ", row.line, ": more columns than the limit of ", kMaxColumns);
}

}  // namespace stillgraph::internal::csv
