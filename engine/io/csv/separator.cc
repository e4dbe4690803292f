#include "stillgraph/engine/io/csv/separator.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/io/csv/cells.h"

namespace stillgraph::internal::csv {
namespace {

constexpr size_t kSampleBytes = 1 << 16;
constexpr int kSampleRows = 100;

// How well a separator suits the first rows.
struct Fit {
  bool Beats(const Fit& other) const {
    return std::pair(alike, number_bytes) > std::pair(other.alike, other.number_bytes);
  }

  int rows = 0, split = 0;
  int alike = 0;  // The most rows that it splits into one number of cells.
  size_t number_bytes = 0;
};

Fit FitOf(std::string_view sample, char separator, const CsvOptions& options) {
  Fit fit;
  std::map<size_t, int> rows_by_width;
  Row row;
  RowReader reader(sample, separator);
  reader.set_keep_comments(options.keep_comments);
  while (!reader.at_end() && fit.rows < kSampleRows) {
    if (reader.ReadComment(/*needs_space=*/true)) continue;
    if (!reader.Read(row).ok()) break;
    if (row.is_blank()) continue;
    ++fit.rows;
    if (row.cells.size() == 1) continue;
    ++fit.split;
    fit.alike = std::max(fit.alike, ++rows_by_width[row.cells.size()]);
    for (const std::string_view cell : row.cells) {
      if (CouldBeNumber(cell) && !cell.starts_with(',') && !cell.ends_with(','))
        fit.number_bytes += cell.size() + 1;
    }
  }
  return fit;
}

bool EveryCommaIsInANumber(std::string_view text) {
  for (size_t at = text.find(','); at != std::string_view::npos; at = text.find(',', at + 1)) {
    if (at == 0 || !absl::ascii_isdigit(text[at - 1])) return false;
    if (at + 1 < text.size() && !absl::ascii_isdigit(text[at + 1])) return false;
  }
  return true;
}

char GuessSeparator(RowReader reader, const CsvOptions& options) {
  // Comments say nothing about the table, unless they are all there is of it.
  for (RowReader next = reader; next.ReadComment() && !next.at_end();) reader = next;
  const std::string_view sample = reader.rest().substr(0, kSampleBytes);
  const bool comma_is_taken = options.decimal == ',' && EveryCommaIsInANumber(sample);
  char best = comma_is_taken ? ';' : ',';
  Fit best_fit;
  for (const char separator : std::string_view(comma_is_taken ? "\t;|" : "\t;|,")) {
    if (const Fit fit = FitOf(sample, separator, options); fit.Beats(best_fit)) {
      best = separator;
      best_fit = fit;
    }
  }
  if (best_fit.split > 0) return best;
  // A few rows with spaces are the title and the name of a single column.
  const Fit spaces = FitOf(sample, ' ', options);
  return 2 * spaces.split > spaces.rows && spaces.number_bytes > 0 ? ' ' : best;
}

}  // namespace

bool CanSeparate(char letter) {
  return letter == ' ' || letter == '\t' ||
         (absl::ascii_ispunct(letter) && !absl::StrContains("\"#.+-", letter));
}

RowReader OpenRows(std::string_view text, const CsvOptions& options) {
  RowReader reader(text, ',');
  reader.set_keep_comments(options.keep_comments);
  RowReader second = reader;
  std::optional<char> separator = options.separator;
  std::string_view first = absl::StripPrefix(second.ReadLine(), "\"");
  if (absl::ConsumePrefix(&first, "sep=") && !first.empty() && CanSeparate(first.front())) {
    separator = separator.value_or(first.front());
    reader = second;
  }
  reader.set_separator(separator ? *separator : GuessSeparator(reader, options));
  return reader;
}

}  // namespace stillgraph::internal::csv
