#include "stillgraph/engine/runtime/internal/traffic.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/runtime/backend/plan_memory.h"

namespace stillgraph::internal {
namespace {

class Tally {
 public:
  Tally(const Traffic& traffic, const RowLoop* loop)
      : traffic_(traffic), loop_(loop), size_of_(traffic.bindings) {}

  void Add(const FusionGroup& group) {
    std::visit([&](const auto& kind) { AddKind(kind); }, group);
  }

  int64_t Bytes(bool with_local) {
    int64_t bytes = 0;
    for (const auto& [key, elements] : touched_) {
      const Buffer& buffer = traffic_.plan.buffers[key.first];
      if (buffer.kind == Buffer::kLocal && !with_local) continue;
      const TensorType& type = traffic_.program[buffer.value].type;
      // Views may overlap, and a gather may repeat itself.
      bytes += std::min(elements, CountOf(size_of_(type.shape))) * ByteSize(type.dtype);
    }
    return bytes;
  }

 private:
  void Touch(const Access& access, bool writes, int64_t elements) {
    int64_t& total =
        touched_[{loop_ ? loop_->windows[access.buffer].buffer : access.buffer, writes}];
    total = CappedSum(total, elements);
  }

  int64_t Distinct(const Shape& shape, const Access& access) {
    int64_t count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t size = size_of_(shape[axis]);
      count *= size_of_(access.strides[axis]) == 0 ? std::min<int64_t>(size, 1) : size;
    }
    return count;
  }

  void AddKind(const Region& region) {
    const Sizes sizes = size_of_(region.shape);
    if (region.only_packs && IsContiguous(sizes, size_of_(region.loads[0].source.strides))) return;
    for (const Region::Load& load : region.loads) {
      if (!load.literal) Touch(load.source, false, Distinct(region.shape, load.source));
    }
    for (const Region::Gather& gather : region.gathers) {
      Touch(gather.table, false, CountOf(sizes));
      if (gather.indices) Touch(*gather.indices, false, Distinct(region.shape, *gather.indices));
    }
    for (const Region::Store& store : region.stores) Touch(store.target, true, CountOf(sizes));
    for (const Region::Reduction& reduction : region.reductions) {
      int64_t kept = 1;
      for (int axis = 0; axis < sizes.size(); ++axis)
        kept *= Contains(reduction.axes, axis) ? 1 : sizes[axis];
      Touch(reduction.target, true, kept);
    }
  }

  void AddKind(const KernelCall& call) {
    const Primitive& primitive = traffic_.program[call.id];
    int64_t written = CountOf(size_of_(call.result.shape));
    if (primitive.As<prim::Scatter>()) {
      written = CountOf(size_of_(call.inputs.back().shape));
      Touch(call.result.access, false, written);
    }
    Touch(call.result.access, true, written);
    for (size_t i = 1; i < call.epilogue.loads.size(); ++i) {
      const auto& [source, literal] = call.epilogue.loads[i];
      if (!literal) Touch(source, false, Distinct(call.result.shape, source));
    }
    for (const auto& [shape, access] : call.inputs) {
      int64_t read = Distinct(shape, access);
      if (primitive.As<prim::Search>() && &shape == &call.inputs[0].shape) {
        const int probes = std::bit_width(static_cast<uint64_t>(size_of_(shape.back())));
        read = std::min(read, CappedProduct(written, probes));
      }
      Touch(access, false, read);
    }
  }

  const Traffic& traffic_;
  const RowLoop* loop_;
  DimSizer size_of_;
  absl::flat_hash_map<std::pair<int, bool>, int64_t> touched_;  // By buffer, and whether written.
};

}  // namespace

int64_t Traffic::Of(const FusionGroup& group, const RowLoop* loop) const {
  Tally tally(*this, loop);
  tally.Add(group);
  return tally.Bytes(/*with_local=*/true);
}

int64_t Traffic::Of(const RowLoop& loop) const {
  Tally tally(*this, &loop);
  for (const FusionGroup& group : loop.groups) tally.Add(group);
  return tally.Bytes(/*with_local=*/false);
}

}  // namespace stillgraph::internal
