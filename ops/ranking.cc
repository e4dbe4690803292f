#include "stillgraph/ops/ranking.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// The output of SplitMix64 (Steele, Lea and Flood, 2014) that has the number `seed`, from the state
// `ids`.
absl::StatusOr<Outputs> LowerHash(Lowering& op) {
  if (!IsInteger(op.input(0).dtype()))
    return Invalid("ids must be integers; BitCast gives the bits of floats");
  Expr z = op.input(0).Cast(kI64).Cast(kU64);
  const auto seed = static_cast<uint64_t>(op.attr<int64_t>("seed").value_or(0));
  const auto fold = [&](int bits) { return z ^ Map(MapFn::kShiftRight, {z, z.Like(bits)}); };
  z = z + z.Like((seed + 1) * uint64_t{0x9E3779B97F4A7C15});
  z = fold(30) * z.Like(uint64_t{0xBF58476D1CE4E5B9});
  z = fold(27) * z.Like(uint64_t{0x94D049BB133111EB});
  z = fold(31);
  const std::optional<Dim> buckets = op.size("buckets");
  if (!buckets) return z;
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, *buckets, "buckets must be 1 or more"));
  const Expr divisor = NumberLike(z, *buckets);
  return (z - z / divisor * divisor).Cast(kI64);
}

absl::StatusOr<Outputs> LowerLookup(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType given, CommonDType(op, 0, 1));
  if (op.input(1).rank() != 1) return Invalid("keys must have rank 1");
  const DType dtype = IsFloat(given) || ByteSize(given) >= 4 ? ComputeDType(given) : kI32;
  SG_ASSIGN_OR_RETURN(const Expr ids, InputAs(op, 0, given));
  const Expr keys = op.input(1).Cast(dtype), order = SortedOrder(keys);
  const Found found = Find(Take(keys, order, 0), ids.Cast(dtype));
  Expr result = Take(order, found.position, 0);
  if (op.has_input(2)) {
    const Expr values = op.input(2);
    constexpr char kRule[] = "values must have a slice for each key";
    if (values.rank() == 0) return Invalid(kRule);
    SG_RETURN_IF_ERROR(op.Require(values.shape()[0], Guard::kEqual, keys.shape()[0], kRule));
    SG_RETURN_IF_ERROR(CheckType({values.dtype(), GatheredShape(values, 0, result)}));
    result = Take(values, result, 0);
  }
  Expr unknown = result.Like(op.has_input(2) ? 0 : -1);
  if (op.has_input(3)) {
    SG_RETURN_IF_ERROR(RequireOneDType(op, {2, 3}));
    SG_ASSIGN_OR_RETURN(unknown, InputInto(op, 3, result.dtype()));
    SG_ASSIGN_OR_RETURN(unknown, op.Broadcast(unknown, result.shape(), "unknown"));
  }
  return Select(WithTrailing(found.is_there, result.rank() - ids.rank()), result, unknown);
}

// The lists that an input of offsets makes of `count` positions.
struct Lists {
  Dim size() const { return begins.shape()[0]; }

  Expr begins, ends;  // i64 [lists].
  Expr of_each;       // The list of each position, as i64 [count].
};

