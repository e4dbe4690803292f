#include "stillgraph/engine/graph/loop.h"

#include "absl/cleanup/cleanup.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph {
namespace {

using internal::ValueAccess;

int64_t Append(const Operands& list, std::vector<const Operand*>& operands) {
  for (const Operand& operand : ValueAccess::ListOf(list)) operands.push_back(&operand);
  return std::ssize(ValueAccess::ListOf(list));
}

}  // namespace

LoopResults Loop(Builder& builder, const LoopOptions& options,
                 absl::FunctionRef<LoopStep(const Iteration&)> body, std::source_location where) {
  internal::Assembler& assembler = *ValueAccess::AssemblerOf(builder);
  std::vector<const Operand*> operands = {&options.count, &options.condition};
  const int64_t states = Append(options.state, operands);
  Append(options.sliced, operands);
  std::vector<internal::Attr> attrs = {{"states", states}};
  std::vector<int64_t> varying;
  for (const auto& [state, axis] : options.varying) varying.insert(varying.end(), {state, axis});
  if (!varying.empty()) attrs.push_back({"varying", varying});
  const std::vector<Value> given =
      ApplyAllIn(builder, where, internal::LoopBeginOp(), std::move(attrs), operands);

  const LoopStep step = [&] {
    // The body may throw.
    const absl::Cleanup leave = [&, outer = assembler.EnterLoop(ValueAccess::IdOf(given[0]))] {
      assembler.EnterLoop(outer);
    };
    const auto slices = given.begin() + 1 + states;
    return body({given[0], {given.begin() + 1, slices}, {slices, given.end()}});
  }();

  const Operand index = given[0];
  operands = {&index, &step.condition};
  const int64_t next = Append(step.state, operands), stacked = Append(step.stacked, operands),
                joined = Append(step.joined, operands);
  std::vector<Value> all;
  if (next == states) {
    attrs = {};
    if (joined > 0) attrs.push_back({"joined", joined});
    all = ApplyAllIn(builder, where, internal::LoopEndOp(), std::move(attrs), operands);
  } else {
    assembler.Fail(internal::PlaceOf(where),
                   internal::Invalid("Loop: the state has ", internal::Counted(states, "value"),
                                     ", but the body gives ", next));
    all.assign(states + stacked + joined,
               ValueAccess::Make(ValueAccess::AssemblerOf(builder), internal::kPoisoned));
  }
  const auto first = all.begin() + states;
  return {
      {all.begin(), first}, {first, first + stacked}, {first + stacked, first + stacked + joined}};
}

}  // namespace stillgraph
