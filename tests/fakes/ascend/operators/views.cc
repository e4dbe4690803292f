#include "stillgraph/tests/fakes/ascend/operators/views.h"

#include <algorithm>
#include <utility>

#include "stillgraph/tests/fakes/ascend/state/error.h"
#include "stillgraph/tests/fakes/ascend/state/memory.h"

namespace stillgraph::test::ascend {
namespace {

// More elements than any device holds, and few enough that no arithmetic on them overflows.
constexpr double kTooMany = 0x1p50;

bool IsValidShape(const Shape& shape) {
  double count = 1;
  for (const int64_t dim : shape) count *= std::max<int64_t>(dim, 1);
  return count < kTooMany && std::ranges::none_of(shape, [](int64_t dim) { return dim < 0; });
}

bool FormatSuits(aclFormat format, int rank) {
  switch (format) {
    case ACL_FORMAT_ND:
      return true;
    case ACL_FORMAT_NC:
      return rank == 2;
    case ACL_FORMAT_NCL:
      return rank == 3;
    case ACL_FORMAT_NCHW:
    case ACL_FORMAT_NHWC:
    case ACL_FORMAT_HWCN:
      return rank == 4;
    case ACL_FORMAT_NCDHW:
    case ACL_FORMAT_NDHWC:
      return rank == 5;
    default:
      return false;
  }
}

// Whether `visit` is true of any element's address.
template <class Visit>
bool AnyElement(const Tensor& tensor, int axis, uintptr_t address, const Visit& visit) {
  if (axis == tensor.rank()) return visit(address);
  const int64_t dim = tensor.dims[axis];
  const int64_t step = dim == 1 ? 0 : tensor.strides[axis] * Facts(tensor.dtype).size;
  for (int64_t i = 0; i < dim; ++i) {
    if (AnyElement(tensor, axis + 1, address + i * step, visit)) return true;
  }
  return false;
}

}  // namespace

void RequireValidView(const Tensor& tensor, const char* name) {
  const auto require = [&](bool condition, const auto&... words) {
    Require(condition, kOperatorParamInvalid, name, words...);
  };
  require(tensor.rank() <= kMaxRank, " has more than 8 axes");
  require(FormatSuits(tensor.format, tensor.rank()), " has a format that does not suit its rank");
  require(IsValidShape(tensor.dims) && IsValidShape(tensor.storage_dims), " has an invalid shape");
  double last = tensor.offset;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    require(tensor.strides[axis] >= 0, " has a negative stride");
    last += static_cast<double>(tensor.strides[axis]) * (tensor.dims[axis] - 1);
  }
  require(Count(tensor.dims) == 0 || (tensor.offset >= 0 && last < Count(tensor.storage_dims)),
          " reaches outside its storage");
}

bool IsDense(const Tensor& tensor) {
  int64_t stride = 1;
  for (int axis = tensor.rank(); axis-- > 0; stride *= tensor.dims[axis]) {
    if (tensor.dims[axis] != 1 && tensor.strides[axis] != stride) return false;
  }
  return true;
}

bool IsPiece(const Tensor& tensor) {
  return tensor.offset == 0 && IsDense(tensor) && Count(tensor.dims) == Count(tensor.storage_dims);
}

uint64_t ViewBytes(const Tensor& tensor) { return Count(tensor.dims) * Facts(tensor.dtype).size; }

uint64_t StorageBytes(const Tensor& tensor) {
  return Count(tensor.storage_dims) * Facts(tensor.dtype).size;
}

Span SpanOf(const Tensor& tensor, bool with_padding) {
  if (Count(tensor.dims) == 0) return {tensor.data, 0};
  if (with_padding && IsPiece(tensor)) return {tensor.data, Padded(ViewBytes(tensor))};
  uint64_t elements = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    elements += tensor.strides[axis] * (tensor.dims[axis] - 1);
  }
  const int size = Facts(tensor.dtype).size;
  return {tensor.data + tensor.offset * size, elements * size};
}

bool OverlapsItself(const Tensor& tensor) {
  if (IsDense(tensor) || Count(tensor.dims) == 0) return false;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.dims[axis] > 1) axes.emplace_back(tensor.strides[axis], tensor.dims[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  bool nested = true;
  for (const auto& [stride, dim] : axes) {
    nested = nested && stride > reach;
    reach += stride * (dim - 1);
  }
  if (nested) return false;
  std::vector<bool> seen(SpanOf(tensor, false).bytes);
  return AnyElement(tensor, 0, 0, [&](uintptr_t at) {
    const bool again = seen[at];
    seen[at] = true;
    return again;
  });
}

bool Overlaps(const Tensor& output, const Tensor& other) {
  const Span written = SpanOf(output, true), used = SpanOf(other, false);
  const uintptr_t start = std::max(written.start, used.start);
  const uintptr_t end = std::min(written.start + written.bytes, used.start + used.bytes);
  if (start >= end) return false;
  std::vector<bool> marked(end - start, IsDense(output));
  const auto any_shared_byte = [&](const Tensor& tensor, uintptr_t first, const auto& visit) {
    const int size = Facts(tensor.dtype).size;
    return AnyElement(tensor, 0, first, [&](uintptr_t address) {
      for (uintptr_t at = std::max(address, start); at < std::min(address + size, end); ++at) {
        if (visit(at - start)) return true;
      }
      return false;
    });
  };
  if (!IsDense(output)) {
    any_shared_byte(output, written.start, [&](uint64_t at) {
      marked[at] = true;
      return false;
    });
  }
  return any_shared_byte(other, used.start, [&](uint64_t at) -> bool { return marked[at]; });
}

Array ArrayAt(char* first_element, const Tensor& tensor) {
  Array array{first_element, tensor.dtype, tensor.rank()};
  std::ranges::copy(tensor.dims, array.dims.begin());
  if (Count(tensor.dims) > 0) std::ranges::copy(tensor.strides, array.strides.begin());
  return array;
}

}  // namespace stillgraph::test::ascend
