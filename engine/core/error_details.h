// What a program can read from one of the engine's errors, without parsing its message.
//
//   const ErrorDetails details = DetailsOf(status);
//   if (!details.node.empty()) ++failures_by_node[details.node];
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace stillgraph {

// A field that does not apply is empty. Where a Status lists several errors, these are the first's.
struct ErrorDetails {
  // Refines the Status code.
  enum Kind : uint8_t {
    kOther,
    // These feeds would run with an Executor, or with CompileOptions::recompile.
    kNeedsRecompiling,
    // The caller's options are at fault, and not the graph or the data.
    kBadOption,
  };

  std::string place;  // Where the node was written: "model.cc:41", or "model.txtpb:7:3".
  std::string op;     // "MatMul".
  std::string node;   // The name of the node's first output.
  Kind kind = kOther;
};

ErrorDetails DetailsOf(const absl::Status& status);

namespace internal {

// Attaches the fields that are set, as payloads. Reworded and Within in status.h keep them.
absl::Status WithDetails(absl::Status error, const ErrorDetails& details);

template <class... Pieces>
absl::Status BadOption(const Pieces&... pieces) {
  return WithDetails(absl::InvalidArgumentError(absl::StrCat(pieces...)),
                     {.kind = ErrorDetails::kBadOption});
}

// The same error as "place: message", with that place among its details. The place may be empty.
absl::Status AtPlace(std::string_view place, const absl::Status& error);

// One error to a line, with the code and the details of the first. OK if there are none.
absl::Status JoinErrors(absl::Span<const absl::Status> errors);

// The message as it was before AtPlace.
std::string_view MessageWithoutPlace(const absl::Status& error);

}  // namespace internal
}  // namespace stillgraph
