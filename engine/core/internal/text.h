// The pieces that messages are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/unicode.h"

namespace stillgraph::internal {

// The shortest text that reads back as the same value. It always looks like a float: "2.0".
std::string FormatFloat(double value, DType dtype);

template <class T>
std::string FormatElement(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (Float<T>) {
    return FormatFloat(Convert<double>(value), DTypeOf<T>());
  } else {
    return std::to_string(value);
  }
}

// "[2,3]".
std::string FormatList(absl::Span<const int64_t> numbers);

// "1 input", "3 inputs".
std::string Counted(int64_t count, std::string_view noun);

// In double quotes, with control characters and malformed UTF-8 escaped.
std::string Quoted(std::string_view text);

// `words` have spaces between them.
bool IsAmong(std::string_view word, std::string_view words);

// Whether `name` can name a value or a symbol: it is UTF-8, not empty, with no control characters.
bool IsValidName(std::string_view name);

// The end of a message about an unknown name: `; did you mean "x"?` if one of `known` is close,
// otherwise a few of them.
std::string Suggestion(std::string_view name, absl::Span<const std::string_view> known);

}  // namespace stillgraph::internal
