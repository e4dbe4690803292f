// Making and passing on absl::Status.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define SG_RETURN_IF_ERROR(expression)                                       \
  do {                                                                       \
    if (absl::Status sg_status = (expression); !sg_status.ok()) [[unlikely]] \
      return sg_status;                                                      \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SG_ASSIGN_OR_RETURN(target, ...) \
  SG_ASSIGN_THROUGH(SG_JOIN(sg_result_, __LINE__), target, __VA_ARGS__)
#define SG_ASSIGN_THROUGH(result, target, ...)         \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
#define SG_JOIN(a, b) SG_JOIN_EXPANDED(a, b)
#define SG_JOIN_EXPANDED(a, b) a##b
// NOLINTEND(bugprone-macro-parentheses)

namespace stillgraph::internal {

template <class... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Another error for the same cause: it keeps the payloads.
inline absl::Status Reworded(const absl::Status& cause, absl::StatusCode code,
                             std::string_view message) {
  absl::Status status(code, message);
  cause.ForEachPayload(
      [&](std::string_view key, const absl::Cord& payload) { status.SetPayload(key, payload); });
  return status;
}
inline absl::Status Reworded(const absl::Status& cause, std::string_view message) {
  return Reworded(cause, cause.code(), message);
}

// The same error, as "context: message".
inline absl::Status Within(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return Reworded(status, absl::StrCat(context, ": ", status.message()));
}

template <class T>
absl::StatusOr<T> Within(std::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

}  // namespace stillgraph::internal
