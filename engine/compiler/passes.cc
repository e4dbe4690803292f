#include "stillgraph/engine/compiler/passes.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/compiler/schedule.h"
#include "stillgraph/engine/core/mapped_file.h"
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

Access Along(const Access& input, const prim::SourceAxes& source) {
  Access access{input.buffer, input.dtype, input.offset};
  for (const int axis : source)
    access.strides.push_back(axis == prim::kNoAxis ? 0 : input.strides[axis]);
  return access;
}

Access Viewed(const Access& input, const prim::View& view) {
  Access access = Along(input, view.source);
  for (size_t axis = 0; axis < view.start.size(); ++axis) {
    if (view.start[axis] != 0)
      access.offset = access.offset + view.start[axis] * input.strides[axis];
  }
  for (size_t axis = 0; axis < view.steps.size(); ++axis) {
    access.strides[axis] = access.strides[axis] * view.steps[axis];
  }
  return access;
}

class PassMaker {
 public:
  PassMaker(const Program& program, std::vector<Buffer>& buffers)
      : program_(program),
        schedule_(MakeSchedule(program)),
        buffers_(buffers),
        places_(program.size()),
        registers_(program.size()) {}

  std::vector<Pass> Make(bool strided_products) && {
    for (int input = 0; input < program_.inputs.size(); ++input) PlaceInput(input);
    std::vector<PrimitiveId> order(program_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](PrimitiveId id) { return schedule_.stage[id]; });
    // An output that cannot be computed in place is copied: from its register if it has one, and
    // otherwise from memory at the very end.
    absl::flat_hash_map<PrimitiveId, std::vector<Access>> copies;
    for (int output = 0; output < program_.outputs.size(); ++output) {
      const PrimitiveId id = program_.outputs[output];
      const int buffer = AddBuffer(Buffer::kOutput, id, output);
      if (!program_.grown_from.empty() && program_.grown_from[output] >= 0) {
        Access target{buffer, at(id).type.dtype};
        for (int axis = 0; axis < at(id).type.shape.size(); ++axis)
          target.strides.emplace_back(GrownStrideSymbol(output, axis));
        if (!GrowInPlace(id, target)) copies[id].push_back(target);
      } else if (!ComputeInPlace(id, buffer)) {
        copies[id].push_back(DenseIn(buffer, at(id).type));
      }
    }
    if (strided_products) PlaceTransposedProducts();
    const auto copy_out = [&](PrimitiveId id) {
      if (auto targets = copies.extract(id)) {
        for (const Access& target : targets.mapped()) Store(id, target);
      }
    };
    for (int stage = 0; const PrimitiveId id : order) {
      if (std::exchange(stage, schedule_.stage[id]) != schedule_.stage[id]) CloseStage();
      std::visit([&](const auto& kind) { Add(id, kind); }, at(id).kind);
      if (GivesRegister(at(id))) copy_out(id);
    }
    CloseStage();
    for (const PrimitiveId id : program_.outputs) copy_out(id);
    CloseStage();
    return std::move(passes_);
  }

 private:
  using Instruction = Region::Instruction;

  struct Register {
    int stage = -1;  // In which it is valid.
    int index = 0;
  };

  const Primitive& at(PrimitiveId id) const { return program_[id]; }

  int AddBuffer(Buffer::Kind kind, PrimitiveId value, int index = -1) {
    buffers_.push_back({kind, index, value});
    return static_cast<int>(buffers_.size() - 1);
  }

  static Access DenseIn(int buffer, const TensorType& type) {
    return {buffer, type.dtype, 0, DenseStrides(type.shape)};
  }

  Access InArena(PrimitiveId id) { return DenseIn(AddBuffer(Buffer::kArena, id), at(id).type); }

  // Where a computed value is written: its output, if it has been given one, or else the arena.
  const Access& Home(PrimitiveId id) {
    if (places_[id] == nullptr) Place(id, InArena(id));
    return *places_[id];
  }

  void Place(PrimitiveId id, Access access) {
    places_[id] = &accesses_.emplace_back(std::move(access));
  }

  void PlaceInput(int input) {
    const PrimitiveId id = program_.inputs[input];
    Access place{AddBuffer(Buffer::kInput, id, input), at(id).type.dtype};
    for (int axis = 0; axis < at(id).type.shape.size(); ++axis) {
      place.strides.emplace_back(StrideSymbol(input, axis));
    }
    Place(id, std::move(place));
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
    // Longer chains are copied, so that many fetches along one do not each walk it.
    constexpr int kMostAliases = 8;
    for (int i = 0; i < kMostAliases && at(id).is_alias() && KeepsLayout(at(id)); ++i) {
      id = at(id).inputs[0];
    }
    if (at(id).is_alias() || at(id).inputs.empty() || places_[id] != nullptr) return false;
    Place(id, DenseIn(output_buffer, at(id).type));
    return true;
  }

  bool GrowInPlace(PrimitiveId id, const Access& target) {
    if (!at(id).As<prim::Concat>() || places_[id] != nullptr) return false;
    Place(id, target);
    grown_.insert(id);
    return true;
  }

  // A product that is next transposed and reshaped, as are the heads of attention, is written in
  // the order that the Reshape needs.
  void PlaceTransposedProducts() {
    std::vector<int> uses(program_.size());
    for (const Primitive& user : program_.primitives) {
      for (const PrimitiveId input : user.inputs) ++uses[input];
    }
    for (const Primitive& reshape : program_.primitives) {
      if (!reshape.As<prim::Reshape>() || !at(reshape.inputs[0]).As<prim::View>()) continue;
      const Primitive& transposed = at(reshape.inputs[0]);
      const PrimitiveId id = transposed.inputs[0];
      // Masked attention ends in a Select, which zeroes the queries that see no key.
      const auto* map = at(id).As<prim::Map>();
      const bool ends_attention = at(id).As<prim::MatMul>() || (map && map->fn == MapFn::kSelect);
      if (!ends_attention || uses[id] != 1 || places_[id] != nullptr) continue;
      const Shape &shape = at(id).type.shape, dense = DenseStrides(transposed.type.shape);
      const prim::SourceAxes& source = transposed.As<prim::View>()->source;
      Shape strides(shape.size());
      for (size_t axis = 0; axis < source.size(); ++axis) {
        const int from = source[axis];
        if (from != prim::kNoAxis && shape[from] == transposed.type.shape[axis])
          strides[from] = dense[axis];
      }
      // It must only reorder the leading axes.
      if (source.size() != shape.size() || std::ranges::count(strides, 0) > 0 ||
          strides.back() != 1)
        continue;
      Place(id, {AddBuffer(Buffer::kArena, id), at(id).type.dtype, 0, std::move(strides)});
    }
  }

  // The value is already in memory, so the copy can go ahead of the open regions.
  Access Densified(PrimitiveId id) {
    const TensorType& type = at(id).type;
    const Access& place = *places_[id];
    if (IsProvablyDense(type.shape, place.strides)) return place;
    const auto [packed, added] = packed_.try_emplace(id);
    if (added) {
      packed->second = InArena(id);
      passes_.emplace_back(Region{
          .shape = type.shape,
          .body = {{.kind = Instruction::kLoad, .dtype = type.dtype, .entry = 0}},
          .loads = {{place}},
          .stores = {{0, packed->second}},
          .only_packs = buffers_[place.buffer].kind == Buffer::kInput,
      });
    }
    return packed->second;
  }

  Region& RegionFor(PrimitiveId id) {
    const auto [entry, added] = open_by_shape_.try_emplace(at(id).type.shape);
    if (added) entry->second = &open_.emplace_back(Region{.shape = at(id).type.shape});
    return *entry->second;
  }

  const void* LiteralAt(const Access& place) const {
    const Tensor& known = at(buffers_[place.buffer].value).known;
    if (buffers_[place.buffer].kind != Buffer::kConstant || known.element_count() == 0)
      return nullptr;
    const bool uniform =
        known.element_count() == 1 ||
        (place.offset == 0 && std::ranges::count(place.strides, 0) == place.strides.size());
    return uniform && !IsMapped(known) ? known.data() : nullptr;
  }

  int Define(PrimitiveId id, Region& region, Instruction instruction) {
    registers_[id] = {stage_, static_cast<int>(region.body.size())};
    instruction.value = id;
    region.body.push_back(std::move(instruction));
    return registers_[id].index;
  }

  // The register that holds a value in the open region of its shape, loading it if need be.
  int RegisterOf(PrimitiveId id) {
    if (registers_[id].stage == stage_) return registers_[id].index;
    Region& region = RegionFor(id);
    const int entry = static_cast<int>(region.loads.size());
    region.loads.push_back({*places_[id], LiteralAt(*places_[id])});
    return Define(id, region,
                  {.kind = Instruction::kLoad, .dtype = at(id).type.dtype, .entry = entry});
  }

  void Store(PrimitiveId id, const Access& target) {
    RegionFor(id).stores.push_back({RegisterOf(id), target});
  }

  void Compute(PrimitiveId id, Instruction instruction) {
    Define(id, RegionFor(id), std::move(instruction));
    if (schedule_.loaded[id] || places_[id] != nullptr) Store(id, Home(id));
  }

  // Calls come last, because a Scatter needs the store of its base.
  void CloseStage() {
    std::ranges::move(open_, std::back_inserter(passes_));
    std::ranges::move(calls_, std::back_inserter(passes_));
    open_.clear();
    calls_.clear();
    open_by_shape_.clear();
    ++stage_;
  }

  Call::Operand AsItLies(PrimitiveId id) const { return {at(id).type.shape, *places_[id]}; }
  Call::Operand AsDense(PrimitiveId id) { return {at(id).type.shape, Densified(id)}; }

  Region EpilogueOf(const Primitive& call) {
    if (call.epilogue.steps.empty()) return {};
    Region region{.shape = call.type.shape};
    const auto load = [&](DType dtype, Region::Load from) {
      const int entry = static_cast<int>(region.loads.size());
      region.body.push_back({.kind = Instruction::kLoad, .dtype = dtype, .entry = entry});
      region.loads.push_back(std::move(from));
    };
    load(call.type.dtype, {});
    for (const PrimitiveId id : absl::MakeConstSpan(call.inputs).last(call.epilogue.operands)) {
      const void* const literal = LiteralAt(*places_[id]);
      const bool will_do = literal != nullptr || places_[id]->strides.back() == 1;
      load(at(id).type.dtype, {will_do ? *places_[id] : Densified(id), literal});
    }
    for (const auto& [fn, dtype, values] : call.epilogue.steps)
      region.body.push_back(
          {.kind = Instruction::kMap, .dtype = dtype, .fn = fn, .operands = values});
    region.stores.push_back({static_cast<int>(region.body.size()) - 1});
    return region;
  }

  void AddCall(PrimitiveId id, std::vector<Call::Operand> inputs) {
    calls_.push_back({id, std::move(inputs), {at(id).type.shape, Home(id)}, EpilogueOf(at(id))});
  }

  void Add(PrimitiveId, const prim::Input&) {}

  void Add(PrimitiveId id, const prim::Constant&) {
    const Tensor& value = at(id).known;
    Place(id, {AddBuffer(Buffer::kConstant, id), value.dtype(), 0,
               Shape(value.strides().begin(), value.strides().end())});
  }

  void Add(PrimitiveId id, const prim::Symbolic&) {
    Place(id, DenseIn(AddBuffer(Buffer::kSymbolic, id), at(id).type));
  }

  void Add(PrimitiveId id, const prim::Iota&) { Add(id, prim::Symbolic()); }

  void Add(PrimitiveId id, const prim::View& view) {
    Place(id, Viewed(*places_[at(id).inputs[0]], view));
  }

  void Add(PrimitiveId id, const prim::Reshape&) {
    Access dense = Densified(at(id).inputs[0]);
    dense.strides = DenseStrides(at(id).type.shape);
    Place(id, std::move(dense));
  }

  void Add(PrimitiveId id, const prim::Map& map) {
    Instruction instruction{Instruction::kMap, at(id).type.dtype, map.fn};
    for (const PrimitiveId input : at(id).inputs) instruction.operands.push_back(RegisterOf(input));
    Compute(id, std::move(instruction));
  }

  void Add(PrimitiveId id, const prim::Gather& gather) {
    const PrimitiveId table = at(id).inputs[0], indices = at(id).inputs[1];
    std::vector<Region::Gather>& gathers = RegionFor(id).gathers;
    Instruction instruction{.kind = Instruction::kGather,
                            .dtype = at(id).type.dtype,
                            .entry = static_cast<int>(gathers.size())};
    gathers.push_back({Along(*places_[table], gather.source), at(table).type.shape[gather.axis],
                       places_[table]->strides[gather.axis]});
    if (TakesRegister(at(id), 1)) {
      instruction.operands.push_back(RegisterOf(indices));
    } else {
      gathers.back().indices = *places_[indices];
    }
    Compute(id, std::move(instruction));
  }

  void Add(PrimitiveId id, const prim::Concat& concat) {
    Access target = Home(id);
    for (bool is_there = grown_.contains(id); const PrimitiveId piece : at(id).inputs) {
      if (!std::exchange(is_there, false)) Store(piece, target);
      target.offset =
          target.offset + at(piece).type.shape[concat.axis] * target.strides[concat.axis];
    }
  }

  void Add(PrimitiveId id, const prim::Reduce& reduce) {
    Region& region = RegionFor(at(id).inputs[0]);
    if (region.reductions.empty() || !at(id).type.shape.empty()) region.reduced_axes = reduce.axes;
    region.reductions.push_back({RegisterOf(at(id).inputs[0]), reduce.fn, reduce.axes, Home(id)});
  }

  void Add(PrimitiveId id, const prim::Check&) {
    RegionFor(id).checks.push_back({RegisterOf(at(id).inputs[0]), id});
  }

  void Add(PrimitiveId id, const prim::Scatter&) {
    const auto& inputs = at(id).inputs;
    Store(inputs[0], Home(id));
    AddCall(id, {AsDense(inputs[1]), AsItLies(inputs[2])});
  }

  void Add(PrimitiveId id, const prim::MatMul&) {
    Call::Operand x = AsItLies(at(id).inputs[0]), y = AsItLies(at(id).inputs[1]);
    if (x.access.strides.back() != 1 && x.shape.back() != 1) x = AsDense(at(id).inputs[0]);
    y.shape.insert(y.shape.end() - 2, x.shape[x.shape.size() - 2]);
    y.access.strides.insert(y.access.strides.end() - 2, 0);
    AddCall(id, {std::move(x), std::move(y)});
  }

  void Add(PrimitiveId id, const prim::Conv&) {
    AddCall(id, {AsDense(at(id).inputs[0]), AsItLies(at(id).inputs[1])});
  }

  void Add(PrimitiveId id, const prim::Softmax&) { AddCall(id, {AsItLies(at(id).inputs[0])}); }
  void Add(PrimitiveId id, const prim::Standardise&) { Add(id, prim::Softmax()); }

  // Scan, Sort, Search, Positions and Suppress.
  void Add(PrimitiveId id, const auto&) {
    std::vector<Call::Operand> inputs;
    for (const PrimitiveId input : at(id).inputs) inputs.push_back(AsDense(input));
    AddCall(id, std::move(inputs));
  }

  const Program& program_;
  const Schedule schedule_;
  std::vector<Buffer>& buffers_;
  std::vector<Pass> passes_;
  std::deque<Access> accesses_;
  std::vector<const Access*> places_;  // Of each primitive that is in memory.
  absl::flat_hash_map<PrimitiveId, Access> packed_;
  absl::flat_hash_set<PrimitiveId> grown_;  // Concats that lie where their first piece does.

  int stage_ = 0;
  std::vector<Register> registers_;
  std::deque<Region> open_;
  absl::flat_hash_map<Shape, Region*> open_by_shape_;
  std::vector<Call> calls_;
};

}  // namespace

std::vector<Pass> MakePasses(const Program& program, std::vector<Buffer>& buffers,
                             bool strided_products) {
  return PassMaker(program, buffers).Make(strided_products);
}

}  // namespace stillgraph::internal
