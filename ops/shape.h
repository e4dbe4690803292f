// Ops on the shapes of tensors. A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct ReshapeOptions {
  // As in ONNX, a 0 stands for the size that the axis has. Sizes with symbols are taken not to be
  // 0. Where one is, an Executor compiles for that case, and an Executable reports an error.
  bool zero_keeps = false;
};

// The same elements, in row-major order, in another shape. One size may be -1, to be inferred;
// 0 is a size. Symbols are those of the placeholders: `Reshape(x, {Dim("rows") * 3})`.
Value Reshape(const Operand& x, const Shape& shape, const ReshapeOptions& options = {});

struct SizesOptions {
  // Attributes may call the result's sizes `<symbol>.0`, `<symbol>.1` and so on. Those that only a
  // run knows are symbols of these names, and by default the stem is made up.
  std::optional<std::string> symbol{};
  bool zero_keeps = false;  // For ReshapeTo, as in ReshapeOptions.
};

// The same, with the sizes in a rank-1 integer Value. If that is made from constants and ShapeOf,
// it folds away. A size that depends on a feed's values is a new symbol, which each run binds.
Value ReshapeTo(const Operand& x, const Operand& sizes, const SizesOptions& options = {});

// The sizes of `x`, as i64[rank]. In a graph file the op is "Shape".
Value ShapeOf(const Operand& x);

// Repeats `x` along new leading axes, and along those of size 1.
Value BroadcastTo(const Operand& x, const Shape& shape);
// The same, with the sizes as in ReshapeTo.
Value BroadcastToSizes(const Operand& x, const Operand& sizes, const SizesOptions& options = {});

// The result's axis i is `axes[i]`. Without them, the axes are reversed.
Value Transpose(const Operand& x);
Value Transpose(const Operand& x, const std::vector<int64_t>& axes);

// Adds and removes an axis of size 1.
Value ExpandDims(const Operand& x, int64_t axis);
Value Squeeze(const Operand& x, int64_t axis);

struct ArangeOptions {
  Dim start = 0;
  std::optional<Dim> stop{};  // Required, and not itself included.
  int64_t step = 1;
  DType dtype = DType::kI64;  // The integers are cast to it.
};

// Evenly spaced integers: `Arange(b, {.stop = "rows"})`.
Value Arange(Builder& builder, const ArangeOptions& options,
             std::source_location where = std::source_location::current());

}  // namespace stillgraph
