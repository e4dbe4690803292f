// Between [batch, length, heads * depth] and [batch, heads, length, depth].
#pragma once

#include "stillgraph/ops/onnx/converters/values.h"

namespace stillgraph::importer {

inline Value SplitHeads(const Value& x, const Dim& heads) {
  if (Rank(x) != 3) Fail("heads cannot be taken from ", x.type(), ", which does not have rank 3");
  if (heads.size().value_or(1) < 1) Malformed("there must be at least one head");
  return MoveAxis(Reshape(x, {SizeOf(x, 0), SizeOf(x, 1), heads, SizeOf(x, 2) / heads}), 2, 1);
}

inline Value JoinHeads(const Value& x) {
  return Reshape(MoveAxis(x, 1, 2), {SizeOf(x, 0), SizeOf(x, 2), SizeOf(x, 1) * SizeOf(x, 3)});
}

// Turns the first pairs of each row by angles whose cosines and sines broadcast against them. The
// two elements of a pair are neighbours, or else as far apart as there are pairs.
inline Value Rotated(const Value& x, const Value& cos, const Value& sin, bool interleaved) {
  const Dim depth = SizeOf(x, 3), count = SizeOf(cos, -1), turned = 2 * count;
  const Shape leading = ShapePart(x, 0, 3);
  const auto half = [&](int i) {
    return interleaved ? At(Reshape(Part(x, 3, 0, turned), Joined({leading, {count, 2}})), 4, i)
                       : Part(x, 3, i * count, count);
  };
  const Value a = half(0), b = half(1);
  std::vector<Value> pieces = {a * cos - b * sin, a * sin + b * cos};
  if (interleaved) pieces = {Reshape(Stack(pieces, {4}), Joined({leading, {turned}}))};
  if (turned != depth) pieces.push_back(Part(x, 3, turned, depth - turned));
  return Concat(pieces, {.axis = 3});
}

// Repeats each head consecutively, until there are `heads`.
inline Value RepeatHeads(const Value& x, const Dim& heads) {
  if (SizeOf(x, 1) == heads) return x;
  const Shape rest = ShapeFrom(x, 2), apart = {SizeOf(x, 0), SizeOf(x, 1), heads / SizeOf(x, 1)};
  return Reshape(BroadcastTo(ExpandDims(x, 2), Joined({apart, rest})),
                 Joined({{SizeOf(x, 0), heads}, rest}));
}

}  // namespace stillgraph::importer
