#include "stillgraph/engine/io/csv/decimal_mark.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/csv/cells.h"

namespace stillgraph::internal::csv {
namespace {

std::optional<char> FirstMarkIn(std::string_view cell) {
  const auto mark = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; });
  return mark == cell.end() ? std::nullopt : std::optional(*mark);
}

}  // namespace

std::string_view DecimalMark::Plain(std::string_view cell) {
  if (given_) return Respell(cell, *given_, plain_) ? std::string_view(plain_) : "";
  // A comma at either end is more likely left over from a list.
  const size_t comma = cell.find(',');
  if (comma == std::string_view::npos || comma == 0 || cell.ends_with(',')) return cell;
  plain_ = cell;
  plain_[comma] = '.';
  return plain_;
}

absl::Status DecimalMark::Learn(const Row& row, size_t column) {
  if (given_) return absl::OkStatus();
  const std::string_view cell = row.cells[column];
  const std::optional<char> mark = FirstMarkIn(cell);
  if (!mark) return absl::OkStatus();
  if (!mark_) {
    mark_ = mark;
    first_cell_ = cell;
    first_place_ = layout_.Place(row.line, column);
  }
  if (mark != mark_) {
    return Invalid(layout_.Place(row.line, column), ": ", Shown(cell), " and ", Shown(first_cell_),
                   " in ", first_place_, " differ in their decimal marks; if one of them groups ",
                   "digits, ", advice_(Remedy::kDecimalPoint), " or ",
                   advice_(Remedy::kDecimalComma));
  }
  // Points group digits only where commas are decimal marks, and semicolons are the sign of that.
  sure_ = sure_ || (mark == '.' && layout_.rows.separator() != ';') ||
          !IsGrouped(cell, mark == '.' ? ',' : '.');
  return absl::OkStatus();
}

absl::Status DecimalMark::CheckSure() const {
  if (!mark_ || sure_) return absl::OkStatus();
  const bool point = mark_ == '.';
  return Invalid(first_place_, ": the ", point ? "point" : "comma", " in ", Shown(first_cell_),
                 " may be a decimal mark or may group digits; for the first, ",
                 advice_(point ? Remedy::kDecimalPoint : Remedy::kDecimalComma),
                 ", and for the second, ",
                 advice_(point ? Remedy::kDecimalComma : Remedy::kDecimalPoint));
}

std::string DecimalMark::Hint(std::string_view cell) const {
  if (given_) {
    if (!CouldBeNumber(cell) || !absl::StrContains(cell, given_ == '.' ? ',' : '.')) return "";
    return absl::StrCat(" when the decimal mark is a ", given_ == '.' ? "point" : "comma");
  }
  for (const char decimal : {'.', ','}) {
    if (!IsGrouped(cell, decimal)) continue;
    return "; if its digits are in groups, " +
           advice_(decimal == '.' ? Remedy::kDecimalPoint : Remedy::kDecimalComma);
  }
  return "";
}

}  // namespace stillgraph::internal::csv