absl::StatusOr<Lists> CheckedLists(Lowering& op, int input, const Dim& count) {
  const Expr given = op.input(input);
  if (!IsInteger(given.dtype()) || given.rank() != 1)
    return Invalid("offsets must be integers of rank 1");
  const Dim length = given.shape()[0], lists = MaxOf(length - 1, 0);
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, length, "offsets must begin with 0"));
  const Expr offsets = CastClampingIntegers(given, kI64), total = op.FromDims({count}, {});
  const Expr begins = offsets.Slice(0, 0, lists), ends = offsets.Slice(0, 1, lists);
  const auto first = [](int64_t, absl::Span<const Tensor> details) {
    return absl::StrCat("offsets must begin with 0, not ", ScalarAt(details[0], 0).ToString());
  };
  const auto falls = [](int64_t i, absl::Span<const Tensor> details) {
    return absl::StrCat("offsets fall from ", ScalarAt(details[0], i).ToString(), " to ",
                        ScalarAt(details[0], i + 1).ToString(), " at offsets[", i + 1, "]");
  };
  const auto last = [](int64_t, absl::Span<const Tensor> details) {
    return absl::StrCat("offsets must end with the length of all the lists, ",
                        ScalarAt(details[1], 0).ToString(), ", not ",
                        ScalarAt(details[0], details[0].element_count() - 1).ToString());
  };
  SG_RETURN_IF_ERROR(op.Check(offsets.At(0, 0) != total.Like(0), {given}, first));
  SG_RETURN_IF_ERROR(op.Check(ends < begins, {given}, falls));
  SG_RETURN_IF_ERROR(op.Check(offsets.At(0, lists) != total, {given, total}, last));
  return Lists{begins, ends, CountBelow(ends, op.Iota(count), /*or_equal=*/true)};
}

absl::StatusOr<Outputs> LowerSegmentIds(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Dim count, RequestedSize(op, "count"));
  SG_ASSIGN_OR_RETURN(const Lists lists, CheckedLists(op, 0, count));
  return lists.of_each;
}

absl::StatusOr<Outputs> LowerEmbeddingBag(Lowering& op) {
  const Expr table = op.input(0);
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  if (table.rank() == 0) return Invalid("table must have an axis of rows");
  if (op.input(1).rank() != 1) return Invalid("ids must have rank 1, with the lists end to end");
  SG_ASSIGN_OR_RETURN(const Expr ids, CheckedIndices(op, 1, table.shape()[0], /*from_end=*/false));
  SG_ASSIGN_OR_RETURN(const Lists lists, CheckedLists(op, 2, ids.shape()[0]));
  SG_RETURN_IF_ERROR(CheckType({kF64, GatheredShape(table, 0, ids)}));
  const int further = table.rank() - 1;
  Expr rows = ForCompute(Take(table, ids, 0));
  if (op.has_input(3)) {
    SG_RETURN_IF_ERROR(RequireFloat(op, 3));
    SG_ASSIGN_OR_RETURN(const Expr weights,
                        op.Broadcast(op.input(3).Cast(rows.dtype()), ids.shape(), "weights"));
    rows = rows * WithTrailing(weights, further);
  }
  const auto mode = op.choice<BagMode>("mode");
  const Shape shape = GatheredShape(table, 0, lists.begins);
  const Expr counts = WithTrailing(lists.ends - lists.begins, further);
  if (mode == BagMode::kMax) {
    const Expr largest = ScatterInto(rows.Like(-INFINITY).BroadcastTo(shape), 0, lists.of_each,
                                     rows, ScatterFn::kMax);
    return Select(counts == counts.Like(0), rows.Like(0), largest).Cast(table.dtype());
  }
  Expr sums =
      ScatterInto(op.Constant(0, kF64).BroadcastTo(shape), 0, lists.of_each, rows, ScatterFn::kAdd);
  if (mode == BagMode::kMean)
    sums = sums / Map(MapFn::kMaximum, {counts, counts.Like(1)}).Cast(kF64);
  return sums.Cast(table.dtype());
}

absl::StatusOr<Outputs> LowerSegmentTopK(Lowering& op) {
  const Expr x = op.input(0);
  if (x.rank() != 1) return Invalid("x must have rank 1, with the lists end to end");
  SG_ASSIGN_OR_RETURN(const Dim k, RequestedSize(op, "k"));
  SG_ASSIGN_OR_RETURN(const Lists lists, CheckedLists(op, 1, x.shape()[0]));
  SG_RETURN_IF_ERROR(CheckType({kI64, {lists.size(), k}}));
  // Sorting is stable, so the second sort brings each list together and keeps its order.
  const bool smallest = op.flag("smallest");
  const Expr by_value = SortedOrder(ForCompute(x), /*descending=*/!smallest);
  const Expr order = Take(by_value, SortedOrder(Take(lists.of_each, by_value, 0)), 0);
  const Expr places = WithTrailing(lists.begins, 1) + op.Iota(k);
  const Expr is_there = places < WithTrailing(lists.ends, 1), indices = Take(order, places, 0);
  const Scalar worst = VisitDType(x.dtype(), [&]<class T>() -> Scalar {
    if constexpr (Float<T>) {
      return smallest ? INFINITY : -INFINITY;
    } else {
      return smallest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    }
  });
  return Outputs{Select(is_there, Take(x, indices, 0), x.Like(worst)),
                 Select(is_there, indices, indices.Like(-1))};
}

