#include "stillgraph/engine/backends/ascend/lowering/half_products.h"

#include <optional>
#include <utility>

#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/mapped_file.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"

namespace stillgraph::internal::ascend {
namespace {

bool IsCast(const Primitive& primitive) {
  const auto* map = primitive.As<prim::Map>();
  return map != nullptr && map->fn == MapFn::kCast;
}

// For each value, the dtype that all its users cast it to; or its own, if any does not.
std::vector<std::optional<DType>> FindUses(const Program& program) {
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

PrimitiveId Append(Program& program, Primitive primitive) {
  program.primitives.push_back(std::move(primitive));
  return program.size() - 1;
}

// The same value in `half`, if it was widened from that.
std::optional<PrimitiveId> Narrowed(Program& program, PrimitiveId id, DType half, Narrow narrow) {
  std::vector<PrimitiveId> aliases;
  for (; program[id].is_alias(); id = program[id].inputs[0]) aliases.push_back(id);
  Primitive source = program[id];
  if (IsCast(source) && program[source.inputs[0]].type.dtype == half) {
    id = source.inputs[0];
  } else if (source.As<prim::Constant>()) {
    // Folding has been here first.
    source.known = narrow(source.known, half);
    if (source.known.is_null()) return std::nullopt;
    source.type.dtype = half;
    id = Append(program, std::move(source));
  } else {
    return std::nullopt;
  }
  for (auto alias = aliases.rbegin(); alias != aliases.rend(); ++alias) {
    Primitive copy = program[*alias];
    copy.type.dtype = half;
    copy.inputs = {id};
    id = Append(program, std::move(copy));
  }
  return id;
}

}  // namespace

absl::StatusOr<Tensor> NarrowExactly(const Tensor& constant, DType half) {
  SG_ASSIGN_OR_RETURN(const Tensor values, InMemory(constant));
  SG_ASSIGN_OR_RETURN(const Tensor narrow, Tensor::Empty(half, values.sizes()));
  const auto fill = [&]<class T>() {
    for (int64_t i = 0; i < values.element_count(); ++i) {
      const auto value = ElementAt<float>(values, i);
      const T rounded = narrow.mutable_data<T>()[i] = Convert<T>(value);
      if (Convert<float>(rounded) != value && !std::isnan(value)) return false;
    }
    return true;
  };
  const bool is_exact =
      half == DType::kF16 ? fill.operator()<Float16>() : fill.operator()<BFloat16>();
  return is_exact ? narrow : Tensor();
}

Program WithHalfProducts(const Program& program, Narrow narrow) {
  const std::vector<std::optional<DType>> uses = FindUses(program);
  Program result;
  std::vector<PrimitiveId> copies(program.size());
  std::vector<bool> is_claimed(program.size());  // It is such a product, or an alias of one.
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    Primitive copy = program[id];
    for (PrimitiveId& input : copy.inputs) input = copies[input];
    if (copy.As<prim::MatMul>() && copy.type.dtype == DType::kF32 && uses[id] &&
        IsHalf(*uses[id])) {
      const auto x = Narrowed(result, copy.inputs[0], *uses[id], narrow);
      const auto y = x ? Narrowed(result, copy.inputs[1], *uses[id], narrow) : std::nullopt;
      if (y) copy.inputs = {*x, *y};
      is_claimed[id] = y.has_value();
    }
    if (copy.is_alias()) is_claimed[id] = is_claimed[program[id].inputs[0]];
    // The casts that follow have nothing left to do.
    if (is_claimed[id]) copy.type.dtype = result[copy.inputs[0]].type.dtype;
    copies[id] = Append(result, std::move(copy));
  }
  for (const PrimitiveId id : program.inputs) result.inputs.push_back(copies[id]);
  for (const PrimitiveId id : program.outputs) result.outputs.push_back(copies[id]);
  Prune(result);
  return result;
}

}  // namespace stillgraph::internal::ascend
