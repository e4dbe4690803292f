// Which addresses tensors cover, for refusing an output that overlaps something else.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// From a tensor's lowest byte to just past its highest.
struct Extent {
  explicit Extent(const Tensor& tensor);
  bool Overlaps(const Extent& other) const;

  uintptr_t begin, end;
};

class ExtentSet {
 public:
  ExtentSet() = default;
  explicit ExtentSet(std::vector<Extent> extents);
  bool Overlaps(const Extent& extent) const;

 private:
  std::vector<Extent> extents_;  // In order, and apart.
};

}  // namespace stillgraph::internal
