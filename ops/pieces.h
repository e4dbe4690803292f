// Taking tensors apart and putting them together. A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct SliceOptions {
  int64_t axis = 0;
  // A negative number counts from the end, and either is clamped to the axis. They may use symbols.
  std::optional<Dim> begin{};
  std::optional<Dim> end{};
  int64_t step = 1;  // May be negative.
  // For a positive step. Bounds with symbols may then have either sign.
  bool inside = false;
};

// x[begin:end:step] along one axis, as in Python. Nothing is copied.
Value Slice(const Operand& x, const SliceOptions& options);

// Reverses some axes, or all.
Value Flip(const Operand& x);
Value Flip(const Operand& x, const std::vector<int64_t>& axes);

struct PieceOptions {
  int64_t axis = 0;
};

// `count` equal parts.
std::vector<Value> Split(const Operand& x, int64_t count, const PieceOptions& options = {});
// To cut at positions, use SplitAt.
std::vector<Value> Split(const Operand&, std::initializer_list<int64_t>,
                         const PieceOptions& = {}) = delete;
// The slices before, between and after `positions`.
std::vector<Value> SplitAt(const Operand& x, const Shape& positions,
                           const PieceOptions& options = {});

// Join pieces of one dtype: along an axis that they have, and along a new one.
Value Concat(const Operands& pieces, const PieceOptions& options = {});
Value Stack(const Operands& pieces, const PieceOptions& options = {});

// With a width of 2 on each side of `1 2 3`:
enum class PadMode {
  kConstant,   // v v 1 2 3 v v
  kEdge,       // 1 1 1 2 3 3 3
  kReflect,    // 3 2 1 2 3 2 1
  kSymmetric,  // 2 1 1 2 3 3 2
  kWrap,       // 2 3 1 2 3 1 2
};

struct PadOptions {
  Shape before;  // A width for each axis.
  Shape after;
  PadMode mode = PadMode::kConstant;
  Operand value = std::nullopt;  // Of rank 0; by default, 0.
};

Value Pad(const Operand& x, const PadOptions& options);

// Repeats `x` so many times along each axis, counted from the last.
Value Tile(const Operand& x, const Shape& repeats);

}  // namespace stillgraph
