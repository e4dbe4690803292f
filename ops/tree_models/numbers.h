// Long lists of numbers in text. Errors are thrown, as in failure.h.
#pragma once

#include <charconv>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/import/failure.h"

namespace stillgraph::importer {

// White space may stand around the separator. `name` is for the error.
template <class T>
std::vector<T> NumbersIn(std::string_view text, char separator, std::string_view name) {
  std::vector<T> numbers;
  for (text = absl::StripAsciiWhitespace(text); !text.empty();) {
    const std::string_view word = text;
    T& number = numbers.emplace_back();
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    bool is_read = error == std::errc();
    if (is_read) {
      text.remove_prefix(end - text.data());
    } else {
      number = absl::ConsumePrefix(&text, "true");
      is_read = number != 0 || absl::ConsumePrefix(&text, "false");
    }
    if (separator != ' ') text = absl::StripLeadingAsciiWhitespace(text);
    if (!is_read || (!text.empty() && text[0] != separator)) {
      Malformed(name, " has ", internal::Quoted(word.substr(0, word.find(separator)).substr(0, 40)),
                std::is_integral_v<T> ? ", which is no 64-bit integer" : ", which is no number");
    }
    if (!text.empty()) text = absl::StripLeadingAsciiWhitespace(text.substr(1));
  }
  return numbers;
}

}  // namespace stillgraph::importer
