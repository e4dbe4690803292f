// ONNX's sequences. A graph has only tensors, so a sequence exists only while a model is converted,
// as a list of the tensors that hold its elements.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/ops/onnx/converters/values.h"
#include "stillgraph/ops/onnx/import/outcome.h"

namespace stillgraph::importer {

struct Sequence {
  // Consecutive elements.
  struct Run {
    enum Kind : uint8_t {
      kOne,     // `data` is the element.
      kStack,   // Each position on the first axis of `data` is one.
      kRagged,  // They are pieces of `axis`, of the `lengths`.
      // In the body of a loop, all that the sequence had before this iteration. So long as nothing
      // reads that, the loop need only gather what is appended.
      kEarlier,
    };

    Kind kind;
    Value data;
    int axis = 0;
    Value lengths;
    const void* owner = nullptr;  // For kEarlier, the loop's record of the sequence.
  };
  using Runs = absl::Span<const Run>;

  // Whether each run is one element.
  bool is_list() const;

  std::vector<Run> runs;
};

// Thrown by whatever would read a run of the kind kEarlier.
struct ReadsEarlier {
  const void* owner;
};

Outcome OutcomeOf(Sequence sequence);
bool IsSameRun(const Sequence::Run& a, const Sequence::Run& b);

Dim CountOf(Sequence::Runs runs);
// The elements along a new first axis. There must be a run, and they must have one shape.
Value Stacked(Sequence::Runs runs);

// `yes` if the condition holds, and otherwise `no`; or nothing if their forms are too unlike.
std::optional<Sequence> Either(const Value& condition, const Sequence& yes, const Sequence& no);

}  // namespace stillgraph::importer
