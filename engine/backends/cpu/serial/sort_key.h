#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {

// An unsigned key that orders as SortsBefore does.
template <class T>
auto KeyOf(T value) {
  if constexpr (Float<T>) {
    using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
    // Adding +0 turns -0 into +0, so that the zeros tie.
    const Key bits = std::bit_cast<Key>(value + T{0});
    return std::isnan(value) ? ~Key{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value ^ std::numeric_limits<T>::min());
  } else {
    return +value;
  }
}

}  // namespace stillgraph::internal
