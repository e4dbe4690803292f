#include "stillgraph/ops/onnx/converters/qdq.h"

#include <algorithm>
#include <cmath>

#include "stillgraph/ops/onnx/converters/attention_products.h"
#include "stillgraph/ops/quantization.h"

namespace stillgraph::importer {
namespace {

// The inputs of a DequantizeLinear. `zero_point` is not ok() if it has none.
struct Dequantized {
  Operand ZeroPoint() const { return zero_point.ok() ? Operand(zero_point) : std::nullopt; }
  Value Floats() const { return DequantizeLinear(integers, scale, ZeroPoint(), blocks); }

  // The parameters with the rank of the integers, after `change`.
  Dequantized WithParameters(absl::FunctionRef<Value(const Value&)> change) const {
    Dequantized changed = *this;
    for (Value* const each : {&changed.scale, &changed.zero_point}) {
      if (each->ok() && Rank(*each) > 0)
        *each = change(
            Reshaped(*each, Joined({Shape(Rank(integers) - Rank(*each), 1), each->shape()})));
    }
    return changed;
  }

  bool VariesAlong(int axis) const {
    const int from_end = Rank(integers) - AxisIn(Rank(integers), axis);
    return std::ranges::any_of(std::array{scale, zero_point}, [&](const Value& each) {
      return each.ok() && Rank(each) >= from_end && SizeOf(each, -from_end) != 1;
    });
  }
  bool VariesOnlyAlong(int axis) const {
    return std::ranges::none_of(AxisRange(0, Rank(integers)),
                                [&](int other) { return other != axis && VariesAlong(other); });
  }
  bool is_uniform() const {
    return Rank(scale) == 0 && (!zero_point.ok() || Rank(zero_point) == 0);
  }
  bool has_bytes() const { return integers.dtype() == kU8 || integers.dtype() == kI8; }
  // Whether it can be a factor of an integer product. Nibbles would be unpacked in every run.
  bool is_factor() const {
    return has_bytes() && !blocks.block_size && !ProducerOf(integers, "UnpackNibbles");
  }