constexpr AttrDef kMode{"mode", AttrKind::kString, false, {"sum", "mean", "max"}};

constexpr OpDef kHash{"Hash",
                      {"ids"},
                      {"hashes"},
                      {{"buckets", AttrKind::kSize}, {"seed", AttrKind::kInt}},
                      LowerHash,
                      "[A stable hash](op-rules.md#ids-and-lists) of each integer, as u64; or its "
                      "remainder by `buckets`, as i64"};
constexpr OpDef kLookup{"Lookup",
                        {"ids", "keys", "values", "unknown"},
                        {"result"},
                        {},
                        LowerLookup,
                        "The i64 position of each id among the keys, or the slice of values at it. "
                        "An id that is no key gives unknown: by default -1, or with values 0",
                        2};
constexpr OpDef kSegmentIds{
    "SegmentIds",    {"offsets"},
    {"ids"},         {{"count", AttrKind::kSize, true}},
    LowerSegmentIds, "The i64 number of the list that each of `count` positions lies in"};
constexpr OpDef kEmbeddingBag{"EmbeddingBag",
                              {"table", "ids", "offsets", "weights"},
                              {"bags"},
                              {kMode},
                              LowerEmbeddingBag,
                              "Combines the table's rows at each list of ids, times their weights. "
                              "An empty list gives zeros",
                              1};
constexpr OpDef kSegmentTopK{
    "SegmentTopK",
    {"x", "offsets"},
    {"values", "indices"},
    {{"k", AttrKind::kSize, true}, {"smallest", AttrKind::kBool}},
    LowerSegmentTopK,
    "`TopK` within each list, as [lists, k], with positions in x. After a "
    "short list the indices are -1, and the values the worst of the dtype"};

constexpr const OpDef* kOps[] = {&kHash, &kLookup, &kSegmentIds, &kEmbeddingBag, &kSegmentTopK};

}  // namespace

OpRegistry RankingOps() { return kOps; }

}  // namespace internal

using internal::Apply;
using internal::SizeAttr;

Value Hash(const Operand& ids, const HashOptions& options) {
  std::vector<internal::Attr> attrs;
  if (options.buckets) attrs.push_back(SizeAttr("buckets", *options.buckets));
  if (options.seed != 0) attrs.push_back({"seed", options.seed});
  return Apply(internal::kHash, {&ids}, std::move(attrs))[0];
}

Value Lookup(const Operand& ids, const Operand& keys, const LookupOptions& options) {
  return Apply(internal::kLookup, {&ids, &keys, &options.values, &options.unknown})[0];
}

Value SegmentIds(const Operand& offsets, const Dim& count) {
  return Apply(internal::kSegmentIds, {&offsets}, {SizeAttr("count", count)})[0];
}

Value EmbeddingBag(const Operand& table, const Operand& ids, const Operand& offsets,
                   const EmbeddingBagOptions& options) {
  return Apply(internal::kEmbeddingBag, {&table, &ids, &offsets, &options.weights},
               {ChoiceAttr(internal::kMode, options.mode)})[0];
}

SegmentTopKResult SegmentTopK(const Operand& x, const Operand& offsets, const Dim& k,
                              const SegmentTopKOptions& options) {
  const std::vector<Value> outputs =
      Apply(internal::kSegmentTopK, {&x, &offsets},
            internal::Flags({{"smallest", options.smallest}}, {SizeAttr("k", k)}));
  return {outputs[0], outputs[1]};
}

}  // namespace stillgraph
