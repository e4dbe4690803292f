#include "stillgraph/engine/io/csv/csv_text.h"

#include <charconv>

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

template <class T>
std::string Formatted(T value) {
  if constexpr (std::is_same_v<T, float>) {
    // The library finds the digits faster than FormatElement's search. They must also suit readers
    // that go by way of a double.
    char text[32];
    double shortest = 0;
    const auto written = std::to_chars(text, std::end(text), value, std::chars_format::scientific);
    std::from_chars(text, written.ptr, shortest);
    if (static_cast<float>(shortest) == value) return FormatElement(shortest);
  }
  return FormatElement(value);
}

}  // namespace

void AppendCsvText(std::string_view text, char separator, std::string& out) {
  const bool formula = !text.empty() && absl::StrContains("=+-@\t\r", text.front());
  // Every usual separator counts, since a spreadsheet may split at one of its own choosing.
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos ||
                      absl::StrContains(text, separator) || text.starts_with(' ') ||
                      text.ends_with(' ') || text.starts_with('#');
  if (quoted) out += '"';
  if (formula) out += '\'';
  for (const char letter : text) out.append(letter == '"' ? 2 : 1, letter);
  if (quoted) out += '"';
}

void AppendCsvElements(const Tensor& tensor, int64_t begin, int64_t end, char separator,
                       std::string& out, const Labels& labels) {
  VisitDType(tensor.dtype(), [&]<class T>() {
    for (int64_t i = begin; i < end; ++i) {
      if (i > begin) out += separator;
      if (const std::string* const name = labels.NameAt(tensor, i)) {
        AppendCsvText(*name, separator, out);
      } else {
        out += Formatted(ElementAt<T>(tensor, i));
      }
    }
  });
}

}  // namespace stillgraph::internal
