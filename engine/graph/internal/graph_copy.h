// Copies one graph into another, with other values for its feeds.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::internal {

// Errors go to the target.
class GraphCopy {
 public:
  GraphCopy(const GraphData& source, Assembler& target, std::string place)
      : copies(source.values.size(), kPoisoned),
        source_(source),
        target_(target),
        place_(std::move(place)) {}

  // Copies a constant, or the node of which this is the first output. Values go in their order, and
  // the placeholders are the caller's to fill in. A symbol that a node binds takes its name in
  // `renamed`, or else a free one like its own.
  void Add(ValueId id, const absl::flat_hash_map<std::string, std::string>& renamed = {});

  // What can stand for a placeholder: `value`, held to its type by any `reshape` that that takes.
  // It binds the placeholder's symbols. An error is only the end of a message, and may be empty.
  absl::StatusOr<ValueId> Conformed(ValueId value, const PlaceholderInfo& placeholder,
                                    const OpDef& reshape);

  std::vector<ValueId> copies;  // By the source's value.
  DimMap sizes;                 // What the source's symbols stand for in the target.
  // The nodes that Conformed has added, each with a name for it that the caller may give.
  std::vector<std::pair<ValueId, std::string>> holds;

 private:
  Dim Solved(const Dim& wanted, const Dim& given);
  std::string FreeStem(std::string stem) const;

  const GraphData& source_;
  Assembler& target_;
  const std::string place_;
};

// A BodyMaker that repeats a body. `sizes` is as in GraphCopy.
std::vector<ValueId> CopyBody(const CustomBody& source, Assembler& body, DimMap& sizes);

}  // namespace stillgraph::internal
