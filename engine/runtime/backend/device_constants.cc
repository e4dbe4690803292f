#include "stillgraph/engine/runtime/backend/device_constants.h"

#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<Tensor> WithoutGaps(const Tensor& view, Weights& weights) {
  Sizes stored = view.sizes();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides()[axis] == 0) stored[axis] = 1;
  }
  SG_ASSIGN_OR_RETURN(const Tensor distinct, ViewOf(view, 0, stored, view.strides()));
  if (distinct.is_dense()) return view;
  const auto copy = [&]() -> absl::StatusOr<Tensor> {
    SG_ASSIGN_OR_RETURN(const Tensor elements, InMemory(distinct));
    return elements.Copy();
  };
  SG_ASSIGN_OR_RETURN(const Tensor dense, weights.Share({"dense", distinct}, copy));
  Sizes strides = dense.strides();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides()[axis] == 0) strides[axis] = 0;
  }
  return ViewOf(dense, 0, view.sizes(), strides);
}

}  // namespace

absl::StatusOr<Program> WithCompactConstants(Program program, Weights& weights) {
  for (Primitive& primitive : program.primitives) {
    if (primitive.known.is_dense()) continue;
    SG_ASSIGN_OR_RETURN(primitive.known, WithoutGaps(primitive.known, weights));
  }
  return program;
}

absl::StatusOr<std::vector<std::byte*>> UploadConstants(const Program& program,
                                                        absl::Span<const PrimitiveId> ids,
                                                        Accelerator& accelerator,
                                                        const Offsets& layout, Weights& weights) {
  const auto key_of = [&](PrimitiveId id) { return WeightKey("uploaded", program[id].known); };
  std::vector<std::byte*> addresses(program.size());
  std::vector<std::pair<PrimitiveId, int64_t>> missing;  // Each with its offset in the block.
  Offsets offsets = layout;
  for (const PrimitiveId id : ids) {
    if (const Tensor* found = weights.Find(key_of(id))) {
      addresses[id] = TensorAccess::Address(*found);
    } else {
      missing.emplace_back(id, offsets.Take(Extent(program[id].known).bytes()));
    }
  }
  if (missing.empty()) return addresses;

  constexpr std::string_view kSubject = "the graph's constants";
  SG_ASSIGN_OR_RETURN(const auto block, Within(kSubject, accelerator.Allocate(offsets.bytes())));
  const auto copy = [&](WorkQueue& work) -> absl::Status {
    for (const auto& [id, offset] : missing) {
      SG_ASSIGN_OR_RETURN(const Tensor elements, InMemory(program[id].known));
      const Extent extent(elements);
      SG_RETURN_IF_ERROR(
          work.staging().ToDevice(block.get() + offset, extent.data(), extent.bytes()));
    }
    return absl::OkStatus();
  };
  SG_RETURN_IF_ERROR(Within(kSubject, accelerator.RunAndWait(copy)));
  for (const auto& [id, offset] : missing) {
    SG_ASSIGN_OR_RETURN(const Tensor uploaded,
                        Tensor::Wrap(DType::kU8, block.get() + offset,
                                     {Extent(program[id].known).bytes()}, {}, block));
    addresses[id] = TensorAccess::Address(weights.Add(key_of(id), uploaded));
  }
  return addresses;
}

}  // namespace stillgraph::internal
