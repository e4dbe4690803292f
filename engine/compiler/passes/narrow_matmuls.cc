#include "stillgraph/engine/compiler/passes/narrow_matmuls.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal {
namespace {

using HalfMatMul = TargetDescription::HalfMatMul;

bool IsCast(const Primitive& primitive) {
  const auto* map = primitive.As<prim::Map>();
  return map != nullptr && map->fn == MapFn::kCast;
}

// For each value, the dtype that all its users cast it to; or its own, if any user does not.
std::vector<std::optional<DType>> DTypesOfUses(const Program& program) {
  std::vector<std::optional<DType>> uses(program.size());
  const auto note = [&](PrimitiveId id, DType dtype) {
    uses[id] = uses[id].value_or(dtype) == dtype ? dtype : program[id].type.dtype;
  };
  for (const PrimitiveId id : program.outputs) note(id, program[id].type.dtype);
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& user = program[id];
    for (const PrimitiveId input : user.inputs) {
      const DType own = program[input].type.dtype;
      note(input, IsCast(user) ? user.type.dtype : user.is_alias() ? uses[id].value_or(own) : own);
    }
  }
  return uses;
}

// Skips views and reshapes, up to a limit, so that many users of one long chain do not each walk
// it.
PrimitiveId BeneathAliases(const Program& program, PrimitiveId id) {
  constexpr int kMaxAliases = 16;
  for (int i = 0; i < kMaxAliases && program[id].is_alias(); ++i) id = program[id].inputs[0];
  return id;
}

// The builder folds the cast of a small constant at once. This undoes that, if no bits are lost.
std::optional<Tensor> NarrowSmallConstant(const Tensor& constant, DType half) {
  const Extent extent(constant);
  if (extent.bytes() == 0 || extent.bytes() > kMaxEagerlyReadBytes || IsMapped(constant))
    return std::nullopt;
  const absl::Span<const float> stored(reinterpret_cast<const float*>(extent.data()),
                                       extent.bytes() / sizeof(float));
  const auto narrow =
      TensorFrom([&](int64_t i) { return Scalar(stored[i]); }, half, {std::ssize(stored)});
  if (!narrow.ok()) return std::nullopt;
  for (size_t i = 0; i < stored.size(); ++i) {
    if (std::get<double>(ScalarAt(*narrow, i).value()) != stored[i] && !std::isnan(stored[i]))
      return std::nullopt;
  }
  const auto view =
      ViewOf(*narrow, constant.data<float>() - stored.data(), constant.sizes(), constant.strides());
  return view.ok() ? std::optional(*view) : std::nullopt;
}

// Appends a value as it was in `dtype`, if it was widened from that.
std::optional<PrimitiveId> Narrowed(Program& program, PrimitiveId id, DType dtype) {
  Primitive copy = program[id];
  if (IsCast(copy) && program[copy.inputs[0]].type.dtype == dtype) return copy.inputs[0];
  if (copy.As<prim::Constant>() && IsHalf(dtype)) {
    const std::optional<Tensor> known = NarrowSmallConstant(copy.known, dtype);
    if (!known) return std::nullopt;
    copy.known = *known;
  } else {
    if (!copy.is_alias() || program[BeneathAliases(program, id)].is_alias()) return std::nullopt;
    const std::optional<PrimitiveId> input = Narrowed(program, copy.inputs[0], dtype);
    if (!input) return std::nullopt;
    copy.inputs = {*input};
  }
  copy.type.dtype = dtype;
  return program.Append(std::move(copy));
}

void NarrowWeights(Primitive& matmul, Program& program) {
  const Primitive& widened = program[BeneathAliases(program, matmul.inputs[1])];
  if (!IsCast(widened)) return;
  const Primitive& weights = program[BeneathAliases(program, widened.inputs[0])];
  if (!weights.As<prim::Constant>() || !IsHalf(weights.type.dtype)) return;
  matmul.inputs[1] = *Narrowed(program, matmul.inputs[1], weights.type.dtype);
}

// How many of a primitive's first inputs it multiplies together.
int FactorCount(const Primitive& primitive) {
  if (primitive.As<prim::MatMul>()) return 2;
  const auto* composite = primitive.As<prim::Composite>();
  if (composite == nullptr) return 0;
  if (composite->form == prim::Composite::kAttention) return 3;
  return composite->form == prim::Composite::kChannelsLast ? 2 : 0;
}

// Narrows all the factors or none, and returns whether it did.
bool NarrowFactors(Primitive& product, DType dtype, Program& program) {
  auto inputs = product.inputs;
  for (int i = 0; i < FactorCount(product); ++i) {
    const std::optional<PrimitiveId> narrow = Narrowed(program, inputs[i], dtype);
    if (!narrow) return false;
    inputs[i] = *narrow;
  }
  product.inputs = inputs;
  return true;
}

