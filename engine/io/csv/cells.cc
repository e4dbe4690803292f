#include "stillgraph/engine/io/csv/cells.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/number.h"

namespace stillgraph::internal::csv {
namespace {

constexpr char OtherMark(char decimal) { return decimal == '.' ? ',' : '.'; }

size_t CountLeadingDigits(std::string_view text) {
  return std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
}

// The length of the mark that begins a further group of three digits, or 0.
size_t GroupMarkAt(std::string_view text, char decimal) {
  const char other = OtherMark(decimal);
  const std::string_view marks[] = {{&other, 1}, " ", "'", "\u00A0", "\u202F", "\u2019"};
  for (const std::string_view mark : marks) {
    if (text.starts_with(mark) && CountLeadingDigits(text.substr(mark.size())) == 3)
      return mark.size();
  }
  return 0;
}

bool HasDigit(std::string_view text) {
  constexpr std::string_view kStartOfFullWidthForms = "\xEF\xBC";
  return std::ranges::any_of(text, absl::ascii_isdigit) || text.starts_with(kStartOfFullWidthForms);
}

}  // namespace

bool IsMissing(std::string_view cell) {
  // Only these exact spellings count, since "Na" is sodium.
  constexpr std::string_view kSpellings[] = {"",    "NA",   "N/A",  "n/a",  "#N/A",
                                             "#NA", "<NA>", "NULL", "null", "None"};
  return std::ranges::find(kSpellings, cell) != std::end(kSpellings);
}

bool Respell(std::string_view cell, char decimal, std::string& plain) {
  const size_t sign = cell.starts_with('-') || cell.starts_with('+');
  const size_t digits = CountLeadingDigits(cell.substr(sign));
  plain = cell.substr(0, sign + digits);
  cell.remove_prefix(sign + digits);
  if (digits >= 1 && digits <= 3 && plain[sign] != '0') {
    while (const size_t mark = GroupMarkAt(cell, decimal)) {
      plain += cell.substr(mark, 3);
      cell.remove_prefix(mark + 3);
    }
  }
  if (absl::StrContains(cell, OtherMark(decimal))) return false;
  plain += cell;
  std::ranges::replace(plain, decimal, '.');
  return true;
}

bool IsGrouped(std::string_view cell, char decimal) {
  std::string plain;
  return Respell(cell, decimal, plain) && plain.size() < cell.size() && IsNumber(plain);
}

bool CouldBeNumber(std::string_view cell) {
  std::string plain;
  return IsNumber(cell) || (Respell(cell, '.', plain) && IsNumber(plain)) ||
         (Respell(cell, ',', plain) && IsNumber(plain));
}

bool CouldBeValue(std::string_view cell) { return IsMissing(cell) || CouldBeNumber(cell); }

bool IsSpreadsheetError(std::string_view cell) {
  if (cell == "#NA" || cell == "#NV" || (cell.size() == 4 && cell.starts_with("#N/"))) return true;
  return cell.size() > 2 && (cell.ends_with('!') || cell.ends_with('?')) &&
         std::ranges::none_of(cell, absl::ascii_islower);
}

bool IsWord(std::string_view cell, bool alone) {
  const auto is_letter = [](char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); };
  if (IsMissing(cell) || IsNumber(cell) || cell.starts_with('#')) return false;
  // The dashes and the sign of infinity stand for values, so a first row of them is no header.
  if (cell == "\u2013" || cell == "\u2014" || cell.ends_with("\u221E")) return false;
  if (!HasDigit(cell)) return std::ranges::any_of(cell, is_letter);
  // A sign or a currency may be outside ASCII too, and then the digits come at once.
  const std::string_view start(cell.begin(), std::ranges::find_if(cell, absl::ascii_isdigit));
  constexpr size_t kLongestSymbol = 3;
  const bool named = absl::ascii_isalpha(cell.front()) || cell.front() == '_' ||
                     (start.size() > kLongestSymbol && start.size() < cell.size() &&
                      std::ranges::any_of(start, is_letter));
  if (!named || !alone) return named;
  const bool like_a_digit = start.size() == 1 && absl::StrContains("OolI", start.front());
  return !like_a_digit && cell.find_first_of(" .,") == std::string_view::npos;
}

std::string Shown(std::string_view cell) {
  size_t length = 40;
  if (cell.size() <= length) return Quoted(cell);
  while (length > 36 && (cell[length] & 0xC0) == 0x80) --length;
  return Quoted(cell.substr(0, length)) + "...";
}

}  // namespace stillgraph::internal::csv
