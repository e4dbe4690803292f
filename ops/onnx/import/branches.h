// Converting a node whose form depends on values that are known only in a run: an If, axes that are
// fed, or an input whose rank depends on a branch. It is converted once for each way that its
// questions can be answered, and the results are joined by If.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/ops/onnx/import/outcome.h"

namespace stillgraph::importer {

class Brancher {
 public:
  using Decide = absl::FunctionRef<bool(const Value&)>;
  using Convert = absl::FunctionRef<Outcomes(Decide)>;

  Brancher(Builder& builder, std::string source);

  // Errors begin with the source and `place`. Calls may nest. If it throws, nothing was added that
  // is in error.
  Outcomes Explore(const std::string& place, Convert convert);

  // After a nested call of Explore: goes back to the enclosing node's place.
  void Resume(const std::string& place);

  // The side that `decide` leads to.
  static Outcome Taken(const Outcome& outcome, Decide decide);
  // All the sides as one Value, which is only good for fetching.
  static Value Whole(const Outcome& outcome);

 private:
  Outcomes ExploreAfter(const std::string& place, Convert convert, std::vector<bool> answers);
  // Takes back what `steps` added if they fail, and throws their first error.
  void Attempt(const std::string& place, absl::FunctionRef<void()> steps);

  internal::Assembler& assembler_;
  const std::string source_;
  // The conditions whose answers are assumed, by this node and the enclosing ones.
  std::vector<std::pair<internal::ValueId, bool>> assumed_;
  int depth_ = 0;
  int64_t forks_ = 0;
  size_t taken_back_ = 0;
};

}  // namespace stillgraph::importer
