// A program at one set of sizes and strides, as the calls of aclnn that compute it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/array.h"
#include "stillgraph/engine/backends/ascend/lowering/operators.h"

namespace stillgraph::internal::ascend {

// No array of a call is empty, has a negative stride or more than eight axes. An operator that
// works along an axis does so along axis 1.
struct OperatorCall {
  Op op;
  std::vector<Array> inputs, outputs;
  bool option = false;  // SearchSorted's `right`, or whether Matmul may compute in f16.
  int node = -1;
};

// Calls that are made as many times as an i64 on the device says.
struct Loop {
  Array rounds;
  std::vector<OperatorCall> body;
};

using ScriptStep = std::variant<OperatorCall, Loop>;

struct ScriptBuffer {
  enum Kind : uint8_t {
    kFeed,
    kOutput,
    kConstant,
    kRecord,   // The error record.
    kNumbers,  // A part of Script::numbers.
    kTemporary,
  };

  Kind kind;
  // By `kind`: the index of the feed or output, the constant's primitive, or the offset in
  // Script::numbers.
  int64_t index = 0;
  int64_t bytes = 0;  // Unknown for a feed.
  int node = -1;
};

struct Script {
  std::vector<ScriptBuffer> buffers;
  std::vector<ScriptStep> steps;
  std::vector<std::byte> numbers;  // Scalars, sizes and small tables, for the host to upload.
};

// Calls `visit(array)` for all that a step reads or writes.
void ForEachArray(const ScriptStep& step, const auto& visit) {
  const auto visit_call = [&](const OperatorCall& call) {
    for (const Array& array : call.inputs) visit(array);
    for (const Array& array : call.outputs) visit(array);
  };
  if (const auto* call = std::get_if<OperatorCall>(&step)) return visit_call(*call);
  visit(std::get<Loop>(step).rounds);
  for (const OperatorCall& call : std::get<Loop>(step).body) visit_call(call);
}

}  // namespace stillgraph::internal::ascend
