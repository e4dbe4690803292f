// Sort, Search and NonZero. Floats are turned into integer keys, whose order CANN fully specifies.
#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {

Array SortArray(const prim::Sort& sort, const Array& x, int64_t kept) {
  const Array keys = Widened(Keys(x));
  return SortRows(sort.descending ? -1 - keys : keys).positions.Slice(1, 0, kept);
}

Array SearchArray(const prim::Search& search, const Array& table, const Array& values,
                  DType result) {
  if (table.count() == 0) return table.writer->Number(0, result);
  return SearchRows(Keys(table), Keys(values), search.right, result);
}

// The kth true element is the first at which more than k have been seen.
Array PositionsOf(const Array& mask, int64_t count) {
  if (mask.count() == 0) return mask.writer->Number(0, DType::kI64);
  const Array seen = ScanAlong(Op::kCumsum, Bits(mask).Arranged({-1, 0, -1}), DType::kI64);
  return SearchRows(seen.Arranged({0, 1}), Iota(*mask.writer, count).Arranged({-1, 0}),
                    /*right=*/true, DType::kI64);
}

}  // namespace stillgraph::internal::ascend
