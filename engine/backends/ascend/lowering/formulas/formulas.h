// The primitives as formulas over stock operators. Each means exactly what primitive.h says.
// Results are not empty, though other arrays may be.
#pragma once

#include "stillgraph/engine/backends/ascend/lowering/stock.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal::ascend {

// Any function but kCast. The operands broadcast.
Array MapArrays(MapFn fn, absl::Span<const Array> operands);
// MapArrays hands on to these by dtype. A function of one operand ignores `y`.
Array MapIntegers(MapFn fn, const Array& x, const Array& y);
Array MapFloats(MapFn fn, const Array& x, const Array& y);
Array MapTranscendental(MapFn fn, const Array& x, const Array& y);

Array CastArray(const Array& x, DType to);

// Gives [outer, 1, inner], in row-major order.
Array ReduceArray(const prim::Reduce& reduce, const Array& x);
// Along the middle axis of [outer, n, inner]: the first position that is true, or INT64_MAX.
Array FirstTrueAlong(const Array& mask);
Array CumulativeArray(const prim::Cumulative& scan, const Array& x);

Array GatherArray(const prim::Gather& gather, const Array& table, const Array& indices);
Array ScatterArray(ScatterFn fn, const Array& base, const Array& indices, const Array& updates);

Array SortArray(const prim::Sort& sort, const Array& x, int64_t kept);
Array SearchArray(const prim::Search& search, const Array& table, const Array& values,
                  DType result);
Array PositionsOf(const Array& mask, int64_t count);

// Also takes 16-bit floats. The batch's axes may come back as one.
Array MultiplyMatrices(const Array& x, const Array& y);

}  // namespace stillgraph::internal::ascend
