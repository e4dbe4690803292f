// Repeating a part of a graph. This gives the running totals of the rows of `x`:
//
//   LoopResults results = Loop(b, {.state = {zeros}, .sliced = {x}}, [](const Iteration& now) {
//     Value total = now.state[0] + now.slices[0];
//     return LoopStep{.state = {total}, .stacked = {total}};
//   });
//
// docs/loops.md is the guide.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// The loop ends as soon as the count, the slices or the condition does.
struct LoopOptions {
  struct Axis {
    int64_t state, axis;
  };

  Operand count = std::nullopt;      // One integer.
  Operand condition = std::nullopt;  // One bool: whether there is a first iteration.
  Operands state = {};               // What the first iteration begins with.
  // Each iteration gets the next row of each. Their first axes have one size.
  Operands sliced = {};
  // The axes of the state whose sizes may change. In the body, each has a symbol of its own.
  std::vector<Axis> varying{};
};

// What the body is given.
struct Iteration {
  Value index;  // An i64 of rank 0, which counts from 0.
  std::vector<Value> state, slices;
};

// What the body gives.
struct LoopStep {
  Operands state = {};    // What the next iteration begins with.
  Operands stacked = {};  // Each is stacked along a new first axis.
  Operands joined = {};   // Each is joined along its own first axis, whose size may change.
  Operand condition = std::nullopt;  // One bool: whether there is a next iteration.
};

struct LoopResults {
  std::vector<Value> state, stacked, joined;
};

// Calls `body` once. All the nodes that it adds run in each iteration. They may use any earlier
// Value, but their own Values cannot be used after it.
LoopResults Loop(Builder& builder, const LoopOptions& options,
                 absl::FunctionRef<LoopStep(const Iteration&)> body,
                 std::source_location where = std::source_location::current());

}  // namespace stillgraph