// `use` is the dtype that all the product's users cast it to.
void Narrow(Primitive& product, DType use, HalfMatMul mode, Program& program) {
  if (mode == HalfMatMul::kWeights) {
    if (product.As<prim::MatMul>()) NarrowWeights(product, program);
  } else if (IsHalf(use) && NarrowFactors(product, use, program)) {
    product.type.dtype = use;
  } else if (mode == HalfMatMul::kOperands && !NarrowFactors(product, DType::kF16, program)) {
    NarrowFactors(product, DType::kBF16, program);
  }
}

// Whether a value is a broadcast along all its axes but the last.
bool RepeatsOneRow(const Program& program, PrimitiveId id) {
  constexpr int kMaxViews = 4;
  AxisSet leading = AllAxes(static_cast<int>(program[id].type.shape.size()) - 1);
  for (int i = 0; i < kMaxViews && program[id].As<prim::View>(); ++i, id = program[id].inputs[0]) {
    AxisSet beneath = 0;
    for (int axis = 0; const int source : program[id].As<prim::View>()->source) {
      if (Contains(leading, axis++) && source != prim::kNoAxis) beneath |= AxisSet{1} << source;
    }
    leading = beneath;
  }
  const Primitive& base = program[id];
  for (int axis = 0; axis < std::ssize(base.type.shape); ++axis) {
    const bool repeats = base.type.shape[axis] == 1 ||
                         (base.As<prim::Constant>() && base.known.strides()[axis] == 0);
    if (Contains(leading, axis) && !repeats) return false;
  }
  return true;
}

// If `sum` adds a bias to a convolution of 16-bit floats, and its users cast it back to those,
// gives one convolution that does all three.
std::optional<Primitive> ConvWithBias(const Primitive& sum, DType use,
                                      const TargetDescription& target, Program& program) {
  const auto* map = sum.As<prim::Map>();
  if (map == nullptr || map->fn != MapFn::kAdd || !IsHalf(use)) return std::nullopt;
  const auto* composite = program[sum.inputs[0]].As<prim::Composite>();
  if (composite == nullptr || composite->form != prim::Composite::kChannelsLast)
    return std::nullopt;
  Primitive conv = program[sum.inputs[0]];
  if (conv.type.dtype != DType::kF32 || program[conv.inputs[0]].type.dtype != use ||
      !RepeatsOneRow(program, sum.inputs[1]) || !target.half_conv_adds_bias()) {
    return std::nullopt;
  }
  const std::optional<PrimitiveId> bias = Narrowed(program, sum.inputs[1], use);
  if (!bias) return std::nullopt;
  conv.inputs.push_back(*bias);
  conv.type.dtype = use;
  conv.origin = sum.origin;
  return conv;
}

}  // namespace

void NarrowMatMuls(Program& program, const TargetDescription& target) {
  const auto is_half = [](const Primitive& primitive) { return IsHalf(primitive.type.dtype); };
  const auto may_take_bytes = [&](const Primitive& primitive) {
    return target.byte_matmul && primitive.As<prim::MatMul>() &&
           primitive.type.dtype == DType::kI32;
  };
  const bool has_halves =
      target.half_matmul != HalfMatMul::kNone && std::ranges::any_of(program.primitives, is_half);
  if (!has_halves && std::ranges::none_of(program.primitives, may_take_bytes)) return;
  const std::vector<std::optional<DType>> uses = DTypesOfUses(program);
  // A convolution that something else reads too would be computed twice if it took its bias.
  const std::vector<int> counts = UseCounts(program);
  std::vector<bool> owns_first_input;
  owns_first_input.reserve(program.size());
  for (const Primitive& each : program.primitives)
    owns_first_input.push_back(!each.inputs.empty() && counts[each.inputs[0]] == 1);
  Rewrite(program, [&](PrimitiveId id, Primitive primitive, Program& result) {
    const DType use = uses[id].value_or(DType::kF32);
    if (auto conv =
            owns_first_input[id] ? ConvWithBias(primitive, use, target, result) : std::nullopt) {
      primitive = *std::move(conv);
    } else if (may_take_bytes(primitive)) {
      NarrowFactors(primitive, DType::kI8, result);
    } else if (has_halves && FactorCount(primitive) > 0 && primitive.type.dtype == DType::kF32) {
      Narrow(primitive, use, target.half_matmul, result);
    } else if (primitive.is_alias()) {
      primitive.type.dtype = result[primitive.inputs[0]].type.dtype;
    } else if (IsCast(primitive) &&
               result[primitive.inputs[0]].type.dtype == primitive.type.dtype) {
      return primitive.inputs[0];
    }
    return result.Append(std::move(primitive));
  });
  Prune(program);
}

}  // namespace stillgraph::internal