  Value integers, scale, zero_point;
  QuantizeOptions blocks;
};

std::optional<Dequantized> DequantizedFrom(const Value& x) {
  const std::optional<Producer> node = ProducerOf(x, "DequantizeLinear");
  if (!node) return std::nullopt;
  return Dequantized{node->inputs[0],
                     node->inputs[1],
                     node->inputs.size() > 2 ? node->inputs[2] : Value(),
                     {node->Int("block_size"), node->Int("axis").value_or(-1)}};
}

// Whether this many products of bytes are sure to fit an i32, as the floats that they stand for
// need.
bool SumFits(const Dim& terms) { return terms.size().value_or(INT64_MAX) <= 1 << 15; }

// Scales multiply in f32, since their product may be too small for 16 bits.
Value Rescaled(const Value& sums, const Value& first, const Value& second) {
  return DequantizeLinear(sums, Wide(first) * Wide(second));
}

// Floats by a stored matrix of 8 or 4 bits, which then stays as it is.
std::optional<Value> ProductByWeights(Builder& builder, const Value& x, const Dequantized& y) {
  if (!y.has_bytes() || Rank(y.integers) != 2 || Rank(x) == 0) return std::nullopt;
  const std::optional<int64_t> depth = SizeOf(y.integers, 0).size();
  const std::optional<Producer> nibbles = ProducerOf(y.integers, "UnpackNibbles");
  const Value weights = nibbles ? nibbles->inputs[0] : y.integers;
  const bool has_blocks = y.blocks.block_size.has_value();
  if (!IsStored(weights) || Rank(weights) != 2 || depth.value_or(0) == 0 ||
      SizeOf(x, -1).size().value_or(*depth) != *depth ||
      (has_blocks ? y.blocks.axis != 0 : y.VariesAlong(0)))
    return std::nullopt;
  const int64_t block = y.blocks.block_size.value_or(*depth);
  const Shape shape = {(*depth + block - 1) / block, SizeOf(y.integers, 1)};
  Operand zero_points = std::nullopt;
  if (!y.zero_point.ok()) {
    if (weights.dtype() == kU8) zero_points = Filled(builder, 0, kF32, shape);
  } else if (const auto packed = ProducerOf(y.zero_point, "UnpackNibbles");
             packed && y.zero_point.shape() == shape) {
    zero_points = packed->inputs[0];
  } else {
    zero_points = BroadcastTo(nibbles ? Cast(y.zero_point, kF32) : y.zero_point, shape);
  }
  return QuantizedMatMul(x, weights, BroadcastTo(y.scale, shape), zero_points,
                         {.bits = nibbles ? 4 : 8, .block_size = block});
}

std::optional<double> KnownNumber(const Value& x) {
  const auto numbers = x.ok() && Rank(x) == 0 ? KnownReals(x) : std::nullopt;
  return numbers ? std::optional(numbers->front()) : std::nullopt;
}

// Whether no multiple of it by a 16-bit integer overflows or loses digits.
bool IsOrdinaryScale(const Value& scale) {
  const double number = scale.dtype() == kF32 ? KnownNumber(scale).value_or(0) : 0;
  return number > 1e-30 && number < 1e30;
}

// If x is made of integer sums, a bias and a Relu, gives x / scale with the division moved into the
// sums' own scale and the bias, as in QLinearConv.
std::optional<Value> StepsOfSums(const Value& x, const Value& scale, int depth = 0) {
  if (const auto sums = DequantizedFrom(x)) {
    if (sums->integers.dtype() != kI32 || sums->zero_point.ok() || sums->blocks.block_size)
      return std::nullopt;
    return DequantizeLinear(sums->integers, sums->scale / scale);
  }
  const std::optional<Producer> sum = ProducerOf(x, "Add"),
                                node = sum ? sum : ProducerOf(x, "Relu");
  if (!node || depth == 2 ||
      (sum && Count(sum->inputs[1].shape()) == Count(x.shape()) && Rank(sum->inputs[1]) > 2))
    return std::nullopt;
  const std::optional<Value> steps = StepsOfSums(node->inputs[0], scale, depth + 1);
  if (!steps) return std::nullopt;
  return sum ? *steps + sum->inputs[1] / scale : Relu(*steps);
}

}  // namespace

Value ProductOf(Builder& builder, const Value& x, const Value& y) {
  const std::optional<Dequantized> left = DequantizedFrom(x), right = DequantizedFrom(y);
  if (!right || x.dtype() != y.dtype()) return ProductInPlace(x, y);
  if (left && left->is_factor() && right->is_factor() && Rank(x) >= 2 && Rank(y) >= 2 &&
      !left->VariesAlong(-1) && !right->VariesAlong(-2) &&
      (SumFits(SizeOf(x, -1)) || SumFits(SizeOf(y, -2)))) {
    return CastTo(Rescaled(IntegerMatMul(left->integers, right->integers, left->ZeroPoint(),
                                         right->ZeroPoint()),
                           left->scale, right->scale),
                  x.dtype());
  }
  const std::optional<Value> product = ProductByWeights(builder, x, *right);
  return product ? *product : MatMul(x, y);
}

Value ConvOf(const NodeContext& n, const ConvOptions& options) {
  const std::optional<Dequantized> x = DequantizedFrom(n.Input(0)),
                                   weights = DequantizedFrom(n.Input(1));
  const DType dtype = n.Input(0).dtype();
  const bool bias_fits =
      !n.Has(2) || (n.Input(2).type() == TensorType{dtype, {SizeOf(n.Input(1), 0)}});
  if (!x || !weights || !x->is_factor() || !weights->is_factor() || !x->is_uniform() ||
      !weights->VariesOnlyAlong(0) || n.Input(1).dtype() != dtype || !bias_fits ||
      Rank(n.Input(1)) == 0 || !SumFits(Count(ShapeFrom(n.Input(1), 1))))
    return Conv(n.Input(0), n.Input(1), n.Optional(2), options);
  const Dequantized listed = weights->WithParameters(Flat);
  const auto for_channels = [&](const Value& list) {
    return Rank(list) == 0 ? list : Trailing(list, Rank(x->integers) - 2);
  };
  const Value sums = Rescaled(
      IntegerConv(x->integers, listed.integers, x->ZeroPoint(), listed.ZeroPoint(), options),
      x->scale, for_channels(listed.scale));
  return CastTo(n.Has(2) ? sums + for_channels(Wide(n.Input(2))) : sums, dtype);
}

Value Transposed(const Value& x, const Ints& order) {
  const std::optional<Dequantized> from = DequantizedFrom(x);
  if (!from || from->blocks.block_size) return Transpose(x, order);
  Dequantized moved =
      from->WithParameters([&](const Value& each) { return Transpose(each, order); });
  moved.integers = Transpose(from->integers, order);
  return moved.Floats();
}

Value RoundSteps(const Value& steps, const Value& zero_point) {
  return Cast(Round(steps) + Cast(zero_point, steps.dtype()), zero_point.dtype());
}

Value Requantize(const Value& x, const Value& scale, const Value& zero_point) {
  if (!IsOrdinaryScale(scale) || Rank(zero_point) > 0 || ByteSize(zero_point.dtype()) > 2)
    return QuantizeLinear(x, scale, zero_point);
  const auto quantize = [&](const Value& floats) {
    const std::optional<Dequantized> from = DequantizedFrom(floats);
    if (from && from->integers.dtype() == zero_point.dtype() &&
        KnownNumber(from->scale) == KnownNumber(scale) && KnownNumber(zero_point) &&
        (from->zero_point.ok() ? KnownNumber(from->zero_point) : 0) == KnownNumber(zero_point) &&
        !ProducerOf(from->integers, "UnpackNibbles"))
      return from->integers;
    const std::optional<Value> steps = StepsOfSums(floats, scale);
    return steps ? RoundSteps(*steps, zero_point) : QuantizeLinear(floats, scale, zero_point);
  };
  std::optional<Producer> join = ProducerOf(x, "Concat");
  if (!join) return quantize(x);
  for (Value& piece : join->inputs) piece = quantize(piece);
  return Concat(join->inputs, {.axis = join->Int("axis").value_or(0)});
}

std::optional<Results> ConvertOnIntegers(const Converter& converter, const NodeContext& n) {
  constexpr std::string_view kMoves[] = {"DepthToSpace",   "Expand",       "Flatten",  "Gather",
                                         "GatherElements", "GatherND",     "Identity", "Reshape",
                                         "Slice",          "SpaceToDepth", "Split",    "Squeeze",
                                         "Tile",           "Transpose",    "Unsqueeze"};
  const std::optional<Dequantized> from = n.Has(0) ? DequantizedFrom(n.Input(0)) : std::nullopt;
  if (!from) return std::nullopt;
  // With a positive scale, the largest integer stands for the largest number.
  const bool picks =
      converter.op == "MaxPool" && IsOrdinaryScale(from->scale) && from->has_bytes() && !n.Wants(1);
  if (!picks && std::ranges::count(kMoves, converter.op) == 0) return std::nullopt;
  const auto convert = [&](const Value& first) {
    NodeContext call = n;
    call.inputs[0] = first;
    return converter.convert(call);
  };
  Dequantized moved = *from;
  const bool takes_rows =
      converter.op == "Gather" && AxisIn(Rank(from->integers), n.Int("axis", 0)) == 0;
  if (takes_rows && !(from->blocks.block_size && from->blocks.axis == 0)) {
    // An embedding table may have parameters for each row, column or block of a row.
    moved = from->WithParameters([&](const Value& each) {
      return convert(
          BroadcastTo(each, Joined({{SizeOf(from->integers, 0)}, ShapeFrom(each, 1)})))[0];
    });
    moved.blocks.axis = from->blocks.block_size ? from->blocks.axis + Rank(n.Input(1)) - 1 : -1;
    moved.integers = RowsOf(from->integers, n.Input(1));
    return moved.Floats();
  }
  if (from->blocks.block_size) return std::nullopt;
  if (!from->is_uniform()) {
    if (converter.op != "Transpose") return std::nullopt;
    moved = from->WithParameters([&](const Value& each) { return convert(each)[0]; });
  }
  Results results = convert(from->integers);
  for (Value& result : results) {
    moved.integers = result;
    result = moved.Floats();
  }
  return results;
}

}  // namespace stillgraph::importer
