// Random parts of a graph file: mostly such as people write, and now and then at the extremes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "stillgraph/engine/graph/internal/op_def.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::fuzz {

using Dims = std::vector<proto::Dim>;

struct Type {
  proto::DType dtype;
  Dims dims;
};

class GraphParts {
 public:
  explicit GraphParts(uint32_t seed) : random_(seed) {}

  int Below(size_t count) { return static_cast<int>(random_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }
  auto& Pick(auto& list) { return list[Below(std::size(list))]; }
  template <class T>
  T Pick(std::initializer_list<T> list) {
    return list.begin()[Below(list.size())];
  }

  int64_t AnyInteger();
  double AnyFloat();
  proto::DType AnyDType();
  // As a placeholder may have it: a number or a symbol.
  proto::Dim AnySize();
  Type AnyType();
  // One that an op may well take beside `first`: the same, a part of it, indices or a mask.
  Type TypeBeside(const Type& first);

  proto::Scalar AnyScalar();
  // A symbol, or a size that would make it large, becomes a small number.
  proto::Tensor TensorOf(const Type& type);
  // For an op whose first input has the sizes `of_input`.
  proto::Attr AttrFor(const internal::AttrDef& def, const Dims& of_input);

 private:
  // As an attribute may have it, and with symbols that are known.
  proto::Dim SizeFrom(const Dims& known);

  std::mt19937 random_;
};

proto::Dim Number(int64_t size);

}  // namespace stillgraph::fuzz
