// Kernels compute on doubles and on int64_t, which holds a u64 by its bits. These functions go
// between such numbers and packed elements.
#pragma once

#include <cstdint>

#include "stillgraph/tests/fakes/ascend/kernels/dtype.h"

namespace stillgraph::test::ascend {

// How this chip computes, and how the test wants it to.
struct Quirks {
  bool contrary = false;
  bool saturates = false;
  bool is_310p = false;
};

// The most elements that a kernel keeps on its stack.
inline constexpr int64_t kBatch = 512;

// An integer that a double cannot hold is rounded to odd, so that one more rounding is correct.
void Decode(aclDataType dtype, const char* packed, int64_t count, double* numbers);
// Not for floats.
void Decode(aclDataType dtype, const char* packed, int64_t count, int64_t* numbers);

// Only for floats. Rounds once, to nearest even.
void Encode(aclDataType dtype, const double* numbers, int64_t count, char* packed, bool saturate);
// Wraps.
void Encode(aclDataType dtype, const int64_t* numbers, int64_t count, char* packed, bool saturate);

// To the nearest value of a float type.
double RoundTo(aclDataType dtype, double value, bool saturate = false);

// The Cast operator, with its flaws, on at most kBatch elements.
void Cast(aclDataType from, const char* source, aclDataType to, char* result, int64_t count,
          const Quirks& quirks);

}  // namespace stillgraph::test::ascend
