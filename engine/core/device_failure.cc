#include "stillgraph/engine/core/device_failure.h"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace stillgraph {
namespace {

// Holds the call and the code, with a space between.
constexpr std::string_view kPayload = "stillgraph/device_failure";

}  // namespace

std::optional<DeviceFailure> DeviceFailureOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayload);
  if (!payload) return std::nullopt;
  const std::pair<std::string, std::string> parts = absl::StrSplit(std::string(*payload), ' ');
  DeviceFailure failure{parts.first};
  return absl::SimpleAtoi(parts.second, &failure.code) ? std::optional(failure) : std::nullopt;
}

absl::Status internal::CallFailed(absl::StatusCode kind, std::string_view call, int code,
                                  std::string_view words) {
  std::string message = absl::StrCat(call, " failed");
  if (code != 0) absl::StrAppend(&message, " with code ", code);
  if (!words.empty()) absl::StrAppend(&message, " (", words, ")");
  absl::Status status(kind, message);
  const std::string payload = absl::StrCat(call, " ", code);
  status.SetPayload(kPayload, absl::Cord(payload));
  return status;
}

}  // namespace stillgraph
