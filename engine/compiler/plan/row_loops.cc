#include "stillgraph/engine/compiler/plan/row_loops.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/compiler/plan/slots.h"
#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// Whether `side` is as short as the depth of a head, and a matrix of `rows` by `other` may be too
// large for the cache.
bool IsNarrowSide(const Dim& side, const Dim& other, const Dim& rows) {
  constexpr int64_t kMaxCached = 1 << 16;
  return side.size().value_or(INT64_MAX) <= kMaxHeadDepth &&
         other.size().value_or(INT64_MAX) > kMaxHeadDepth &&
         (other * rows).size().value_or(INT64_MAX) > kMaxCached;
}

class LoopFinder {
 public:
  LoopFinder(const Program& program, int64_t max_weight_bytes, Plan& plan)
      : program_(program),
        max_weight_bytes_(max_weight_bytes),
        plan_(plan),
        uses_(plan.buffers.size()) {}

  void Find(std::vector<PlanStep> steps) && {
    for (const PlanStep& step : steps) {
      if (const auto* strips = std::get_if<RowLoop>(&step)) {
        for (const RowLoop::Window& window : strips->windows) ++uses_[window.buffer];
      } else {
        ForEachAccess(std::get<FusionGroup>(step),
                      [&](const Access& access, bool) { ++uses_[access.buffer]; });
      }
    }
    for (PlanStep& step : steps) {
      if (std::holds_alternative<RowLoop>(step)) {
        Close();
        candidate_ = {};
        plan_.steps.push_back(std::move(step));
        continue;
      }
      FusionGroup& group = std::get<FusionGroup>(step);
      const ParallelAxes parallel = ParallelAxesOf(group);
      if (!Join(group, parallel)) {
        Close();
        candidate_ = {.rows = Shape(parallel.rows.begin(), parallel.rows.end())};
      }
      candidate_.weight_bytes += parallel.weight_bytes;
      candidate_.has_scores |= parallel.makes_scores;
      ForEachAccess(group, [&](const Access& access, bool writes) {
        if (!writes) return;
        size_t& owned =
            candidate_.written.try_emplace(access.buffer, candidate_.rows.size()).first->second;
        owned = std::min(owned, OwnedAxes(access));
      });
      candidate_.groups.push_back(std::move(group));
    }
    Close();
  }

 private:
  // The leading axes along which a fusion group may be cut into independent blocks.
  struct ParallelAxes {
    absl::Span<const Dim> rows;
    int64_t weight_bytes = 0;
    bool makes_scores = false;
  };

  struct Candidate {
    Shape rows;
    std::vector<FusionGroup> groups;
    // For each buffer, along how many of the axes every write keeps to its own row.
    absl::flat_hash_map<int, size_t> written;
    int64_t weight_bytes = 0;
    // Whether some group reads what another wrote, without which a loop gains nothing.
    bool hands_on = false;
    // Whether a group makes scores, which only blocks of all these axes keep small.
    bool has_scores = false;
  };

  const TensorType& TypeOf(int buffer) const { return program_[plan_.buffers[buffer].value].type; }

  ParallelAxes ParallelAxesOf(const FusionGroup& group) const {
    if (const auto* region = std::get_if<Region>(&group)) {
      AxisSet reduced = 0;
      for (const Region::Reduction& reduction : region->reductions) reduced |= reduction.axes;
      return {absl::MakeConstSpan(region->shape)
                  .subspan(0, region->only_packs ? 0 : std::countr_zero(reduced))};
    }
    const KernelCall& call = std::get<KernelCall>(group);
    const absl::Span<const Dim> shape = call.result.shape;
    const Primitive& primitive = program_[call.id];
    if (primitive.As<prim::Sort>() || primitive.As<prim::Cumulative>()) return {shape.first(1)};
    const auto* composite = primitive.As<prim::Composite>();
    if (composite != nullptr && composite->form == prim::Composite::kRowWise)
      return {shape.first(shape.size() - 1)};
    if (!primitive.As<prim::MatMul>()) return {};

    const auto& [right_shape, right] = call.inputs[1];
    if (plan_.buffers[right.buffer].kind == Buffer::kConstant) {
      const Dim bytes =
          ElementCount(absl::MakeConstSpan(right_shape).last(2)) * ByteSize(right.dtype);
      if (bytes.size().value_or(INT64_MAX) <= max_weight_bytes_) {
        return {shape.first(shape.size() - 1), *bytes.size()};
      }
    }
    // The products of attention have a long side, the keys, and a short one. Their scores would
    // take quadratic memory unless they were cut between the queries.
    const Dim &depth = right_shape.end()[-2], &columns = shape.back();
    if (plan_.buffers[right.buffer].kind != Buffer::kConstant && shape.size() > 2) {
      const bool makes_scores = IsNarrowSide(depth, columns, shape.end()[-2]);
      if (makes_scores || IsNarrowSide(columns, depth, shape.end()[-2]))
        return {shape.first(shape.size() - 1), 0, makes_scores};
    }
    // Cutting between rows that share any other matrix would have each block read and pack it anew.
    size_t axes = shape.size() - 2;
    while (axes > 0 && right.strides[axes - 1] == 0) --axes;
    return {shape.first(axes)};
  }

