#include "stillgraph/ops/sorting.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

// The positions on `axis` of its first `count` elements in sorted order.
Expr SortedPositions(Expr x, int axis, const Dim& count, bool descending) {
  // A NaN sorts last but wins an ArgMin.
  if (count == 1 && (descending || !IsFloat(x.dtype()))) {
    const AxisSet axes = AxisSet{1} << axis;
    return KeepDims(ForCompute(x).Reduce(descending ? ReduceFn::kArgMax : ReduceFn::kArgMin, axes),
                    x, axes);
  }
  const int last = x.rank() - 1;
  const Expr lines = ForCompute(x).MoveAxis(axis, last);
  Shape shape = lines.shape();
  const Dim rows = ElementCount(absl::MakeConstSpan(shape).first(last));
  const Dim length = std::exchange(shape[last], count);
  return lines.Reshape({rows, length})
      .Emit(prim::Sort{descending}, {DType::kI64, {rows, count}})
      .Reshape(shape)
      .MoveAxis(last, axis);
}

template <bool kGivesPositions>
absl::StatusOr<Outputs> LowerSort(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  const Expr positions = SortedPositions(x, axis, x.shape()[axis], op.flag("descending"));
  return kGivesPositions ? positions : TakeAlong(x, positions, axis);
}

absl::StatusOr<Outputs> LowerTopK(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  SG_ASSIGN_OR_RETURN(Dim k, RequestedSize(op, "k"));
  if (op.flag("at_most")) {
    k = MinOf(k, x.shape()[axis]);
  } else {
    SG_RETURN_IF_ERROR(op.Require(k, Guard::kAtMost, x.shape()[axis],
                                  absl::StrCat("k, ", k, ", is above the size of axis ", axis,
                                               ", which at_most would allow")));
  }
  const Expr positions = SortedPositions(x, axis, k, !op.flag("smallest"));
  return Outputs{TakeAlong(x, positions, axis), positions};
}

constexpr AttrDef kDescending{"descending", AttrKind::kBool};

constexpr OpDef kSort{"Sort",           {"x"},
                      {"values"},       {kAxisAttr, kDescending},
                      LowerSort<false>, "Sorted along `axis` (-1)"};
constexpr OpDef kArgSort{"ArgSort",       {"x"},
                         {"indices"},     {kAxisAttr, kDescending},
                         LowerSort<true>, "The i64 positions that `Sort` takes its values from"};
constexpr OpDef kTopK{"TopK",
                      {"x"},
                      {"values", "indices"},
                      {{"k", AttrKind::kSize, true},
                       kAxisAttr,
                       {"smallest", AttrKind::kBool},
                       {"at_most", AttrKind::kBool}},
                      LowerTopK,
                      "The `k` largest along `axis` (-1), largest first, or the smallest. A "
                      "shorter axis is an error, unless `at_most`"};

Value Sorted(const OpDef& op, const Operand& x, const SortOptions& options) {
  return Apply(op, {&x}, Flags({{"descending", options.descending}}, {{"axis", options.axis}}))[0];
}

constexpr const OpDef* kOps[] = {&kSort, &kArgSort, &kTopK};

}  // namespace

OpRegistry SortingOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Sort(const Operand& x, const SortOptions& options) {
  return internal::Sorted(internal::kSort, x, options);
}

Value ArgSort(const Operand& x, const SortOptions& options) {
  return internal::Sorted(internal::kArgSort, x, options);
}

TopKResult TopK(const Operand& x, const Dim& k, const TopKOptions& options) {
  const std::vector<Value> outputs =
      Apply(internal::kTopK, {&x},
            internal::Flags({{"smallest", options.smallest}, {"at_most", options.at_most}},
                            {internal::SizeAttr("k", k), {"axis", options.axis}}));
  return {outputs[0], outputs[1]};
}

}  // namespace stillgraph
