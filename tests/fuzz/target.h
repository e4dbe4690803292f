// What a fuzz target defines. libFuzzer and the ordinary tests both come in through here.
#pragma once

#include <cstdlib>
#include <iostream>
#include <source_location>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace stillgraph::fuzz {

// Reads any bytes, and says whether they were accepted. Aborts if a promise is broken.
bool TryInput(std::string_view bytes);

template <class... Pieces>
[[noreturn]] void Broken(const Pieces&... pieces) {
  std::cerr << "broken promise: " << absl::StrCat(pieces...) << "\n";
  std::abort();
}

// For steps that no accepted input may fail.
inline void Must(const absl::Status& status,
                 std::source_location at = std::source_location::current()) {
  if (!status.ok()) Broken(at.file_name(), ":", at.line(), ": ", status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> result, std::source_location at = std::source_location::current()) {
  Must(result.status(), at);
  return *std::move(result);
}

// Whether a step on the input succeeded. If not, it must have blamed the input, and in words.
inline bool Accepted(const absl::Status& status) {
  if (status.ok()) return true;
  if (absl::IsInternal(status) || absl::IsUnknown(status) || status.message().empty()) {
    Broken("a poor refusal: ", status.ToString());
  }
  return false;
}

}  // namespace stillgraph::fuzz
