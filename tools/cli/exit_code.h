// How an error becomes the program's exit code.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace stillgraph::cli {

enum ExitCode : char { kSuccess = 0, kWrongUsage = 2, kBadInput = 3, kNoDevice = 4 };

inline constexpr std::string_view kExitCodePayload = "stillgraph/exit_code";

// An error that is not marked is one of bad input.
inline absl::Status WithExitCode(ExitCode code, absl::Status error) {
  const char byte = code;
  error.SetPayload(kExitCodePayload, absl::Cord(std::string_view(&byte, 1)));
  return error;
}

inline ExitCode ExitCodeOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kExitCodePayload);
  return status.ok() ? kSuccess : payload ? static_cast<ExitCode>((*payload)[0]) : kBadInput;
}

}  // namespace stillgraph::cli
