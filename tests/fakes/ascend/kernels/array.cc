#include "stillgraph/tests/fakes/ascend/kernels/array.h"

#include <algorithm>
#include <cstring>

namespace stillgraph::test::ascend {
namespace {

template <int kSize>
void CopyEach(char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kSize);
}

void CopyRun(int size, char* to, int64_t to_step, const char* from, int64_t from_step,
             int64_t count) {
  if (to_step == size && from_step == size) {
    std::memcpy(to, from, count * size);
    return;
  }
  switch (size) {
    case 1:
      return CopyEach<1>(to, to_step, from, from_step, count);
    case 2:
      return CopyEach<2>(to, to_step, from, from_step, count);
    case 4:
      return CopyEach<4>(to, to_step, from, from_step, count);
    default:
      return CopyEach<8>(to, to_step, from, from_step, count);
  }
}

}  // namespace

int64_t Count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

int64_t Array::Count() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= dims[axis];
  return count;
}

Array Array::BroadcastTo(const Array& other, int axes_left_alone) const {
  Array result{data, dtype, other.rank, other.dims};
  for (int axis = 0; axis < rank; ++axis) {
    const int target = axis + other.rank - rank;
    if (axis >= rank - axes_left_alone) result.dims[target] = dims[axis];
    if (dims[axis] != 1) result.strides[target] = strides[axis];
  }
  return result;
}

Array Array::WithLast(unsigned axes) const {
  Array result{data, dtype};
  for (const unsigned last : {0, 1}) {
    for (int axis = 0; axis < rank; ++axis) {
      if ((axes >> axis & 1) != last) continue;
      result.dims[result.rank] = dims[axis];
      result.strides[result.rank++] = strides[axis];
    }
  }
  return result;
}

Cursor::Cursor(const Array& array, const Quirks& quirks)
    : array_{array.data, array.dtype, 1, {1}}, quirks_(quirks), size_(Facts(array.dtype).size) {
  for (int axis = 0; axis < array.rank; ++axis) {
    const int64_t dim = array.dims[axis];
    if (dim == 1) continue;
    const int64_t stride = array.strides[axis] * size_;
    int last = array_.rank - 1;
    if (array_.dims[last] != 1 && array_.strides[last] != dim * stride) {
      last = array_.rank++;
      array_.dims[last] = 1;
    }
    array_.dims[last] *= dim;
    array_.strides[last] = stride;
  }
}

template <class Move>
void Cursor::Walk(int64_t count, const Move& move) {
  const int last = array_.rank - 1;
  for (int64_t done = 0; done < count;) {
    const int64_t run = std::min(count - done, array_.dims[last] - index_[last]);
    move(array_.data + offset_, array_.strides[last], done * size_, run);
    done += run;
    index_[last] += run;
    offset_ += run * array_.strides[last];
    for (int axis = last; axis > 0 && index_[axis] == array_.dims[axis]; --axis) {
      offset_ += array_.strides[axis - 1] - index_[axis] * array_.strides[axis];
      index_[axis] = 0;
      ++index_[axis - 1];
    }
  }
}

void Cursor::ReadPacked(char* packed, int64_t count) {
  Walk(count, [&](const char* first, int64_t step, int64_t at, int64_t run) {
    CopyRun(size_, packed + at, size_, first, step, run);
  });
}

void Cursor::WritePacked(const char* packed, int64_t count) {
  Walk(count, [&](char* first, int64_t step, int64_t at, int64_t run) {
    CopyRun(size_, first, step, packed + at, size_, run);
  });
}

template <class Number>
void Cursor::ReadAs(aclDataType dtype, Number* numbers, int64_t count) {
  char packed[kBatch * 8], cast[kBatch * 8];
  for (int64_t at = 0; at < count; at += kBatch) {
    const int64_t batch = std::min(kBatch, count - at);
    ReadPacked(packed, batch);
    if (dtype != array_.dtype) Cast(array_.dtype, packed, dtype, cast, batch, quirks_);
    Decode(dtype, dtype != array_.dtype ? cast : packed, batch, numbers + at);
  }
}

template <class Number>
void Cursor::Write(const Number* numbers, int64_t count) {
  char packed[kBatch * 8];
  for (int64_t at = 0; at < count; at += kBatch) {
    const int64_t batch = std::min(kBatch, count - at);
    Encode(array_.dtype, numbers + at, batch, packed, quirks_.saturates);
    WritePacked(packed, batch);
  }
}

template void Cursor::ReadAs(aclDataType, double*, int64_t);
template void Cursor::ReadAs(aclDataType, int64_t*, int64_t);
template void Cursor::Write(const double*, int64_t);
template void Cursor::Write(const int64_t*, int64_t);

}  // namespace stillgraph::test::ascend
