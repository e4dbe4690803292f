// The ops of com.microsoft on quantized tensors. Most stand for a standard op between
// DequantizeLinear and QuantizeLinear, and are converted as that.
#include "stillgraph/ops/onnx/converters/qdq.h"
#include "stillgraph/ops/onnx/converters/quantized.h"
#include "stillgraph/ops/onnx/import/catalogue.h"

namespace stillgraph::importer {
namespace {

// Input `i`, whose scale and zero point follow it, and run along `axis` if they are lists.
Value FloatsOf(const NodeContext& n, int i, int64_t axis = -1) {
  const Value x = n.Input(i);
  return DequantizeLinear(x, Along(n.Input(i + 1), x, axis), ZeroPoint(n, i + 2, x, axis));
}

// Quantizes by the scale that is input `i`, and the zero point after it.
Value ResultOf(const NodeContext& n, const Value& floats, int i, DType usual) {
  return Requantize(floats, n.Single(i),
                    n.Has(i + 1) ? n.Single(i + 1) : Filled(n.builder, 0, usual));
}

// Converts the node as it would be with its channels first, whatever it has.
Value WithChannelsFirst(const NodeContext& n,
                        absl::FunctionRef<Value(const NodeContext&)> convert) {
  if (!n.Flag("channels_last")) return convert(n);
  NodeContext moved = n;
  moved.inputs[0] = MoveAxis(n.Channels(0, 1), -1, 1);
  return MoveAxis(convert(moved), 1, -1);
}

Results ConvertUnary(const NodeContext& call, std::string_view op, int64_t opset) {
  return WithChannelsFirst(call, [&](const NodeContext& n) {
    NodeContext plain = n;
    plain.inputs = {FloatsOf(n, 0)};
    plain.opset = opset;
    return ResultOf(n, StandardConverter(op, opset).convert(plain)[0], 3, n.Input(0).dtype());
  });
}

Results ConvertConcat(const NodeContext& n) {
  if (n.inputs.size() < 5 || n.inputs.size() % 3 != 2)
    Malformed("each piece must have a scale and a zero point");
  std::vector<Value> pieces;
  for (int i = 2; i < n.inputs.size(); i += 3) pieces.push_back(FloatsOf(n, i));
  return ResultOf(n, Concat(pieces, {.axis = n.Int("axis")}), 0, n.Input(2).dtype());
}

Results ConvertGemm(const NodeContext& n) {
  const auto factor = [&](int i, std::string_view flag) {
    return n.Flag(flag) ? MoveAxis(n.Input(i, 2), 0, 1) : n.Input(i, 2);
  };
  const Value x = factor(0, "transA"), y = factor(3, "transB");
  Value sums = IntegerMatMul(x, y, ZeroPoint(n, 2, x, -2), ZeroPoint(n, 5, y, -1));
  if (n.Has(6)) sums = sums + BroadcastTo(n.Input(6), sums.shape());
  const Value product =
      DequantizeLinear(sums, Scaled(n.Single(1) * Along(n.Input(4), y, -1), n.Real("alpha", 1)));
  return n.Has(7) ? ResultOf(n, product, 7, x.dtype()) : product;
}

int64_t BitsOf(const NodeContext& n) {
  const int64_t bits = n.Int("bits", 4);
  if (bits != 4 && bits != 8) Refuse("bits=", bits);
  return bits;
}

Results ConvertMatMulNBits(const NodeContext& n) {
  if (n.Has(4)) Refuse("g_idx");
  if (n.Int("weight_prepacked", 0) != 0) Refuse("weight_prepacked");
  const int64_t level = n.Int("accuracy_level", 0), columns = n.Int("N");
  if (level < 0 || level > 4) Malformed("accuracy_level must be from 0 to 4");
  const Value x = RequireEqual(n.builder, SizeOf(n.Input(0), -1), n.Int("K"), n.Input(0),
                               "A must have K columns");
  const Value weights = RequireEqual(n.builder, SizeOf(n.Input(1, 3), 0), columns, n.Input(1),
                                     "axis 0 of B must have the size N");
  // Older files have these as lists.
  const auto matrix = [&](int i, std::string_view name) {
    const Value& given = n.Input(i);
    const std::optional<int64_t> first = Rank(given) > 0 ? SizeOf(given, 0).size() : std::nullopt;
    if (first && columns > 0 && (Rank(given) == 1 ? *first % columns != 0 : *first != columns))
      Fail(name, " must have as many elements for each of the N columns, one column after another");
    return Rank(given) == 2 ? given : Reshape(given, {columns, -1});
  };
  const Value product = QuantizedMatMul(
      Wide(x), weights, matrix(2, "scales"),
      n.Has(3) ? Operand(matrix(3, "zero_points")) : std::nullopt,
      {.bits = BitsOf(n), .block_size = n.Int("block_size"), .quantize_x = level == 4});
  return CastTo(n.Has(5) ? product + Wide(n.Input(5, 1)) : product, x.dtype());
}

Results ConvertGatherBlockQuantized(const NodeContext& n) {
  const Value table = n.Input(0), scales = n.Input(2, Rank(table)), ids = n.Input(1);
  const int axis = AxisIn(Rank(table), n.Int("gather_axis", 0)),
            blocked = AxisIn(Rank(table), n.Int("quantize_axis", 1));
  const int64_t block = n.Int("block_size", 128);
  if (block < 1) Malformed("block_size must be at least 1");
  const bool is_packed = !ProducerOf(table, "UnpackNibbles") && BitsOf(n) == 4;
  if (axis == blocked || axis != 0)
    Refuse("a gather_axis that is not 0, or that is the quantize_axis,");
  if (SizeOf(scales, 0) != SizeOf(table, 0)) Fail("scales must have a row for each row of data");

  // An index out of range gives zeros.
  const Value count = Number(n.builder, SizeOf(table, 0), ids.dtype()),
              inside = (ids >= -count) & (ids < count);
  const auto rows = [&, safe = Where(inside, ids, 0)](const Value& x) {
    Value taken = RowsOf(x, safe);
    if (!is_packed || !IsInteger(x.dtype())) return taken;
    return UnpackNibbles(taken,
                         Joined({ShapePart(taken, 0, Rank(taken) - 1), {SizeOf(taken, -1) * 2}}));
  };
  const Value own_scales = rows(scales);
  const Value zero_points =
      n.Has(3) ? Part(rows(n.Input(3, Rank(table))), -1, 0, SizeOf(scales, -1))
               : Filled(n.builder, ProducerOf(table, "UnpackNibbles") ? 0 : 1 << (BitsOf(n) - 1),
                        table.dtype());
  const Value floats =
      DequantizeLinear(rows(table), own_scales, zero_points, {block, blocked + Rank(ids) - 1});
  return Where(Trailing(inside, Rank(table) - 1), floats, 0);
}

constexpr Converter kConverters[] = {
    {"DequantizeLinear", 1, 3, "axis", ConvertDequantizeLinear},
    {"GatherBlockQuantized", 1, 4, "bits block_size gather_axis quantize_axis",
     ConvertGatherBlockQuantized},
    {"MatMulNBits", 1, 6, "K N accuracy_level bits block_size weight_prepacked",
     ConvertMatMulNBits},
    {"QGemm", 1, 9, "alpha transA transB", ConvertGemm},
    {"QLinearAdd", 1, 8, "",
     [](const NodeContext& n) -> Results {
       return ResultOf(n, FloatsOf(n, 0) + FloatsOf(n, 3), 6, n.Input(0).dtype());
     }},
    {"QLinearAveragePool", 1, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     [](const NodeContext& n) { return ConvertUnary(n, "AveragePool", 11); }},
    {"QLinearConcat", 1, Converter::kAny, "axis", ConvertConcat},
    {"QLinearConv", 1, 9, "auto_pad channels_last dilations group kernel_shape pads strides",
     [](const NodeContext& call) -> Results {
       return WithChannelsFirst(call,
                                [](const NodeContext& n) { return ConvertQLinearConv(n)[0]; });
     }},
    {"QLinearGlobalAveragePool", 1, 5, "channels_last",
     [](const NodeContext& n) { return ConvertUnary(n, "GlobalAveragePool", 11); }},
    {"QLinearLeakyRelu", 1, 5, "alpha",
     [](const NodeContext& n) { return ConvertUnary(n, "LeakyRelu", 11); }},
    {"QLinearMul", 1, 8, "",
     [](const NodeContext& n) -> Results {
       return ResultOf(n, FloatsOf(n, 0) * FloatsOf(n, 3), 6, n.Input(0).dtype());
     }},
    {"QLinearReduceMean", 1, 5, "axes keepdims",
     [](const NodeContext& n) { return ConvertUnary(n, "ReduceMean", 11); }},
    {"QLinearSigmoid", 1, 5, "",
     [](const NodeContext& n) { return ConvertUnary(n, "Sigmoid", 11); }},
    {"QLinearSoftmax", 1, 5, "axis opset",
     [](const NodeContext& n) {
       // Unlike Softmax before opset 13, it takes the last axis by default.
       return ConvertUnary(n, "Softmax", n.Int("opset") < 13 && n.Int("axis", -1) != -1 ? 11 : 13);
     }},
    {"QLinearWhere", 1, 9, "",
     [](const NodeContext& n) -> Results {
       return ResultOf(n, Where(n.Input(0), FloatsOf(n, 1), FloatsOf(n, 4)), 7, n.Input(1).dtype());
     }},
    {"QuantizeLinear", 1, 3, "axis", ConvertQuantizeLinear},
};

}  // namespace

Converters MicrosoftQuantizedConverters() { return kConverters; }

}  // namespace stillgraph::importer
