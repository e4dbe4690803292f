// Explains a text graph that Protobuf cannot parse. Its own messages suggest no spelling, and often
// point at the token after the mistake.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stillgraph/engine/serialize/proto_outline.h"

namespace stillgraph::internal {

struct Slip {
  TextPlace place;
  std::string message;
};

// The first mistake, if it is a common one and lies no later than where the parser gave up. The
// text must be within the limit on nesting.
std::optional<Slip> FindSlip(std::string_view text, TextPlace gave_up);

}  // namespace stillgraph::internal
