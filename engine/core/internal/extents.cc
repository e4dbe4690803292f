#include "stillgraph/engine/core/internal/extents.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/tensor_access.h"

namespace stillgraph::internal {

Extent::Extent(const Tensor& tensor)
    : begin(reinterpret_cast<uintptr_t>(TensorAccess::Address(tensor))) {
  const int64_t width = ByteSize(tensor.dtype());
  end = begin + (tensor.is_dense() ? TensorAccess::Room(tensor) : 1) * width;
  for (int axis = 0; !tensor.is_dense() && axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.sizes()[axis] - 1) * tensor.strides()[axis] * width;
    (reach < 0 ? begin : end) += reach;
  }
}

bool Extent::Overlaps(const Extent& other) const {
  return std::max(begin, other.begin) < std::min(end, other.end);
}

ExtentSet::ExtentSet(std::vector<Extent> extents) {
  std::ranges::sort(extents, {}, &Extent::begin);
  for (const Extent& extent : extents) {
    if (!extents_.empty() && extent.begin <= extents_.back().end) {
      extents_.back().end = std::max(extents_.back().end, extent.end);
    } else if (extent.begin < extent.end) {
      extents_.push_back(extent);
    }
  }
}

bool ExtentSet::Overlaps(const Extent& extent) const {
  const auto next = std::ranges::upper_bound(extents_, extent.begin, {}, &Extent::end);
  return next != extents_.end() && next->Overlaps(extent);
}

}  // namespace stillgraph::internal
