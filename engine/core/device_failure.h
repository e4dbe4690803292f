// What a program can read from a Status that a device's library caused.
//
//   if (auto failure = DeviceFailureOf(status); failure && failure->code == 507015) ...
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace stillgraph {

struct DeviceFailure {
  std::string call;  // "aclrtSynchronizeStream", "cuLaunchKernel".
  int code = 0;      // What it returned, in its library's numbering; 0 if that was a null pointer.
};

// Nothing for an error of any other cause.
std::optional<DeviceFailure> DeviceFailureOf(const absl::Status& status);

namespace internal {

// "cuInit failed with code 100 (words)".
absl::Status CallFailed(absl::StatusCode kind, std::string_view call, int code,
                        std::string_view words);

}  // namespace internal
}  // namespace stillgraph
