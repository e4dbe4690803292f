#include "stillgraph/engine/core/error_details.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph {
namespace {

constexpr std::string_view kPlace = "stillgraph/place", kOp = "stillgraph/op",
                           kNode = "stillgraph/node", kKind = "stillgraph/kind";
constexpr std::string_view kKindNames[] = {"", "needs_recompiling", "bad_option"};

}  // namespace

ErrorDetails DetailsOf(const absl::Status& status) {
  const auto read = [&](std::string_view key) {
    return std::string(status.GetPayload(key).value_or(absl::Cord()));
  };
  const size_t kind = std::ranges::find(kKindNames, read(kKind)) - std::begin(kKindNames);
  return {
      read(kPlace), read(kOp), read(kNode),
      kind < std::size(kKindNames) ? static_cast<ErrorDetails::Kind>(kind) : ErrorDetails::kOther};
}

namespace internal {

absl::Status WithDetails(absl::Status error, const ErrorDetails& details) {
  const auto write = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) error.SetPayload(key, absl::Cord(value));
  };
  write(kPlace, details.place);
  write(kOp, details.op);
  write(kNode, details.node);
  write(kKind, kKindNames[details.kind]);
  return error;
}

absl::Status AtPlace(std::string_view place, const absl::Status& error) {
  return place.empty() ? error : WithDetails(Within(place, error), {.place = std::string(place)});
}

absl::Status JoinErrors(absl::Span<const absl::Status> errors) {
  if (errors.empty()) return absl::OkStatus();
  const auto message = [](std::string* out, const absl::Status& error) { *out += error.message(); };
  return Reworded(errors[0], absl::StrJoin(errors, "\n", message));
}

std::string_view MessageWithoutPlace(const absl::Status& error) {
  return absl::StripPrefix(error.message(), DetailsOf(error).place + ": ");
}

}  // namespace internal
}  // namespace stillgraph
