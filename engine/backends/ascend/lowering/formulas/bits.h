// Maps floats and unsigned integers to signed integers, the only dtypes for which CANN's behaviour
// is fully documented.
#pragma once

#include "stillgraph/engine/backends/ascend/lowering/stock.h"

namespace stillgraph::internal::ascend {

// The least value of a signed dtype: just its top bit.
int64_t Least(const Array& integers);
// An integer's value as an i32 or i64; but a u64's bits.
Array Widened(const Array& x);

Array IsNan(const Array& x);
Array IsInf(const Array& x);
Array IsFinite(const Array& x);
Array IsNonZero(const Array& x);
Array CopySign(const Array& magnitude, const Array& sign);

struct Order {
  bool zeros_tie = true;
  bool nan_is_least = false;
};

// Integer sort keys that order as `x` does, in a dtype that every operator takes.
Array Keys(const Array& x, Order order = {});
// The inverse of Keys, for keys that keep -0 and +0 apart.
Array FromKeys(const Array& keys, DType dtype);

}  // namespace stillgraph::internal::ascend
