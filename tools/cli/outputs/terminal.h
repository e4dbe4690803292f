// Colour, for a terminal alone.
#pragma once

#include <ostream>
#include <string_view>

namespace stillgraph::cli {

// Whether the stream is standard output or error, and a terminal that can move its cursor.
bool IsTerminal(const std::ostream& stream);

// `out << Styled{Styled::kGood, "ok"}`. It is plain text unless IsTerminal, or if NO_COLOR is set.
struct Styled {
  enum Style { kBold, kDim, kGood, kBad };

  friend std::ostream& operator<<(std::ostream& out, const Styled& styled);

  Style style;
  std::string_view text;
};

}  // namespace stillgraph::cli
