#include "stillgraph/engine/interop/bools.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

absl::StatusOr<Tensor> WithPlainBools(Tensor tensor) {
  if (tensor.is_null() || tensor.dtype() != DType::kBool || !tensor.on_host()) return tensor;
  SG_ASSIGN_OR_RETURN(Tensor bytes,
                      Tensor::Wrap(DType::kU8, tensor.data(), tensor.sizes(), tensor.strides()));
  if (!bytes.is_dense()) {
    SG_ASSIGN_OR_RETURN(bytes, bytes.Copy());
  }
  const absl::Span all(bytes.data<uint8_t>(), bytes.element_count());
  if (std::accumulate(all.begin(), all.end(), uint8_t{0}, std::bit_or<uint8_t>()) <= 1)
    return tensor;
  SG_ASSIGN_OR_RETURN(Tensor plain, Tensor::Empty(DType::kBool, tensor.sizes()));
  std::ranges::transform(all, plain.mutable_data<bool>(), [](uint8_t byte) { return byte != 0; });
  return plain;
}

}  // namespace stillgraph::internal
