// How an importer gives up. A converter then reads as a formula, with no status to pass on at each
// step. Nothing is thrown past an importer's public functions.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::importer {

struct Failure {
  absl::Status status;
  // It is about shapes or values, so in a branch it matters only if that is taken.
  bool may_be_avoided = false;
};

// The node breaks its op's rule.
template <class... Pieces>
[[noreturn]] void Fail(const Pieces&... pieces) {
  throw Failure{absl::InvalidArgumentError(absl::StrCat(pieces...)), true};
}

// The file is wrong, whatever is fed.
template <class... Pieces>
[[noreturn]] void Malformed(const Pieces&... pieces) {
  throw Failure{absl::InvalidArgumentError(absl::StrCat(pieces...))};
}

// The file is right, but the pieces name something that we do not import.
template <class... Pieces>
[[noreturn]] void Refuse(const Pieces&... pieces) {
  throw Failure{absl::UnimplementedError(absl::StrCat(pieces..., " is not supported"))};
}

// Puts `context` before the message of a failure in `steps`.
template <class Steps>
void FailWithin(std::string_view context, const Steps& steps) {
  try {
    steps();
  } catch (Failure& failure) {
    failure.status = internal::Within(context, failure.status);
    throw;
  }
}

template <class T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw Failure{result.status()};
  return *std::move(result);
}

}  // namespace stillgraph::importer
