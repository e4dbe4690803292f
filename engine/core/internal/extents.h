// Which addresses tensors cover.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// From a tensor's lowest byte to just past its highest.
struct Extent {
  explicit Extent(const Tensor& tensor);
  bool Overlaps(const Extent& other) const;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(begin); }
  int64_t bytes() const { return static_cast<int64_t>(end - begin); }

  uintptr_t begin, end;
};

class ExtentSet {
 public:
  ExtentSet() = default;
  explicit ExtentSet(std::vector<Extent> extents);
  bool Overlaps(const Extent& extent) const;

 private:
  std::vector<Extent> extents_;  // These are sorted and disjoint.
};

}  // namespace stillgraph::internal
