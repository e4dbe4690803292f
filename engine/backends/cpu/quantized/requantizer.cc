#include "stillgraph/engine/backends/cpu/quantized/requantizer.h"

#include <algorithm>
#include <cmath>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {

// Walks back from the epilogue's result. Each function steps from a register to its operand, and
// returns whether that register has the form that it is named for.
class RequantizerMatch {
 public:
  explicit RequantizerMatch(const Region& region) : region_(region) {}

  std::optional<Requantizer> Run() {
    Requantization& numbers = found_.numbers_;
    int value = region_.stores[0].value;
    if (!Rounding(value, numbers.first)) return std::nullopt;
    if (WithLiteral(MapFn::kDivide, value, numbers.divisor) && !Residual(value))
      return std::nullopt;
    numbers.first.relu = Relu(value);
    WithColumns(MapFn::kAdd, value, found_.bias_);
    if (!WithColumns(MapFn::kMultiply, value, found_.scale_) || !Unary(MapFn::kCast, value) ||
        region_.body[value].dtype != DType::kI32)
      return std::nullopt;
    WithColumns(MapFn::kAdd, value, found_.integer_bias_);
    return value == 0 ? std::optional(found_) : std::nullopt;
  }

 private:
  bool Is(MapFn fn, int value) const {
    return region_.body[value].kind == Region::Instruction::kMap && region_.body[value].fn == fn;
  }
  const Region::Load* LoadOf(int value) const {
    const Region::Instruction& load = region_.body[value];
    return value > 0 && load.kind == Region::Instruction::kLoad ? &region_.loads[load.entry]
                                                                : nullptr;
  }
  bool IsByte(int value) const {
    return region_.body[value].dtype == DType::kU8 || region_.body[value].dtype == DType::kI8;
  }

  bool Unary(MapFn fn, int& value) const {
    if (!Is(fn, value)) return false;
    value = region_.body[value].operands[0];
    return true;
  }
  const Region::Load* SecondOperand(MapFn fn, int value) const {
    return Is(fn, value) ? LoadOf(region_.body[value].operands[1]) : nullptr;
  }
  bool WithLiteral(MapFn fn, int& value, float& number) const {
    const Region::Load* const load = SecondOperand(fn, value);
    if (load == nullptr || load->literal == nullptr || load->source.dtype != DType::kF32)
      return false;
    number = *static_cast<const float*>(load->literal);
    return Unary(fn, value);
  }
  bool WithColumns(MapFn fn, int& value, Requantizer::Operand& operand) const {
    const Region::Load* const load = SecondOperand(fn, value);
    if (load == nullptr) return false;
    for (size_t axis = 0; axis < region_.shape.size(); ++axis) {
      const Dim& stride = load->source.strides[axis];
      if (stride != 0 &&
          (axis + 1 == region_.shape.size() ? stride != 1 : region_.shape[axis] != 1))
        return false;
    }
    operand.access = &load->source;
    return Unary(fn, value);
  }

  bool Relu(int& value) const {
    int operand = value;
    float bound = 0;
    if (!WithLiteral(MapFn::kMaximum, operand, bound) || bound != 0) return false;
    value = operand;
    return true;
  }
  bool Rounding(int& value, Requantization::Rounding& rounding) const {
    rounding.is_signed = region_.body[value].dtype == DType::kI8;
    return IsByte(value) && Unary(MapFn::kCast, value) &&
           WithLiteral(MapFn::kAdd, value, rounding.zero_point) &&
           rounding.zero_point == std::round(rounding.zero_point) &&
           rounding.zero_point >= (rounding.is_signed ? -128 : 0) &&
           rounding.zero_point <= (rounding.is_signed ? 127 : 255) &&
           Unary(MapFn::kRoundEven, value);
  }
  bool Dequantizing(int& value, float& zero_point, float& scale) const {
    if (!WithLiteral(MapFn::kMultiply, value, scale) || !(std::abs(scale) < 1e30F)) return false;
    zero_point = 0;
    WithLiteral(MapFn::kSubtract, value, zero_point);
    return zero_point == std::round(zero_point) && std::abs(zero_point) < 256 &&
           Unary(MapFn::kCast, value) && IsByte(value);
  }
  // The sum of two tensors of bytes as floats, of which one is in memory and the other is rounded
  // here.
  bool Residual(int& value) {
    Requantization& numbers = found_.numbers_;
    numbers.second = numbers.first;
    // The kernel has the Relu after the division.
    numbers.second.relu = Relu(value);
    if (!(numbers.divisor > 0 && std::isfinite(numbers.divisor)) || !Is(MapFn::kAdd, value))
      return false;
    for (const int side : {0, 1}) {
      int own = region_.body[value].operands[side], other = region_.body[value].operands[1 - side];
      float own_zero = 0;
      if (!Dequantizing(own, own_zero, numbers.own_scale) ||
          !Dequantizing(other, numbers.residual_zero, numbers.residual_scale) ||
          LoadOf(other) == nullptr || !Rounding(own, numbers.first))
        continue;
      const Access& residual = *(found_.residual_.access = &LoadOf(other)->source);
      value = own;
      return own_zero == numbers.first.zero_point &&
             residual.strides == ContiguousStrides(region_.shape) &&
             numbers.first.is_signed == numbers.second.is_signed &&
             numbers.first.is_signed == (residual.dtype == DType::kI8);
    }
    return false;
  }

  const Region& region_;
  Requantizer found_;
};

std::optional<Requantizer> Requantizer::Match(const Region& epilogue) {
  return epilogue.body.empty() ? std::nullopt : RequantizerMatch(epilogue).Run();
}

void Requantizer::Bind(Sizer& size_of) {
  for (Operand* operand : {&integer_bias_, &scale_, &bias_, &residual_}) {
    if (operand->access != nullptr) operand->offset = size_of(operand->access->offset);
  }
}

bool Requantizer::Run(const RunState& state, const Block& block, const int32_t* sums,
                      int64_t stride, std::byte* result, int64_t pitch) const {
  const auto columns_of = [&](const Operand& operand) -> Requantization::Columns {
    if (operand.access == nullptr) return {};
    const bool varies = operand.access->strides.back() == 1;
    return {
        state.buffers[operand.access->buffer] + 4 * (operand.offset + (varies ? block.column : 0)),
        varies};
  };
  Requantization call = numbers_;
  call.sums = sums;
  call.stride = stride;
  call.rows = block.rows;
  call.columns = block.columns;
  call.integer_bias = columns_of(integer_bias_);
  call.scale = columns_of(scale_);
  call.bias = columns_of(bias_);
  if (residual_.access != nullptr)
    call.residual_bytes = state.buffers[residual_.access->buffer] + residual_.offset +
                          block.row * pitch + block.column;
  call.result = result;
  call.pitch = pitch;
  return kernel_(call);
}

}  // namespace stillgraph::internal
