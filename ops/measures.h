// Counts and sums over the pixels of an image, and the regions of a mask, with OpenCV's meaning.
// Images are as in filters.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct HistogramOptions {
  int64_t bins = 256;
  // The bins divide the values from the first number up to, but without, the second. By default
  // those are all that an integer dtype has. Floats need a range.
  std::vector<double> range{};
  Operand mask = std::nullopt;  // [H,W]. Only the pixels where it is not zero are counted.
};

// The i64 counts of each channel: [bins], [C,bins] or [N,C,bins].
Value Histogram(const Operand& image, const HistogramOptions& options = {});

// Spreads each channel of a u8 or u16 image over its dtype, so that its histogram is nearly flat.
Value Equalise(const Operand& image);

struct IntegralOptions {
  // By default, i64 for integers and f64 for floats. A narrower integer wraps, which leaves the sum
  // of a box right if that fits.
  std::optional<DType> dtype{};
};

// The sum of the pixels above and to the left of each corner, so one more row and column.
Value Integral(const Operand& image, const IntegralOptions& options = {});

struct ComponentsOptions {
  int64_t connectivity = 8;           // With 4, pixels that share only a corner do not touch.
  std::optional<std::string> symbol;  // A name for their number; by default one is made up.
};

struct ComponentsResult {
  // i32 [H,W]: 0 for the background, and from 1 for the components, in the row-major order of their
  // first pixels. The other two have no row for the background, so row i is label i + 1.
  Value labels;
  Value stats;      // i32 [count,5]: left, top, width, height and area.
  Value centroids;  // f64 [count,2]: x and y.
};

// The regions of [H,W] or [H,W,1] that are not zero.
ComponentsResult ConnectedComponents(const Operand& mask, const ComponentsOptions& options = {});

}  // namespace stillgraph
