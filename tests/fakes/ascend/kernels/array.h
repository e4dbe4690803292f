// Strided arrays in the host's memory, and a walk over their elements.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "stillgraph/tests/fakes/ascend/kernels/numbers.h"

namespace stillgraph::test::ascend {

inline constexpr int kMaxRank = 8;

using Shape = std::vector<int64_t>;

int64_t Count(const Shape& shape);

struct Array {
  int64_t Count() const;
  Array BroadcastTo(const Array& other, int axes_left_alone = 0) const;
  // With the axes whose bits are set moved to the end.
  Array WithLast(unsigned axes) const;

  char* data = nullptr;
  aclDataType dtype = ACL_DT_UNDEFINED;
  int rank = 0;
  std::array<int64_t, kMaxRank> dims{}, strides{};
};

// Reads or writes an array from start to end, with the last axis fastest.
class Cursor {
 public:
  explicit Cursor(const Array& array, const Quirks& quirks = {});

  void ReadPacked(char* packed, int64_t count);
  void WritePacked(const char* packed, int64_t count);

  // `Number` is double or int64_t.
  template <class Number>
  void Read(Number* numbers, int64_t count) {
    ReadAs(array_.dtype, numbers, count);
  }
  // Through a Cast to `dtype`.
  template <class Number>
  void ReadAs(aclDataType dtype, Number* numbers, int64_t count);
  template <class Number>
  void Write(const Number* numbers, int64_t count);

 private:
  template <class Move>
  void Walk(int64_t count, const Move& move);

  Array array_;  // With neighbouring axes merged, and strides in bytes.
  Quirks quirks_;
  int size_;
  std::array<int64_t, kMaxRank> index_{};
  int64_t offset_ = 0;
};

}  // namespace stillgraph::test::ascend
