#include "stillgraph/engine/compiler/row_loops.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/compiler/slots.h"
#include "stillgraph/engine/core/shape_math.h"

namespace stillgraph::internal {
namespace {

// Each block reads all of a loop's weights again, so they must stay in L2.
constexpr int64_t kMostWeightBytes = 320 << 10;

class LoopFinder {
 public:
  LoopFinder(const Program& program, Plan& plan)
      : program_(program), plan_(plan), uses_(plan.buffers.size()) {}

  void Find(std::vector<Pass> passes) && {
    for (const Pass& pass : passes) {
      ForEachAccess(pass, [&](const Access& access, bool) { ++uses_[access.buffer]; });
    }
    for (Pass& pass : passes) {
      const Freedom freedom = FreedomOf(pass);
      if (!Join(pass, freedom)) {
        Close();
        group_ = {.rows = Shape(freedom.rows.begin(), freedom.rows.end())};
      }
      group_.weight_bytes += freedom.weight_bytes;
      ForEachAccess(pass, [&](const Access& access, bool writes) {
        if (!writes) return;
        size_t& owned = group_.written.try_emplace(access.buffer, group_.rows.size()).first->second;
        owned = std::min(owned, OwnedAxes(access));
      });
      group_.passes.push_back(std::move(pass));
    }
    Close();
  }

 private:
  // The leading axes along which a pass may be cut.
  struct Freedom {
    absl::Span<const Dim> rows;
    int64_t weight_bytes = 0;
  };

  struct Group {
    Shape rows;
    std::vector<Pass> passes;
    // For each buffer, along how many of the axes every write keeps to its own row.
    absl::flat_hash_map<int, size_t> written;
    int64_t weight_bytes = 0;
    bool hands_on = false;  // Some pass reads what another wrote.
  };

  const TensorType& TypeOf(int buffer) const { return program_[plan_.buffers[buffer].value].type; }

  Freedom FreedomOf(const Pass& pass) const {
    if (const auto* region = std::get_if<Region>(&pass)) {
      AxisSet reduced = 0;
      for (const Region::Reduction& reduction : region->reductions) reduced |= reduction.axes;
      return {absl::MakeConstSpan(region->shape)
                  .subspan(0, region->only_packs ? 0 : std::countr_zero(reduced))};
    }
    const Call& call = std::get<Call>(pass);
    const absl::Span<const Dim> shape = call.result.shape;
    const Primitive& primitive = program_[call.id];
    if (primitive.As<prim::Sort>() || primitive.As<prim::Scan>()) return {shape.first(1)};
    if (primitive.As<prim::Softmax>() || primitive.As<prim::Standardise>())
      return {shape.first(shape.size() - 1)};
    if (!primitive.As<prim::MatMul>()) return {};

    const auto& [right_shape, right] = call.inputs[1];
    if (plan_.buffers[right.buffer].kind == Buffer::kConstant) {
      const Dim bytes =
          ElementCount(absl::MakeConstSpan(right_shape).last(2)) * ByteSize(right.dtype);
      if (bytes.size().value_or(INT64_MAX) <= kMostWeightBytes) {
        return {shape.first(shape.size() - 1), *bytes.size()};
      }
    }
    // Cutting between rows that share a matrix would have each block read and pack it anew.
    size_t axes = shape.size() - 2;
    while (axes > 0 && right.strides[axes - 1] == 0) --axes;
    return {shape.first(axes)};
  }

  // Along how many of the group's axes an access goes as a dense walk of its whole buffer would.
  // Being in bounds, it then touches only its own row's share of that buffer.
  size_t OwnedAxes(const Access& access) const {
    const size_t most = std::min(group_.rows.size(), access.strides.size());
    if (most == 0) return 0;
    const Dim elements = ElementCount(TypeOf(access.buffer).shape);
    Dim rows = 1;
    for (size_t axis = 0; axis < most; ++axis) {
      rows = rows * group_.rows[axis];
      if (group_.rows[axis] != 1 && rows * access.strides[axis] != elements) return axis;
    }
    return most;
  }

  bool Join(const Pass& pass, const Freedom& freedom) {
    size_t axes = std::ranges::mismatch(group_.rows, freedom.rows).in1 - group_.rows.begin();
    if (axes == 0 || group_.weight_bytes + freedom.weight_bytes > kMostWeightBytes) return false;
    bool depends = false;
    ForEachAccess(pass, [&](const Access& access, bool writes) {
      const auto written = group_.written.find(access.buffer);
      if (writes || written == group_.written.end()) return;
      depends = true;
      axes = std::min({axes, written->second, OwnedAxes(access)});
    });
    const bool has_rows = ElementCount(absl::MakeConstSpan(group_.rows).first(axes)) != 1;
    if (!has_rows || (!depends && axes < group_.rows.size())) return false;
    group_.rows.resize(axes);
    group_.hands_on |= depends;
    return true;
  }

  void Close() {
    if (!group_.hands_on) {
      std::ranges::move(group_.passes, std::back_inserter(plan_.steps));
      return;
    }
    RowLoop loop{.rows = group_.rows, .passes = std::move(group_.passes)};
    MakeBuffersLocal(loop);
    absl::flat_hash_map<std::pair<int, Shape>, int> windows;
    for (Pass& pass : loop.passes) {
      ForEachAccess(pass, [&](Access& access, bool) {
        const Shape strides(access.strides.begin(), access.strides.begin() + loop.rows.size());
        const auto [window, added] = windows.try_emplace({access.buffer, strides}, windows.size());
        if (added) loop.windows.push_back({access.buffer, ByteSize(access.dtype), strides});
        access.buffer = window->second;
      });
    }
    plan_.steps.emplace_back(std::move(loop));
  }

  void MakeBuffersLocal(RowLoop& loop) {
    std::vector<std::vector<int>> used(loop.passes.size());
    absl::flat_hash_map<int, int> uses_here;
    absl::flat_hash_map<int, Dim> row_bytes;
    // An axis of size 1 may have any stride, but some axis is longer.
    size_t last = loop.rows.size() - 1;
    while (loop.rows[last] == 1) --last;
    for (size_t i = 0; i < used.size(); ++i) {
      ForEachAccess(loop.passes[i], [&](const Access& access, bool) {
        if (plan_.buffers[access.buffer].kind != Buffer::kArena) return;
        if (OwnedAxes(access) < loop.rows.size()) return;
        used[i].push_back(access.buffer);
        if (++uses_here[access.buffer] == uses_[access.buffer]) {
          plan_.buffers[access.buffer].kind = Buffer::kLocal;
          row_bytes[access.buffer] = access.strides[last] * ByteSize(access.dtype);
        }
      });
    }
    for (std::vector<int>& buffers : used) {
      std::erase_if(buffers, [&](int buffer) { return !row_bytes.contains(buffer); });
    }
    loop.slots = AssignSlots(
        used, [&](int buffer) { return row_bytes[buffer]; }, absl::MakeSpan(plan_.buffers));
  }

  const Program& program_;
  Plan& plan_;
  std::vector<int> uses_;  // Of each buffer, in all the passes.
  Group group_;
};

}  // namespace

void GatherRowLoops(const Program& program, std::vector<Pass> passes, Plan& plan) {
  plan.steps.reserve(passes.size());
  LoopFinder(program, plan).Find(std::move(passes));
}

}  // namespace stillgraph::internal
