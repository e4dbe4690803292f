#include "stillgraph/engine/compiler/plan/fusion.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/compiler/plan/schedule.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

bool IsProvablyContiguous(const Shape& shape, const Shape& strides) {
  const Shape dense = ContiguousStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

// How many elements at a time provably lie side by side.
Dim ContiguousRun(const Shape& shape, const Shape& strides) {
  Dim run = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != run) break;
    run = run * shape[axis];
  }
  return run;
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

class Fuser {
 public:
  Fuser(const Program& program, std::vector<Buffer>& buffers, const TargetDescription& target)
      : program_(program),
        target_(target),
        rules_{target.rows_in_regions},
        schedule_(MakeSchedule(program, rules_)),
        buffers_(buffers),
        storage_(program.size()),
        uses_(UseCounts(program)),
        registers_(program.size()) {}

  std::vector<FusionGroup> Make() && {
    for (int input = 0; input < program_.inputs.size(); ++input) AddInput(input);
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
        copies[id].push_back(ContiguousIn(buffer, at(id).type));
      }
    }
    if (target_.strided_matmul_results) LayOutTransposedMatMuls();
    if (target_.nests_concats) JoinIntoScatters();
    if (target_.nests_concats) NestConcats();
    const auto copy_out = [&](PrimitiveId id) {
      if (auto targets = copies.extract(id)) {
        for (const Access& target : targets.mapped()) {
          if (storage_[id] == nullptr || storage_[id]->buffer != target.buffer) Store(id, target);
        }
      }
    };
    for (int stage = 0; const PrimitiveId id : order) {
      if (std::exchange(stage, schedule_.stage[id]) != schedule_.stage[id]) CloseStage();
      std::visit([&](const auto& kind) { Add(id, kind); }, at(id).kind);
      if (rules_.Gives(at(id))) copy_out(id);
    }
    CloseStage();
    for (const PrimitiveId id : program_.outputs) copy_out(id);
    CloseStage();
    return std::move(groups_);
  }

 private:
  using Instruction = Region::Instruction;

  struct Register {
    int stage = -1;  // The stage in which the register holds the value.
    int index = 0;
  };

  const Primitive& at(PrimitiveId id) const { return program_[id]; }

  int AddBuffer(Buffer::Kind kind, PrimitiveId value, int index = -1) {
    buffers_.push_back({kind, index, value});
    return static_cast<int>(buffers_.size() - 1);
  }

  static Access ContiguousIn(int buffer, const TensorType& type) {
    return {buffer, type.dtype, 0, ContiguousStrides(type.shape)};
  }

  Access InArena(PrimitiveId id) {
    return ContiguousIn(AddBuffer(Buffer::kArena, id), at(id).type);
  }

  // Where a computed value is written: its output, if it has been given one, or else the arena.
  const Access& Destination(PrimitiveId id) {
    if (storage_[id] == nullptr) SetStorage(id, InArena(id));
    return *storage_[id];
  }

  void SetStorage(PrimitiveId id, Access access) {
    storage_[id] = &accesses_.emplace_back(std::move(access));
  }

  void AddInput(int input) {
    const PrimitiveId id = program_.inputs[input];
    Access storage{AddBuffer(Buffer::kInput, id, input), at(id).type.dtype};
    for (int axis = 0; axis < at(id).type.shape.size(); ++axis) {
      storage.strides.emplace_back(StrideSymbol(input, axis));
    }
    SetStorage(id, std::move(storage));
  }

  bool KeepsLayout(const Primitive& alias) const {
    const auto* view = alias.As<prim::View>();
    if (view == nullptr) return true;
    const TensorType& input = at(alias.inputs[0]).type;
    const Access viewed = Viewed(ContiguousIn(-1, input), *view);
    return viewed.offset == 0 && IsProvablyContiguous(alias.type.shape, viewed.strides) &&
           ElementCount(alias.type.shape) == ElementCount(input.shape);
  }

  // Returns whether the output is then sure to need no copy.
  bool ComputeInPlace(PrimitiveId id, int output_buffer) {
    // Longer chains are copied, so that many fetches along one do not each walk it.
    constexpr int kMaxAliases = 8;
    for (int i = 0; i < kMaxAliases && at(id).is_alias() && KeepsLayout(at(id)); ++i) {
      id = at(id).inputs[0];
    }
    // If a Reshape has to make this view contiguous, as that of a Tile does, the copy is the
    // output.
    if (at(id).As<prim::View>()) packed_into_.try_emplace(id, output_buffer);
    if (at(id).is_alias() || at(id).inputs.empty() || storage_[id] != nullptr) return false;
    SetStorage(id, ContiguousIn(output_buffer, at(id).type));
    return true;
  }

  bool GrowInPlace(PrimitiveId id, const Access& target) {
    if (!at(id).As<prim::Concat>() || storage_[id] != nullptr) return false;
    SetStorage(id, target);
    grown_.insert(id);
    return true;
  }

  // Calls `visit(piece, place)` for each piece of a Concat.
  template <class Visitor>
  void ForEachPiece(PrimitiveId id, const Visitor& visit) {
    const int axis = at(id).As<prim::Concat>()->axis;
    Access place = Destination(id);
    for (const PrimitiveId piece : at(id).inputs) {
      visit(piece, place);
      place.offset = place.offset + at(piece).type.shape[axis] * place.strides[axis];
    }
  }

  // A Concat that is a piece of another, as in a Pad of two axes, is written straight into it,
  // unless its other users would then have to read it in short runs, or after a Scatter's updates.
  void NestConcats() {
    constexpr int64_t kMinRun = 16;
    const auto is_free = [&](PrimitiveId id) {
      return at(id).As<prim::Concat>() && storage_[id] == nullptr;
    };
    for (PrimitiveId id = program_.size() - 1; id >= 0; --id) {
      if (!at(id).As<prim::Concat>() || grown_.contains(id) ||
          std::ranges::none_of(at(id).inputs, is_free))
        continue;
      ForEachPiece(id, [&](PrimitiveId piece, const Access& place) {
        const Dim run = ContiguousRun(at(piece).type.shape, place.strides);
        const bool can_share =
            run.size().value_or(kMinRun) >= kMinRun && !updated_.contains(place.buffer);
        if (is_free(piece) && (uses_[piece] == 1 || can_share)) SetStorage(piece, place);
      });
    }
  }

  // A Concat that only a Scatter updates, as a cache that grows is, is written straight into that.
  void JoinIntoScatters() {
    for (PrimitiveId id = 0; id < program_.size(); ++id) {
      if (!at(id).As<prim::Scatter>()) continue;
      PrimitiveId base = at(id).inputs[0];
      while (at(base).is_alias() && uses_[base] == 1 && KeepsLayout(at(base)))
        base = at(base).inputs[0];
      if (!at(base).As<prim::Concat>() || uses_[base] != 1 || storage_[base] != nullptr) continue;
      const int buffer = Destination(id).buffer;
      SetStorage(base, ContiguousIn(buffer, at(base).type));
      updated_.insert(buffer);
    }
  }

  // A MatMul whose result is next transposed and reshaped, as the heads of attention are, writes in
  // the order that the Reshape needs. That saves a copy.
  void LayOutTransposedMatMuls() {
    for (const Primitive& reshape : program_.primitives) {
      if (!reshape.As<prim::Reshape>() || !at(reshape.inputs[0]).As<prim::View>()) continue;
      const Primitive& transposed = at(reshape.inputs[0]);
      const PrimitiveId id = transposed.inputs[0];
      // Masked attention ends in a Select, which zeroes the queries that see no key.
      const auto* map = at(id).As<prim::Map>();
      const auto* composite = at(id).As<prim::Composite>();
      const bool ends_attention = at(id).As<prim::MatMul>() || (map && map->fn == MapFn::kSelect) ||
                                  (composite && composite->form == prim::Composite::kAttention);
      if (!ends_attention || uses_[id] != 1 || storage_[id] != nullptr) continue;
      const Shape &shape = at(id).type.shape, dense = ContiguousStrides(transposed.type.shape);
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
      SetStorage(id, {AddBuffer(Buffer::kArena, id), at(id).type.dtype, 0, std::move(strides)});
    }
  }

  // Returns a contiguous layout of the value, adding a copy if need be. The value is already in
  // memory, so the copy can precede this stage's regions.
  Access MadeContiguous(PrimitiveId id) {
    const TensorType& type = at(id).type;
    const Access& storage = *storage_[id];
    if (IsProvablyContiguous(type.shape, storage.strides)) return storage;
    const auto [packed, added] = packed_.try_emplace(id);
    if (added) {
      const auto output = packed_into_.find(id);
      const bool is_output = output != packed_into_.end();
      packed->second = is_output ? ContiguousIn(output->second, type) : InArena(id);
      groups_.emplace_back(Region{
          .shape = type.shape,
          .body = {{.kind = Instruction::kLoad, .dtype = type.dtype, .entry = 0}},
          .loads = {{storage}},
          .stores = {{0, packed->second}},
          .only_packs = !is_output && buffers_[storage.buffer].kind == Buffer::kInput,
      });
    }
    return packed->second;
  }

  Region& RegionFor(PrimitiveId id) {
    const auto [entry, added] = regions_by_shape_.try_emplace(at(id).type.shape);
    if (added) entry->second = &regions_.emplace_back(Region{.shape = at(id).type.shape});
    return *entry->second;
  }

  const void* LiteralAt(const Access& storage) const {
    const Tensor& known = at(buffers_[storage.buffer].value).known;
    if (buffers_[storage.buffer].kind != Buffer::kConstant || known.element_count() == 0)
      return nullptr;
    const bool uniform =
        known.element_count() == 1 ||
        (storage.offset == 0 && std::ranges::count(storage.strides, 0) == storage.strides.size());
    return uniform && !IsMapped(known) ? known.data() : nullptr;
  }

  int Define(PrimitiveId id, Region& region, Instruction instruction) {
    registers_[id] = {stage_, static_cast<int>(region.body.size())};
    instruction.value = id;
    region.body.push_back(std::move(instruction));
    return registers_[id].index;
  }

  // The register that holds a value in this stage's region of its shape. The value is loaded or
  // computed again if need be.
  int RegisterOf(PrimitiveId id) {
    if (registers_[id].stage == stage_) return registers_[id].index;
    Region& region = RegionFor(id);
    if (storage_[id] == nullptr) return Define(id, region, InstructionFor(id));
    const int entry = static_cast<int>(region.loads.size());
    region.loads.push_back({*storage_[id], LiteralAt(*storage_[id])});
    return Define(id, region,
                  {.kind = Instruction::kLoad, .dtype = at(id).type.dtype, .entry = entry});
  }

  Instruction InstructionFor(PrimitiveId map) {
    Instruction instruction{Instruction::kMap, at(map).type.dtype, at(map).As<prim::Map>()->fn};
    for (const PrimitiveId input : at(map).inputs)
      instruction.operands.push_back(RegisterOf(input));
    return instruction;
  }

  void Store(PrimitiveId id, const Access& target) {
    RegionFor(id).stores.push_back({RegisterOf(id), target});
  }

  void Compute(PrimitiveId id, Instruction instruction) {
    Define(id, RegionFor(id), std::move(instruction));
    if (schedule_.loaded[id] || storage_[id] != nullptr) Store(id, Destination(id));
  }

  // Emits this stage's fusion groups. Kernel calls come last, because a Scatter needs the store of
  // its base.
  void CloseStage() {
    std::ranges::move(regions_, std::back_inserter(groups_));
    std::ranges::move(calls_, std::back_inserter(groups_));
    regions_.clear();
    calls_.clear();
    regions_by_shape_.clear();
    ++stage_;
  }

  KernelCall::Operand AsStored(PrimitiveId id) const { return {at(id).type.shape, *storage_[id]}; }
  KernelCall::Operand AsContiguous(PrimitiveId id) {
    return {at(id).type.shape, MadeContiguous(id)};
  }

  Region EpilogueOf(const Primitive& call) {
    if (call.epilogue.instructions.empty()) return {};
    Region region{.shape = call.type.shape};
    const auto load = [&](DType dtype, Region::Load from) {
      const int entry = static_cast<int>(region.loads.size());
      region.body.push_back({.kind = Instruction::kLoad, .dtype = dtype, .entry = entry});
      region.loads.push_back(std::move(from));
    };
    load(call.epilogue.source, {});
    for (const PrimitiveId id : absl::MakeConstSpan(call.inputs).last(call.epilogue.operands)) {
      const void* const literal = LiteralAt(*storage_[id]);
      const bool will_do = literal != nullptr || storage_[id]->strides.back() == 1 ||
                           storage_[id]->strides.back() == 0;
      load(at(id).type.dtype, {will_do ? *storage_[id] : MadeContiguous(id), literal});
    }
    for (const auto& [fn, dtype, values] : call.epilogue.instructions)
      region.body.push_back(
          {.kind = Instruction::kMap, .dtype = dtype, .fn = fn, .operands = values});
    region.stores.push_back({static_cast<int>(region.body.size()) - 1});
    return region;
  }

  void AddCall(PrimitiveId id, std::vector<KernelCall::Operand> inputs) {
    calls_.push_back(
        {id, std::move(inputs), {at(id).type.shape, Destination(id)}, EpilogueOf(at(id))});
  }

  void Add(PrimitiveId, const prim::Input&) {}

  void Add(PrimitiveId id, const prim::Constant&) {
    const Tensor& value = at(id).known;
    SetStorage(id, {AddBuffer(Buffer::kConstant, id), value.dtype(), 0,
                    Shape(value.strides().begin(), value.strides().end())});
  }

  void Add(PrimitiveId id, const prim::Symbolic&) {
    SetStorage(id, ContiguousIn(AddBuffer(Buffer::kSymbolic, id), at(id).type));
  }

  void Add(PrimitiveId id, const prim::Iota&) { Add(id, prim::Symbolic()); }

  void Add(PrimitiveId id, const prim::View& view) {
    SetStorage(id, Viewed(*storage_[at(id).inputs[0]], view));
  }

  void Add(PrimitiveId id, const prim::Reshape&) {
    Access dense = MadeContiguous(at(id).inputs[0]);
    dense.strides = ContiguousStrides(at(id).type.shape);
    SetStorage(id, std::move(dense));
  }

  void Add(PrimitiveId id, const prim::Map&) { Compute(id, InstructionFor(id)); }

  void Add(PrimitiveId id, const prim::Gather& gather) {
    const PrimitiveId table = at(id).inputs[0], indices = at(id).inputs[1];
    std::vector<Region::Gather>& gathers = RegionFor(id).gathers;
    Instruction instruction{.kind = Instruction::kGather,
                            .dtype = at(id).type.dtype,
                            .entry = static_cast<int>(gathers.size())};
    gathers.push_back({Along(*storage_[table], gather.source), at(table).type.shape[gather.axis],
                       storage_[table]->strides[gather.axis]});
    if (rules_.Takes(at(id), 1)) {
      instruction.operands.push_back(RegisterOf(indices));
    } else {
      gathers.back().indices = *storage_[indices];
    }
    Compute(id, std::move(instruction));
  }

  void Add(PrimitiveId id, const prim::Concat&) {
    bool is_there = grown_.contains(id);
    ForEachPiece(id, [&](PrimitiveId piece, const Access& place) {
      is_there |= at(piece).As<prim::Concat>() && storage_[piece]->buffer == place.buffer &&
                  storage_[piece]->offset == place.offset;
      if (!std::exchange(is_there, false)) Store(piece, place);
    });
  }

  void Add(PrimitiveId id, const prim::Reduce& reduce) {
    Region& region = RegionFor(at(id).inputs[0]);
    if (region.reductions.empty() || !at(id).type.shape.empty()) region.reduced_axes = reduce.axes;
    region.reductions.push_back(
        {RegisterOf(at(id).inputs[0]), reduce.fn, reduce.axes, Destination(id)});
  }

  void Add(PrimitiveId id, const prim::Check&) {
    RegionFor(id).checks.push_back({RegisterOf(at(id).inputs[0]), id});
  }

  void Add(PrimitiveId id, const prim::Scatter&) {
    const auto& inputs = at(id).inputs;
    if (storage_[inputs[0]] == nullptr || storage_[inputs[0]]->buffer != Destination(id).buffer)
      Store(inputs[0], Destination(id));
    AddCall(id, {AsContiguous(inputs[1]), AsStored(inputs[2])});
  }

  void Add(PrimitiveId id, const prim::MatMul&) {
    KernelCall::Operand x = AsStored(at(id).inputs[0]), y = AsStored(at(id).inputs[1]);
    if (!target_.strided_matmul_operands && x.access.strides.back() != 1 && x.shape.back() != 1)
      x = AsContiguous(at(id).inputs[0]);
    y.shape.insert(y.shape.end() - 2, x.shape[x.shape.size() - 2]);
    y.access.strides.insert(y.access.strides.end() - 2, 0);
    AddCall(id, {std::move(x), std::move(y)});
  }

  void Add(PrimitiveId id, const prim::Composite& composite) {
    if (rules_.IsInstruction(at(id))) {
      std::vector<prim::Composite>& composites = RegionFor(id).composites;
      Instruction instruction{.kind = Instruction::kComposite,
                              .dtype = at(id).type.dtype,
                              .entry = static_cast<int>(composites.size())};
      composites.push_back(composite);
      for (const PrimitiveId input : at(id).inputs)
        instruction.operands.push_back(RegisterOf(input));
      return Compute(id, std::move(instruction));
    }
    std::vector<KernelCall::Operand> inputs;
    for (const PrimitiveId input : at(id).inputs) {
      const bool is_walked = inputs.empty() && (composite.form == prim::Composite::kChannelsLast ||
                                                composite.form == prim::Composite::kAlongAxis ||
                                                composite.form == prim::Composite::kProduct);
      const bool is_counted = composite.form == prim::Composite::kCounting;
      inputs.push_back(is_walked || is_counted ? AsContiguous(input) : AsStored(input));
    }
    inputs.resize(inputs.size() - at(id).epilogue.operands);
    AddCall(id, std::move(inputs));
  }

  // SplitIntoPhases leaves these to the runtime.
  void Add(PrimitiveId, const OneOf<prim::Measure, prim::Kernel, prim::KernelResult> auto&) {}

  void Add(PrimitiveId id, const OneOf<prim::Cumulative, prim::Sort, prim::Search, prim::NonZero,
                                       prim::Nms, prim::Components> auto&) {
    std::vector<KernelCall::Operand> inputs;
    for (const PrimitiveId input : at(id).inputs) inputs.push_back(AsContiguous(input));
    AddCall(id, std::move(inputs));
  }

  const Program& program_;
  const TargetDescription& target_;
  const RegisterRules rules_;
  const Schedule schedule_;
  std::vector<Buffer>& buffers_;
  std::vector<FusionGroup> groups_;
  std::deque<Access> accesses_;
  // Where each primitive's value is stored, or null if it is only in a register.
  std::vector<const Access*> storage_;
  std::vector<int> uses_;
  absl::flat_hash_map<PrimitiveId, Access> packed_;
  absl::flat_hash_map<PrimitiveId, int> packed_into_;  // The output that a contiguous copy may be.
  // The Concats that grow in place, whose first piece is already where it belongs.
  absl::flat_hash_set<PrimitiveId> grown_;
  absl::flat_hash_set<int> updated_;  // The buffers in which a Scatter updates a Concat.

  int stage_ = 0;
  std::vector<Register> registers_;
  std::deque<Region> regions_;
  absl::flat_hash_map<Shape, Region*> regions_by_shape_;
  std::vector<KernelCall> calls_;
};

}  // namespace

std::vector<FusionGroup> Fuse(const Program& program, std::vector<Buffer>& buffers,
                              const TargetDescription& target) {
  return Fuser(program, buffers, target).Make();
}

}  // namespace stillgraph::internal
