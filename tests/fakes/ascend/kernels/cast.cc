// Outside the ranges that CANN's page vouches for, a cast gives values that nobody would want.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "stillgraph/tests/fakes/ascend/kernels/numbers.h"

namespace stillgraph::test::ascend {
namespace {

// Neither a wrapped nor a saturated value, at any width.
constexpr int64_t kWrong = 0x5A5A5A5A5A5A5A5A;

int64_t Truncate(double value, aclDataType from, aclDataType to, const Quirks& quirks) {
  if (to == ACL_BOOL) return value != 0;
  if (std::isnan(value)) return 0;
  if (from == ACL_DOUBLE && to == ACL_UINT8 && value < 0) return kWrong;
  const double whole = std::trunc(value);
  if (to == ACL_UINT64) return whole >= 0 && whole < 0x1p64 ? static_cast<uint64_t>(whole) : kWrong;
  const DtypeFacts facts =
      Facts(quirks.is_310p && from == ACL_FLOAT && to == ACL_INT64 ? ACL_INT32 : to);
  const bool fits =
      whole >= static_cast<double>(facts.min) && whole < static_cast<double>(facts.max) + 1;
  return fits ? static_cast<int64_t>(whole) : kWrong;
}

void CastToFloat(aclDataType from, const char* source, aclDataType to, char* result, int64_t count,
                 const Quirks& quirks) {
  double numbers[kBatch];
  if (to == ACL_DOUBLE && !IsFloat(from)) {
    // This is the only rounding, so it must be to nearest.
    int64_t integers[kBatch];
    Decode(from, source, count, integers);
    for (int64_t i = 0; i < count; ++i) {
      numbers[i] = from == ACL_UINT64 ? static_cast<double>(static_cast<uint64_t>(integers[i]))
                                      : static_cast<double>(integers[i]);
    }
  } else {
    Decode(from, source, count, numbers);
  }
  if (quirks.is_310p && from == ACL_INT64 && to == ACL_FLOAT) {
    for (int64_t i = 0; i < count; ++i) numbers[i] = std::clamp(numbers[i], -0x1p31, 0x1p31);
  }
  if ((quirks.contrary && In(to, kHalves)) || (to == ACL_BF16 && In(from, kIndices))) {
    for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<float>(numbers[i]);
  }
  Encode(to, numbers, count, result, quirks.saturates);
}

void Narrow(aclDataType from, aclDataType to, int64_t* numbers, int64_t count, bool contrary) {
  const DtypeFacts facts = Facts(to);
  if (from == ACL_INT32 && to == ACL_INT8) {
    for (int64_t i = 0; i < count; ++i) {
      if (numbers[i] <= -2048 || numbers[i] >= 1920) numbers[i] ^= kWrong;
    }
  } else if (contrary && to != ACL_BOOL && facts.size < Facts(from).size) {
    for (int64_t i = 0; i < count; ++i) {
      const bool huge = from == ACL_UINT64 && numbers[i] < 0;
      if (huge || numbers[i] < facts.min || numbers[i] > facts.max) numbers[i] ^= kWrong;
    }
  }
}

}  // namespace

void Cast(aclDataType from, const char* source, aclDataType to, char* result, int64_t count,
          const Quirks& quirks) {
  if (from == to) {
    std::memcpy(result, source, count * Facts(to).size);
    return;
  }
  if (IsFloat(to)) return CastToFloat(from, source, to, result, count, quirks);
  int64_t integers[kBatch];
  if (IsFloat(from)) {
    double numbers[kBatch];
    Decode(from, source, count, numbers);
    for (int64_t i = 0; i < count; ++i) integers[i] = Truncate(numbers[i], from, to, quirks);
  } else {
    Decode(from, source, count, integers);
    Narrow(from, to, integers, count, quirks.contrary);
  }
  Encode(to, integers, count, result, false);
}

}  // namespace stillgraph::test::ascend
