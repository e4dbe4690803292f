#include "stillgraph/ops/internal/slice_bounds.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

class Bounds {
 public:
  Bounds(Lowering& op, const Dim& size, bool may_assume)
      : op_(op), size_(size), may_assume_(may_assume) {}

  absl::StatusOr<AxisRun> Run() {
    const std::optional<Dim> end = op_.size("end");
    SG_ASSIGN_OR_RETURN(const Dim begin, Position(op_.size("begin").value_or(0)));
    SG_ASSIGN_OR_RETURN(const Dim last, end ? Position(*end) : size_);
    const Dim first = Smaller(begin, last);
    return AxisRun{first, last - first};
  }

  const std::vector<Guard>& assumptions() const { return assumptions_; }

 private:
  // The minimum of two sizes, assumed to be `usual`. That cannot be assumed of a size that depends
  // on values, since a graph cannot be specialised to one.
  Dim Smaller(const Dim& usual, const Dim& other) {
    if (IsNonNegative(other - usual)) return usual;
    if (IsNonNegative(usual - other)) return other;
    if (!may_assume_ || op_.graph().DependsOnValues(usual) || op_.graph().DependsOnValues(other))
      return MinOf(usual, other);
    assumptions_.push_back(
        {usual, Guard::kAssumed, other, "the bounds must lie in order within the axis"});
    return usual;
  }

  absl::StatusOr<Dim> Position(const Dim& bound) {
    if (bound.size()) {
      if (size_.size()) return Clamped(op_, bound, size_);
      if (*bound.size() >= 0) return Smaller(bound, size_);
      return size_ - Smaller(-std::max(*bound.size(), -INT64_MAX), size_);
    }
    // The bound's sign is assumed to be the one that it has when its symbols are large.
    Bindings large;
    for (const std::string& symbol : SymbolsOf(bound)) large[symbol] = 10007;
    const Dim is_negative = Evaluate(bound, large).value_or(0) < 0
                                ? Smaller(1, 0 - Smaller(bound, 0))
                                : MinOf(1, 0 - Smaller(0, bound));
    Dim position = bound + size_ * is_negative;
    position = position - Smaller(0, position);
    // A minimum with a number does not grow from one slice to the next.
    return size_.size() ? MinOf(position, size_) : Smaller(position, size_);
  }

  Lowering& op_;
  const Dim size_;
  const bool may_assume_;
  std::vector<Guard> assumptions_;
};

}  // namespace

absl::StatusOr<Dim> Clamped(Lowering& op, const Dim& bound, const Dim& size) {
  if (bound == 0) return bound;
  if (bound.size().value_or(0) < 0) return size - MinOf(-std::max(*bound.size(), -INT64_MAX), size);
  SG_RETURN_IF_ERROR(
      op.Require(0, Guard::kAtMost, bound, "a bound with symbols cannot be negative"));
  return MinOf(bound, size);
}

absl::StatusOr<AxisRun> RunInside(Lowering& op, const Dim& size) {
  Bounds bounds(op, size, /*may_assume=*/true);
  SG_ASSIGN_OR_RETURN(AxisRun run, bounds.Run());
  // A constant length would be folded into later nodes, and could not be corrected if the
  // assumption failed. So none is made.
  if (run.length.size()) return Bounds(op, size, /*may_assume=*/false).Run();
  std::ranges::copy(bounds.assumptions(), std::back_inserter(op.node().guards));
  return run;
}

}  // namespace stillgraph::internal
