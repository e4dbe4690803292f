#include "stillgraph/engine/core/internal/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace stillgraph::internal {
namespace {

// The decimal with the fewest digits that still rounds to the same T.
template <class T>
double Shortened(double value) {
  for (int digits = 0;; ++digits) {
    char text[32];
    const char* end =
        std::to_chars(text, std::end(text), value, std::chars_format::scientific, digits).ptr;
    double read = 0;
    std::from_chars(text, end, read);
    if (Convert<double>(Convert<T>(read)) != value) continue;
    if constexpr (std::is_same_v<T, float>) {
      // Some readers round to a double first and some do not, and 7.038531e-26 tells them apart.
      float direct = 0;
      std::from_chars(text, end, direct);
      if (direct != value) continue;
    }
    return read;
  }
}

// Insertions, deletions and replacements, ignoring case.
size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(to[j - 1]);
      const size_t replace = diagonal + differs;
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string FormatFloat(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  if (dtype == DType::kF16) value = Shortened<Float16>(value);
  if (dtype == DType::kBF16) value = Shortened<BFloat16>(value);
  if (dtype == DType::kF32) value = Shortened<float>(value);
  const bool plain = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  char buffer[40];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value, format).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string FormatList(absl::Span<const int64_t> numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ","), "]");
}

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", IsUtf8(text) ? absl::Utf8SafeCEscape(text) : absl::CEscape(text), "\"");
}

bool IsAmong(std::string_view word, std::string_view words) {
  const std::vector<std::string_view> each = absl::StrSplit(words, ' ');
  return std::ranges::count(each, word) > 0;
}

bool IsValidName(std::string_view name) {
  return !name.empty() && IsUtf8(name) && std::ranges::none_of(name, absl::ascii_iscntrl);
}

std::string Suggestion(std::string_view name, absl::Span<const std::string_view> known) {
  constexpr size_t kLongestCompared = 200;  // The comparison is quadratic.
  constexpr size_t kMaxListed = 8;
  size_t nearest_distance = std::min(name.size(), name.size() / 3 + 2);
  std::string_view nearest;
  for (const std::string_view candidate : known) {
    if (std::max(name.size(), candidate.size()) > kLongestCompared) continue;
    if (const size_t distance = EditDistance(name, candidate); distance < nearest_distance) {
      nearest_distance = distance;
      nearest = candidate;
    }
  }
  if (!nearest.empty()) return absl::StrCat("; did you mean ", Quoted(nearest), "?");
  if (known.empty()) return "; there are none";
  std::vector<std::string> listed;
  for (const std::string_view candidate : known.subspan(0, kMaxListed)) {
    listed.push_back(Quoted(candidate));
  }
  return absl::StrCat(known.size() == 1 ? "; there is only " : "; there are ",
                      absl::StrJoin(listed, ", "), known.size() > kMaxListed ? ", ..." : "");
}

}  // namespace stillgraph::internal
