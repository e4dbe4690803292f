// Element types, and sets of them.
#pragma once

#include <cstdint>

#include "stillgraph/tests/fakes/ascend/cann.h"

namespace stillgraph::test::ascend {

using Dtypes = uint32_t;

constexpr Dtypes Only(aclDataType dtype) { return dtype >= 0 && dtype < 32 ? 1U << dtype : 0; }
constexpr bool In(aclDataType dtype, Dtypes set) { return (Only(dtype) & set) != 0; }

inline constexpr Dtypes kF64 = Only(ACL_DOUBLE), kI64 = Only(ACL_INT64), kBool = Only(ACL_BOOL);
inline constexpr Dtypes kHalves = Only(ACL_FLOAT16) | Only(ACL_BF16);
inline constexpr Dtypes kCoreFloats = Only(ACL_FLOAT) | kHalves;
inline constexpr Dtypes kFloats = kCoreFloats | kF64;
inline constexpr Dtypes kIndices = Only(ACL_INT32) | kI64;
inline constexpr Dtypes kIntegers = Only(ACL_INT8) | Only(ACL_UINT8) | Only(ACL_INT16) | kIndices;
inline constexpr Dtypes kWideUnsigned = Only(ACL_UINT16) | Only(ACL_UINT32) | Only(ACL_UINT64);
inline constexpr Dtypes kUsual = kFloats | kIntegers | kBool;
inline constexpr Dtypes kAll = kUsual | kWideUnsigned;

constexpr bool IsFloat(aclDataType dtype) { return In(dtype, kFloats); }

// `min` and `max` are for integers. Those of u64 are cut to what an int64_t holds.
struct DtypeFacts {
  const char* name;
  int size;
  int64_t min = 0, max = 0;
};

constexpr DtypeFacts Facts(aclDataType dtype) {
  switch (dtype) {
    case ACL_FLOAT:
      return {"f32", 4};
    case ACL_FLOAT16:
      return {"f16", 2};
    case ACL_BF16:
      return {"bf16", 2};
    case ACL_DOUBLE:
      return {"f64", 8};
    case ACL_BOOL:
      return {"bool", 1, 0, 1};
    case ACL_INT8:
      return {"i8", 1, INT8_MIN, INT8_MAX};
    case ACL_INT16:
      return {"i16", 2, INT16_MIN, INT16_MAX};
    case ACL_INT32:
      return {"i32", 4, INT32_MIN, INT32_MAX};
    case ACL_INT64:
      return {"i64", 8, INT64_MIN, INT64_MAX};
    case ACL_UINT8:
      return {"u8", 1, 0, UINT8_MAX};
    case ACL_UINT16:
      return {"u16", 2, 0, UINT16_MAX};
    case ACL_UINT32:
      return {"u32", 4, 0, UINT32_MAX};
    case ACL_UINT64:
      return {"u64", 8, 0, INT64_MAX};
    default:
      return {"an unknown dtype", 0};
  }
}

}  // namespace stillgraph::test::ascend
