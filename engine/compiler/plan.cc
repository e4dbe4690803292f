#include "stillgraph/engine/compiler/plan.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/compiler/arena_slots.h"
#include "stillgraph/engine/compiler/schedule.h"
#include "stillgraph/engine/core/shape_math.h"

namespace stillgraph::internal {
namespace {

bool IsProvablyDense(const Shape& shape, const Shape& strides) {
  const Shape dense = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

Access Viewed(const Access& input, const prim::View& view) {
  Access access{input.buffer, input.dtype, input.offset};
  for (size_t axis = 0; axis < view.start.size(); ++axis) {
    access.offset = access.offset + view.start[axis] * input.strides[axis];
  }
  for (const int source : view.source) {
    access.strides.push_back(source == prim::View::kBroadcast ? 0 : input.strides[source]);
  }
  return access;
}

class Planner {
 public:
  explicit Planner(const Program& program)
      : program_(program), schedule_(MakeSchedule(program)), places_(program.primitives.size()) {}

  Plan Make() && {
    for (int input = 0; input < program_.inputs.size(); ++input) PlaceInput(input);
    std::vector<std::vector<PrimitiveId>> stages;
    for (PrimitiveId id = 0; id < program_.primitives.size(); ++id) {
      stages.resize(std::max<size_t>(stages.size(), schedule_.stage[id] + 1));
      stages[schedule_.stage[id]].push_back(id);
    }
    // An output that cannot be computed in place is copied: a Map's from its register, and any
    // other's from memory at the very end.
    absl::flat_hash_map<PrimitiveId, std::vector<Access>> copies;
    for (int output = 0; output < program_.outputs.size(); ++output) {
      const PrimitiveId id = program_.outputs[output];
      const int buffer = AddBuffer(Buffer::kOutput, output);
      if (!ComputeInPlace(id, buffer)) copies[id].push_back(DenseIn(buffer, at(id).type));
    }
    const auto copy_out = [&](PrimitiveId id) {
      if (auto targets = copies.extract(id)) {
        for (const Access& target : targets.mapped()) Store(id, target);
      }
    };
    for (const std::vector<PrimitiveId>& stage : stages) {
      for (const PrimitiveId id : stage) {
        std::visit([&](const auto& kind) { Add(id, kind); }, at(id).kind);
        if (at(id).As<prim::Map>()) copy_out(id);
      }
      CloseRegions();
    }
    for (const PrimitiveId id : program_.outputs) copy_out(id);
    CloseRegions();
    AssignArenaSlots(buffer_bytes_, plan_);
    return std::move(plan_);
  }

 private:
  struct OpenRegion {
    Region region;
    absl::flat_hash_map<PrimitiveId, int> registers;
  };

  const Primitive& at(PrimitiveId id) const { return program_.primitives[id]; }

  int AddBuffer(Buffer::Kind kind, int index, const Dim& bytes = 0) {
    plan_.buffers.push_back({kind, index});
    buffer_bytes_.push_back(bytes);
    return static_cast<int>(plan_.buffers.size() - 1);
  }

  static Access DenseIn(int buffer, const TensorType& type) {
    return {buffer, type.dtype, 0, DenseStrides(type.shape)};
  }

  Access InArena(const TensorType& type) {
    const Dim bytes = ElementCount(type.shape) * ByteSize(type.dtype);
    return DenseIn(AddBuffer(Buffer::kArena, -1, bytes), type);
  }

  // Where a computed value is written: its output, if it has been given one, or else the arena.
  const Access& Home(PrimitiveId id) {
    if (places_[id].buffer < 0) places_[id] = InArena(at(id).type);
    return places_[id];
  }

  void PlaceInput(int input) {
    const TensorType& type = at(program_.inputs[input]).type;
    Access& place = places_[program_.inputs[input]];
    place = {AddBuffer(Buffer::kInput, input), type.dtype};
    for (int axis = 0; axis < type.shape.size(); ++axis) {
      place.strides.emplace_back(StrideSymbol(input, axis));
    }
  }

  bool KeepsLayout(const Primitive& alias) const {
    const auto* view = alias.As<prim::View>();
    if (view == nullptr) return true;
    const TensorType& input = at(alias.inputs[0]).type;
    const Access viewed = Viewed(DenseIn(-1, input), *view);
    return viewed.offset == 0 && IsProvablyDense(alias.type.shape, viewed.strides) &&
           ElementCount(alias.type.shape) == ElementCount(input.shape);
  }

  bool ComputeInPlace(PrimitiveId id, int output_buffer) {
    while (IsAlias(at(id)) && KeepsLayout(at(id))) id = at(id).inputs[0];
    if (IsAlias(at(id)) || at(id).inputs.empty() || places_[id].buffer >= 0) return false;
    places_[id] = DenseIn(output_buffer, at(id).type);
    return true;
  }

  // The value is already in memory, so the copy can go ahead of the open regions.
  Access Densified(PrimitiveId id) {
    const TensorType& type = at(id).type;
    if (IsProvablyDense(type.shape, places_[id].strides)) return places_[id];
    const auto [packed, added] = packed_.try_emplace(id);
    if (added) {
      packed->second = InArena(type);
      plan_.steps.emplace_back(Region{
          .shape = type.shape,
          .body = {{.dtype = type.dtype, .source = places_[id]}},
          .stores = {{0, packed->second}},
          .only_packs = plan_.buffers[places_[id].buffer].kind == Buffer::kInput,
      });
    }
    return packed->second;
  }

  OpenRegion& RegionFor(PrimitiveId id) {
    const auto [entry, added] = open_by_shape_.try_emplace(at(id).type.shape);
    if (added) entry->second = &open_.emplace_back(OpenRegion{{.shape = at(id).type.shape}});
    return *entry->second;
  }

  // The register that holds a value in the open region of its shape, loading it if need be.
  int Register(PrimitiveId id) {
    auto& [region, registers] = RegionFor(id);
    const auto [entry, added] = registers.try_emplace(id, region.body.size());
    if (added) region.body.push_back({.dtype = at(id).type.dtype, .source = places_[id]});
    return entry->second;
  }

  void Store(PrimitiveId id, const Access& target) {
    RegionFor(id).region.stores.push_back({Register(id), target});
  }

  void CloseRegions() {
    for (OpenRegion& open : open_) plan_.steps.emplace_back(std::move(open.region));
    open_.clear();
    open_by_shape_.clear();
  }

  void Add(PrimitiveId, const prim::Input&) {}

  void Add(PrimitiveId id, const prim::Constant&) {
    const Tensor& value = at(id).known;
    places_[id] = {AddBuffer(Buffer::kConstant, id), value.dtype(), 0,
                   Shape(value.strides().begin(), value.strides().end())};
  }

  void Add(PrimitiveId id, const prim::Symbolic&) {
    places_[id] = DenseIn(AddBuffer(Buffer::kSymbolic, id), at(id).type);
  }

  void Add(PrimitiveId id, const prim::View& view) {
    places_[id] = Viewed(places_[at(id).inputs[0]], view);
  }

  void Add(PrimitiveId id, const prim::Reshape&) {
    places_[id] = Densified(at(id).inputs[0]);
    places_[id].strides = DenseStrides(at(id).type.shape);
  }

  void Add(PrimitiveId id, const prim::Map& map) {
    Region::Instruction instruction{at(id).type.dtype, map.fn};
    for (const PrimitiveId input : at(id).inputs) instruction.operands.push_back(Register(input));
    auto& [region, registers] = RegionFor(id);
    registers[id] = static_cast<int>(region.body.size());
    region.body.push_back(std::move(instruction));
    if (schedule_.loaded[id] || places_[id].buffer >= 0) Store(id, Home(id));
  }

  void Add(PrimitiveId id, const prim::Concat& concat) {
    Access target = Home(id);
    for (const PrimitiveId piece : at(id).inputs) {
      Store(piece, target);
      target.offset =
          target.offset + at(piece).type.shape[concat.axis] * target.strides[concat.axis];
    }
  }

  void Add(PrimitiveId id, const prim::Reduce& reduce) {
    Region& region = RegionFor(at(id).inputs[0]).region;
    region.reduced_axes = reduce.axes;
    region.reductions.push_back({Register(at(id).inputs[0]), reduce.fn, Home(id).buffer});
  }

  void Add(PrimitiveId id, const prim::Search& search) {
    const PrimitiveId table = at(id).inputs[0];
    const Shape& shape = at(id).type.shape;
    SearchStep step{search.right, shape[0],         at(table).type.shape[1],
                    shape[1],     Densified(table), Densified(at(id).inputs[1]),
                    Home(id)};
    plan_.steps.emplace_back(std::move(step));
  }

  void Add(PrimitiveId id, const prim::Check&) {
    RegionFor(id).region.checks.push_back({Register(at(id).inputs[0]), id});
  }

  const Program& program_;
  const Schedule schedule_;
  Plan plan_;
  std::vector<Dim> buffer_bytes_;
  std::vector<Access> places_;  // Of each primitive that is in memory.
  absl::flat_hash_map<PrimitiveId, Access> packed_;
  std::deque<OpenRegion> open_;
  absl::flat_hash_map<Shape, OpenRegion*> open_by_shape_;
};

}  // namespace

std::string StrideSymbol(int input, int axis) { return absl::StrCat("\t", input, ".", axis); }

Plan MakePlan(const Program& program) { return Planner(program).Make(); }

}  // namespace stillgraph::internal
