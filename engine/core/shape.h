// Shapes as a graph knows them, and sizes as a tensor has them.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "absl/container/inlined_vector.h"
#include "stillgraph/engine/core/dim.h"
#include "stillgraph/engine/core/dtype.h"

namespace stillgraph {

inline constexpr int kMaxRank = 32;

// A Dim for each axis: `{"rows", 3}`. Rank 0, `{}`, holds one element.
using Shape = absl::InlinedVector<Dim, 4>;

// A number for each axis.
using Sizes = absl::InlinedVector<int64_t, 6>;

struct TensorType {
  DType dtype = DType::kBool;
  Shape shape;

  // "f32[rows,3]".
  std::string ToString() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;

  template <class Sink>
  friend void AbslStringify(Sink& sink, const TensorType& type) {
    sink.Append(type.ToString());
  }
};

std::ostream& operator<<(std::ostream& out, const TensorType& type);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace stillgraph
