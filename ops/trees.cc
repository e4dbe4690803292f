#include "stillgraph/ops/trees.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/forest_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// The operands of both composites, of which "tree_leaves" lacks the last two.
enum Table : uint8_t { kX, kRoots, kSplits, kThresholds, kSetSplits, kSetValues, kGroups, kValues };

// Tells whether values are listed for splits. A pair has one key, from its split and the position
// of its value among the sorted values.
class Sets {
 public:
  explicit Sets(absl::Span<const Expr> in) : values_(Sorted(in[kSetValues])) {
    keys_ = Sorted(KeyOf(in[kSetSplits], Find(values_, in[kSetValues]).position));
    const Found found = Find(values_, in[kX]);
    // No pair has the position that follows the last.
    positions_ = Select(found.is_there, found.position, Count());
  }

  Expr Has(Expr split, Expr feature) const {
    return Find(keys_, KeyOf(split, TakeAlong(positions_, feature, 1))).is_there;
  }

 private:
  static Expr Sorted(Expr list) { return Take(list, SortedOrder(list), 0); }
  Expr Count() const { return values_.emitter->FromDims({values_.shape()[0]}, {}); }
  Expr KeyOf(Expr split, Expr position) const {
    return split.Cast(kI64) * (Count() + Count().Like(1)) + position;
  }

  Expr values_, keys_, positions_;
};

// Takes all the rows down all the trees, a level at a time.
Expr LeavesOf(absl::Span<const Expr> in, int64_t depth) {
  const Expr x = in[kX];
  Expr at = in[kRoots].BroadcastTo({x.shape()[0], in[kRoots].shape()[0]});
  const Expr zero = at.Like(0);
  const auto sets = in[kSetSplits].shape()[0] == 0 ? std::nullopt : std::optional(Sets(in));
  for (int64_t level = 0; level < depth; ++level) {
    const Expr split = Map(MapFn::kMaximum, {at, zero});
    const auto field = [&](int column) { return Take(in[kSplits].At(1, column), split, 0); };
    const Expr feature = field(0), value = TakeAlong(x, feature, 1);
    Expr goes_left = value <= Take(in[kThresholds], split, 0);
    if (sets) goes_left = goes_left | sets->Has(split, feature);
    goes_left = Select(Map(MapFn::kIsNan, {value}), field(3) != zero, goes_left);
    at = Select(at < zero, at, Select(goes_left, field(1), field(2)));
  }
  return at.Like(-1) - at;
}

// A Scatter adds in order.
Expr SumsOf(absl::Span<const Expr> in, int64_t depth, int64_t groups) {
  const Dim rows = in[kX].shape()[0], width = in[kValues].shape()[1];
  const Expr zeros = in[kX].emitter->Constant(0, kF64).BroadcastTo({rows, groups, width});
  return ScatterInto(zeros, 1, in[kGroups], Take(in[kValues], LeavesOf(in, depth), 0),
                     ScatterFn::kAdd)
      .Reshape({rows, groups * width});
}

absl::StatusOr<Outputs> LowerTreeEnsemble(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  const Expr x = ForCompute(op.input(0));
  if (x.rank() == 0) return Invalid("x must have a last axis of features");
  SG_ASSIGN_OR_RETURN(const CheckedForest forest, CheckForest(op, x.dtype()));
  SG_RETURN_IF_ERROR(op.Require(
      forest.features, Guard::kAtMost, x.shape().back(),
      absl::StrCat("a split tests feature ", forest.features - 1, ", which x does not have")));

  Shape shape = x.shape();
  const Dim rows = ElementCount(absl::MakeConstSpan(shape).first(x.rank() - 1));
  SG_RETURN_IF_ERROR(CheckType({kF64, {rows, forest.roots.shape()[0], forest.values.shape()[1]}}));
  const Expr operands[] = {x.Reshape({rows, shape.back()}),
                           forest.roots,
                           forest.splits,
                           forest.thresholds,
                           forest.set_splits,
                           forest.set_values,
                           forest.groups,
                           forest.values};
  Outputs outputs = {
      EmitComposite({"tree_sums", prim::Composite::kForest, {{"groups", forest.group_count}}},
                    operands,
                    [&](auto in) { return SumsOf(in, forest.depth, forest.group_count); }),
      EmitComposite({"tree_leaves", prim::Composite::kForest}, {operands, kGroups},
                    [&](auto in) { return LeavesOf(in, forest.depth); })};
  for (Expr& output : outputs) {
    shape.back() = output.shape()[1];
    output = output.Reshape(shape);
  }
  return outputs;
}

constexpr OpDef kTreeEnsemble{
    "TreeEnsemble",
    {"x", "roots", "splits", "thresholds", "values", "categories", "groups"},
    {"sums", "leaves"},
    {},
    LowerTreeEnsemble,
    "Takes each row of x through [the trees](trees.md#the-op), and gives the f64 sums of their "
    "leaves' values, and the leaves. In C++ the tables are a `Forest`",
    2};

constexpr const OpDef* kOps[] = {&kTreeEnsemble};

}  // namespace

OpRegistry TreeOps() { return kOps; }

}  // namespace internal

TreeEnsembleResult TreeEnsemble(const Operand& x, const Forest& forest) {
  const std::vector<Value> outputs =
      Apply(internal::kTreeEnsemble, {&x, &forest.roots, &forest.splits, &forest.thresholds,
                                      &forest.values, &forest.categories, &forest.groups});
  return {outputs[0], outputs[1]};
}

}  // namespace stillgraph
