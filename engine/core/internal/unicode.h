// Turns bytes into text. Every reader of text files goes through DecodeText.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace stillgraph::internal {

bool IsUtf8(std::string_view text);

bool HasByteOrderMark(std::string_view bytes);

// Gives the text as UTF-8 with no byte-order mark. Only a mark makes the bytes UTF-16 or UTF-32,
// and the result then lies in `storage`. Other bytes pass unchecked, since a number reads the same
// in any encoding that extends ASCII.
absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage);

}  // namespace stillgraph::internal
