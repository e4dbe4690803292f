#include "stillgraph/engine/runtime/device_constants.h"

#include "stillgraph/engine/core/extents.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/work_queue.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<Tensor> WithoutGaps(const Tensor& view) {
  Sizes stored = view.sizes();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides()[axis] == 0) stored[axis] = 1;
  }
  SG_ASSIGN_OR_RETURN(const Tensor distinct, ViewOf(view, 0, stored, view.strides()));
  if (distinct.is_dense()) return view;
  SG_ASSIGN_OR_RETURN(const Tensor dense, distinct.Copy());
  Sizes strides = dense.strides();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides()[axis] == 0) strides[axis] = 0;
  }
  return ViewOf(dense, 0, view.sizes(), strides);
}

}  // namespace

absl::StatusOr<Program> WithCompactConstants(Program program) {
  for (Primitive& primitive : program.primitives) {
    if (primitive.known.is_dense()) continue;
    SG_ASSIGN_OR_RETURN(primitive.known, WithoutGaps(primitive.known));
  }
  return program;
}

absl::StatusOr<DeviceConstants> DeviceConstants::Upload(const Program& program,
                                                        absl::Span<const PrimitiveId> ids,
                                                        Accelerator& accelerator,
                                                        const Offsets& layout) {
  constexpr std::string_view kSubject = "the graph's constants";
  DeviceConstants constants{.addresses = std::vector<std::byte*>(program.size())};
  if (ids.empty()) return constants;
  Offsets all = layout, next = layout;
  for (const PrimitiveId id : ids) all.Take(Extent(program[id].known).bytes());
  SG_ASSIGN_OR_RETURN(constants.memory, Within(kSubject, accelerator.Allocate(all.bytes())));
  const auto copy = [&](WorkQueue& work) {
    for (const PrimitiveId id : ids) {
      const Extent extent(program[id].known);
      constants.addresses[id] = constants.memory.get() + next.Take(extent.bytes());
      SG_RETURN_IF_ERROR(
          work.staging().ToDevice(constants.addresses[id], extent.data(), extent.bytes()));
    }
    return absl::OkStatus();
  };
  SG_RETURN_IF_ERROR(Within(kSubject, accelerator.RunAndWait(copy)));
  return constants;
}

}  // namespace stillgraph::internal
