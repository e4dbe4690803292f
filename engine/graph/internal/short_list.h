// A list that a constexpr variable can hold. An initializer_list would do, but not for GCC 12.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>

namespace stillgraph::internal {

template <class T, size_t kCapacity>
class ShortList {
 public:
  constexpr ShortList() = default;
  // Only for constants, in which too many items fail to compile.
  constexpr ShortList(std::initializer_list<T> items) : size_(items.size()) {
    std::ranges::copy(items, items_.begin());
  }

  constexpr const T* data() const { return items_.data(); }
  constexpr size_t size() const { return size_; }
  constexpr const T* begin() const { return data(); }
  constexpr const T* end() const { return data() + size_; }

 private:
  std::array<T, kCapacity> items_{};
  size_t size_ = 0;
};

}  // namespace stillgraph::internal
