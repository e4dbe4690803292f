// When one box suppresses another. Every device rounds these steps alike.
#pragma once

#include <initializer_list>

namespace stillgraph::internal {

struct Box {
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float low[2], high[2];
};

// Whether they meet, and their intersection over their union is above `threshold`.
inline bool Overlaps(const Box& a, const Box& b, float threshold) {
  float shared = 1;
  for (const int axis : {0, 1}) {
    const float low = a.low[axis] > b.low[axis] ? a.low[axis] : b.low[axis];
    const float high = a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis];
    if (!(low < high)) return false;
    shared *= high - low;
  }
  return shared / (a.area() + b.area() - shared) > threshold;
}

}  // namespace stillgraph::internal
