#include "stillgraph/engine/compiler/passes/epilogues.h"

#include <algorithm>
#include <set>
#include <utility>

namespace stillgraph::internal {
namespace {

// These kernels leave their sums in scratch, so their epilogues may end in any dtype. The others
// work on their f32 result in place.
bool MayChangeDType(const Primitive& call) {
  const auto* composite = call.As<prim::Composite>();
  return composite != nullptr &&
         (composite->form == prim::Composite::kProduct ||
          (composite->form == prim::Composite::kChannelsLast && call.type.dtype == DType::kI32));
}

bool TakesEpilogue(const Primitive& primitive) {
  if (MayChangeDType(primitive)) return true;
  const auto* composite = primitive.As<prim::Composite>();
  if (composite != nullptr && composite->form != prim::Composite::kRowWise)
    return composite->name.starts_with("conv");
  // On short rows a region does better, since it can share a row loop with the call.
  constexpr int64_t kShortestRow = 32;
  return (primitive.As<prim::MatMul>() || composite != nullptr) &&
         primitive.type.dtype == DType::kF32 &&
         primitive.type.shape.back().size().value_or(INT64_MAX) >= kShortestRow;
}

class EpilogueFuser {
 public:
  explicit EpilogueFuser(Program& program)
      : program_(program), users_(program.size()), taken_(program.size()) {
    for (PrimitiveId id = 0; id < program.size(); ++id) {
      for (const PrimitiveId input : program[id].inputs) users_[input].push_back(id);
    }
    for (const PrimitiveId id : program.outputs) users_[id].push_back(kCaller);
  }

  // Moves the maps that follow `call` into its epilogue. The fused primitive replaces the last of
  // those maps, and the others are left for Prune.
  void Fuse(PrimitiveId call) {
    const Ids members = Grow(call);
    if (members.size() == 1) return;
    const Ids operands = OperandsOf(members);
    Ids values = members;
    values.insert(values.begin() + 1, operands.begin(), operands.end());

    Primitive fused = program_[call];
    fused.epilogue.source = std::exchange(fused.type.dtype, program_[members.back()].type.dtype);
    fused.origin = program_[members.back()].origin;
    fused.inputs.insert(fused.inputs.end(), operands.begin(), operands.end());
    fused.epilogue.operands = static_cast<int>(operands.size());
    for (const PrimitiveId id : absl::MakeConstSpan(members).subspan(1)) {
      const Primitive& map = program_[id];
      Epilogue::Instruction& step = fused.epilogue.instructions.emplace_back(
          Epilogue::Instruction{map.As<prim::Map>()->fn, map.type.dtype});
      for (const PrimitiveId input : map.inputs) {
        step.values.push_back(static_cast<int>(std::ranges::find(values, input) - values.begin()));
      }
      taken_[id] = true;
    }
    program_.primitives[members.back()] = std::move(fused);
  }

 private:
  using Ids = std::vector<PrimitiveId>;
  static constexpr PrimitiveId kCaller = INT32_MAX;

  Ids OperandsOf(const Ids& members) const {
    Ids operands;
    for (const PrimitiveId id : absl::MakeConstSpan(members).subspan(1)) {
      for (const PrimitiveId input : program_[id].inputs) {
        if (std::ranges::count(members, input) + std::ranges::count(operands, input) == 0)
          operands.push_back(input);
      }
    }
    return operands;
  }

  // Whether an epilogue can read this operand: its last axis is contiguous or a broadcast.
  bool HasRows(PrimitiveId id) const {
    constexpr int kMaxViews = 8;
    int axis = static_cast<int>(program_[id].type.shape.size()) - 1;
    for (int i = 0; program_[id].As<prim::View>(); ++i, id = program_[id].inputs[0]) {
      const prim::View& view = *program_[id].As<prim::View>();
      if (i == kMaxViews || (axis >= 0 && view.steps[axis] != 1)) return false;
      if (axis >= 0) axis = view.source[axis];
    }
    const Primitive& base = program_[id];
    if (axis < 0) return true;
    if (base.As<prim::Constant>())
      return base.known.element_count() == 1 || base.known.strides()[axis] == 0 ||
             base.known.strides()[axis] == 1;
    const Shape& shape = base.type.shape;
    return std::all_of(shape.begin() + axis + 1, shape.end(),
                       [](const Dim& dim) { return dim == 1; });
  }

  bool CanJoinEpilogue(PrimitiveId id, bool may_change_dtype) const {
    const auto* map = id == kCaller || taken_[id] ? nullptr : program_[id].As<prim::Map>();
    if (map == nullptr || map->fn == MapFn::kBitCast) return false;
    const DType from = program_[program_[id].inputs.back()].type.dtype,
                to = program_[id].type.dtype;
    if (map->fn != MapFn::kCast)
      return from == DType::kF32 || (may_change_dtype && from == DType::kI32);
    // The buffers of an epilogue have room for four bytes of each element.
    return may_change_dtype && (from == DType::kF32 || to == DType::kF32) &&
           std::max(ByteSize(from), ByteSize(to)) == sizeof(float);
  }

  // If only one map reads this value, and a few maps make it from bytes, as they do a quantized
  // residual, returns those in order. It then need never be in memory as floats.
  Ids MapsFromBytes(PrimitiveId id, const Ids& members) const {
    constexpr size_t kMaxMaps = 3;
    for (Ids maps; maps.size() < kMaxMaps && users_[id].size() == 1 &&
                   std::ranges::count(members, id) == 0 &&
                   CanJoinEpilogue(id, /*may_change_dtype=*/true);) {
      maps.insert(maps.begin(), id);
      id = program_[id].inputs[0];
      if (ByteSize(program_[id].type.dtype) == 1) return maps;
    }
    return {};
  }

  // Returns the call, and the longest run of maps after it of which nothing else reads any value
  // but the last. Maps are taken in program order, so no operand of the epilogue depends on one of
  // them.
  Ids Grow(PrimitiveId call) const {
    Ids members = {call};
    size_t fusable_count = 1;
    std::set<PrimitiveId> waiting;
    const bool may_change_dtype = MayChangeDType(program_[call]);
    while (true) {
      waiting.insert(users_[members.back()].begin(), users_[members.back()].end());
      if (waiting.empty() || !CanJoinEpilogue(*waiting.begin(), may_change_dtype)) break;
      const PrimitiveId next = waiting.extract(waiting.begin()).value();
      for (const PrimitiveId input : program_[next].inputs) {
        if (may_change_dtype)
          std::ranges::copy(MapsFromBytes(input, members), std::back_inserter(members));
      }
      members.push_back(next);
      const Ids operands = OperandsOf(members);
      if (members.size() > 1 + Epilogue::kMaxInstructions ||
          operands.size() > Epilogue::kMaxOperands ||
          !std::ranges::all_of(operands, [&](PrimitiveId id) { return HasRows(id); })) {
        break;
      }
      if (waiting.empty() &&
          (may_change_dtype || program_[members.back()].type.dtype == DType::kF32))
        fusable_count = members.size();
    }
    members.resize(fusable_count);
    return members;
  }

  Program& program_;
  std::vector<absl::InlinedVector<PrimitiveId, 2>> users_;
  std::vector<bool> taken_;
};

}  // namespace

void FuseEpilogues(Program& program) {
  std::vector<PrimitiveId> calls;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (TakesEpilogue(program[id])) calls.push_back(id);
  }
  if (calls.empty()) return;
  EpilogueFuser fuser(program);
  for (const PrimitiveId call : calls) fuser.Fuse(call);
  Prune(program);
}

}  // namespace stillgraph::internal