  // Along how many of the loop's axes an access advances as a contiguous walk of its whole buffer
  // would. Being in bounds, it then touches only its own row's share of that buffer.
  size_t OwnedAxes(const Access& access) const {
    const size_t most = std::min(candidate_.rows.size(), access.strides.size());
    if (most == 0) return 0;
    const Dim elements = ElementCount(TypeOf(access.buffer).shape);
    Dim rows = 1;
    for (size_t axis = 0; axis < most; ++axis) {
      rows = rows * candidate_.rows[axis];
      if (candidate_.rows[axis] != 1 && rows * access.strides[axis] != elements) return axis;
    }
    return most;
  }

  bool Join(const FusionGroup& group, const ParallelAxes& parallel) {
    size_t axes =
        std::ranges::mismatch(candidate_.rows, parallel.rows).in1 - candidate_.rows.begin();
    if (axes == 0 || candidate_.weight_bytes + parallel.weight_bytes > max_weight_bytes_)
      return false;
    bool depends = false;
    ForEachAccess(group, [&](const Access& access, bool writes) {
      const auto written = candidate_.written.find(access.buffer);
      if (writes || written == candidate_.written.end()) return;
      depends = true;
      axes = std::min({axes, written->second, OwnedAxes(access)});
    });
    const bool has_rows = ElementCount(absl::MakeConstSpan(candidate_.rows).first(axes)) != 1;
    if (!has_rows || ((!depends || candidate_.has_scores) && axes < candidate_.rows.size()) ||
        (parallel.makes_scores && axes < parallel.rows.size()))
      return false;
    candidate_.rows.resize(axes);
    candidate_.hands_on |= depends;
    return true;
  }

  void Close() {
    if (!candidate_.hands_on) {
      std::ranges::move(candidate_.groups, std::back_inserter(plan_.steps));
      return;
    }
    RowLoop loop{.rows = candidate_.rows, .groups = std::move(candidate_.groups)};
    MakeBuffersLocal(loop);
    absl::flat_hash_map<std::pair<int, Shape>, int> windows;
    for (FusionGroup& group : loop.groups) {
      ForEachAccess(group, [&](Access& access, bool) {
        const Shape strides(access.strides.begin(), access.strides.begin() + loop.rows.size());
        const auto [window, added] = windows.try_emplace({access.buffer, strides}, windows.size());
        if (added) loop.windows.push_back({access.buffer, ByteSize(access.dtype), strides});
        access.buffer = window->second;
      });
    }
    plan_.steps.emplace_back(std::move(loop));
  }

  void MakeBuffersLocal(RowLoop& loop) {
    std::vector<std::vector<int>> used(loop.groups.size());
    absl::flat_hash_map<int, int> uses_here;
    absl::flat_hash_map<int, Dim> row_bytes;
    // An axis of size 1 may have any stride, but some axis is longer.
    size_t last = loop.rows.size() - 1;
    while (loop.rows[last] == 1) --last;
    for (size_t i = 0; i < used.size(); ++i) {
      ForEachAccess(loop.groups[i], [&](const Access& access, bool) {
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
  const int64_t max_weight_bytes_;
  Plan& plan_;
  std::vector<int> uses_;  // How many accesses each buffer has, in all the groups.
  Candidate candidate_;
};

}  // namespace

void GatherRowLoops(const Program& program, std::vector<PlanStep> steps, int64_t max_weight_bytes,
                    Plan& plan) {
  plan.steps.reserve(steps.size());
  LoopFinder(program, max_weight_bytes, plan).Find(std::move(steps));
}

}  // namespace stillgraph::internal
