// A first look at a graph file, before Protobuf's parser: whether it is within the limits, and in
// text where each entry stands.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

namespace stillgraph::internal {

// Protobuf's own limit for binary. For text it has none by default, and would overflow the stack.
inline constexpr int kMaxNesting = 100;

// Stands for the field of the nodes that are in branches and loops. They are counted in the order
// of the text.
inline constexpr std::string_view kInnerNode = "inner node";

// Both count from 1.
struct TextPlace {
  auto operator<=>(const TextPlace&) const = default;

  template <class Sink>
  friend void AbslStringify(Sink& sink, const TextPlace& place) {
    sink.Append(std::to_string(place.line) + ":" + std::to_string(place.column));
  }

  int line, column;
};

// Records where each entry of a text graph stands. Protobuf's own ParseInfoTree has only one
// location for a whole list such as `fetch: ["a", "b"]`.
class TextOutline {
 public:
  // Mistakes in the syntax are left to the parser. An error begins "line:column: ".
  absl::Status Scan(std::string_view text);

  // The location of the `index`th entry of one of the graph's fields; or, if it is there, of the
  // `item`th string in that entry's field `part`.
  std::optional<TextPlace> Find(std::string_view field, int index, std::string_view part,
                                int item) const;

 private:
  // By "node" and by "node.input", in the order of the text.
  absl::flat_hash_map<std::string, std::vector<TextPlace>> places_;
};

// Damage is left to the parser.
absl::Status CheckBinaryLimits(std::string_view bytes);

}  // namespace stillgraph::internal
