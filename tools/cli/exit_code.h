// How an error becomes the program's exit code.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/error_details.h"

namespace stillgraph::cli {

enum ExitCode : char { kSuccess = 0, kDiffer = 1, kWrongUsage = 2, kBadInput = 3, kNoDevice = 4 };

inline constexpr std::string_view kExitCodePayload = "stillgraph/exit_code";

// An error that is not marked is one of bad input.
inline absl::Status WithExitCode(ExitCode code, absl::Status error) {
  const char byte = code;
  error.SetPayload(kExitCodePayload, absl::Cord(std::string_view(&byte, 1)));
  return error;
}

template <class... Pieces>
absl::Status WrongUsage(const Pieces&... pieces) {
  return WithExitCode(kWrongUsage, absl::InvalidArgumentError(absl::StrCat(pieces...)));
}

template <class... Pieces>
absl::Status Differ(const Pieces&... pieces) {
  return WithExitCode(kDiffer, absl::UnknownError(absl::StrCat(pieces...)));
}

inline absl::Status CannotWriteOutput() {
  return absl::DataLossError("cannot write to standard output");
}

inline ExitCode ExitCodeOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kExitCodePayload);
  if (status.ok()) return kSuccess;
  if (payload) return static_cast<ExitCode>((*payload)[0]);
  return DetailsOf(status).kind == ErrorDetails::kBadOption ? kWrongUsage : kBadInput;
}

}  // namespace stillgraph::cli
