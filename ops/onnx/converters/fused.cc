// The ops of com.microsoft that ONNX Runtime's optimisers write into transformers. Each widens
// 16-bit floats to f32 as it reads them, and rounds only its outputs.
#include <cmath>

#include "stillgraph/ops/normalisation.h"
#include "stillgraph/ops/onnx/converters/heads.h"
#include "stillgraph/ops/onnx/converters/quantized.h"

namespace stillgraph::importer {
namespace {

Value PlusInput(const NodeContext& n, const Value& x, int i) {
  return n.Has(i) ? x + CastTo(n.Input(i), x.dtype()) : x;
}

template <bool kTanh>
Results ConvertGelu(const NodeContext& n) {
  return CastTo(Gelu(PlusInput(n, Wide(n.Input(0)), 1), {kTanh}), n.Input(0).dtype());
}

Results ConvertQuickGelu(const NodeContext& n) {
  const Value x = Wide(n.Input(0));
  return CastTo(x * Sigmoid(x * n.Real("alpha", 1.702F)), n.Input(0).dtype());
}

Results ConvertFusedMatMul(const NodeContext& n) {
  const auto factor = [&](int i, std::string_view batch_flag, std::string_view flag) {
    const Value x = n.Flag(batch_flag) ? MoveAxis(n.Input(i), 0, -2) : n.Input(i);
    return n.Flag(flag) && Rank(x) > 1 ? MoveAxis(x, -1, -2) : x;
  };
  const Value left = factor(0, "transBatchA", "transA"), right = factor(1, "transBatchB", "transB");
  return CastTo(Scaled(MatMul(Wide(left), Wide(right)), n.Real("alpha", 1)), left.dtype());
}

LayerNormOptions NormOptions(const NodeContext& n) {
  return {.epsilon = n.Real("epsilon", 1e-12F)};
}

// The two outputs that optimised models leave empty are for training.
Results ConvertSkipLayerNorm(const NodeContext& n) {
  const Value sum = PlusInput(n, Wide(n.Input(0)) + Wide(n.Input(1)), 4);
  const Operand bias = n.Has(3) ? Operand(Wide(n.Input(3))) : std::nullopt;
  const DType dtype = n.Input(0).dtype();
  return {CastTo(LayerNorm(sum, Wide(n.Input(2)), bias, NormOptions(n)), dtype),
          {},
          {},
          CastTo(sum, dtype)};
}
Results ConvertSkipRmsNorm(const NodeContext& n) {
  const Value sum = PlusInput(n, Wide(n.Input(0)) + Wide(n.Input(1)), 3);
  const DType dtype = n.Input(0).dtype();
  return {
      CastTo(RmsNorm(sum, Wide(n.Input(2)), NormOptions(n)), dtype), {}, {}, CastTo(sum, dtype)};
}

Results ConvertEmbedLayerNorm(const NodeContext& n) {
  const auto rows = [&](int table, const Value& ids) { return Wide(Gather(n.Input(table), ids)); };
  const Value ids = RequireNotNegative(n.Input(0, 2), "input_ids");
  const Value positions = n.Has(8) ? RequireNotNegative(n.Input(8, 2), "position_ids")
                                   : Iota(n.builder, SizeOf(ids, 1));
  Value sum = rows(2, ids) + rows(3, positions);
  if (n.Has(1)) sum = sum + rows(4, RequireNotNegative(n.Input(1, 2), "segment_ids"));
  const Value lengths = n.Has(7) ? Cast(Sum(n.Input(7, 2) == 1, {.axes = {1}}), kI32)
                                 : Filled(n.builder, 0, kI32, {SizeOf(ids, 0)});
  const Value y = LayerNorm(sum, Wide(n.Input(5)), Wide(n.Input(6)), NormOptions(n));
  return {CastTo(y, n.Input(2).dtype()), lengths, CastTo(sum, n.Input(2).dtype())};
}

// Where a query may look, to broadcast against [batch, heads, queries, keys].
Value SeenKeys(const NodeContext& n, const Value& mask, const Dim& batch, const Dim& keys) {
  if (Rank(mask) == 2) return ExpandDims(ExpandDims(mask > 0, 1), 1);
  if (Rank(mask) == 3) return ExpandDims(mask > 0, 1);
  if (Rank(mask) != 1) Refuse("a mask of rank ", Rank(mask));
  const Value places = Iota(n.builder, keys, mask.dtype());
  const auto bound = [&](const Value& list) { return Trailing(Reshaped(list, {batch}), 3); };
  const auto has_length = [&](const Dim& length) {
    return SizeOf(mask, 0) == length || n.decide(Number(n.builder, SizeOf(mask, 0) - length) == 0);
  };
  if (has_length(batch)) return places < bound(mask);
  // This form of mask lists the ends, and then running totals that only a GPU's kernels need.
  if (has_length(3 * batch + 2)) return places < bound(Part(mask, 0, 0, batch));
  // This form lists the ends, and then the starts.
  const Value both = Reshape(mask, {2, batch});
  return (places < bound(At(both, 0, 0))) & (places >= bound(At(both, 0, 1)));
}

// The keys include the `past` ones. `mask` and `bias` are the numbers of inputs. The mask only adds
// a number, so unless that is -inf, a query whose keys are all masked still attends to them.
Value Attended(const NodeContext& n, const Value& query, const Value& key, const Value& value,
               const Dim& past, int mask, int bias) {
  const Dim queries = SizeOf(query, 2), keys = SizeOf(key, 2);
  const Value zero = Filled(n.builder, 0, query.dtype());
  std::optional<Value> term;
  if (n.Has(mask)) {
    term = Where(SeenKeys(n, n.Input(mask), SizeOf(query, 0), keys), zero,
                 n.Real("mask_filter_value", -10000));
  }
  if (n.Has(bias)) term = PlusInput(n, term.value_or(zero), bias);
  AttentionOptions options{.causal = n.Flag("unidirectional") && keys == past + queries};
  if (n.Flag("unidirectional") && !options.causal) {
    // Where the new keys are not those of the queries, ONNX Runtime still has the queries follow
    // the past, but hides nothing from the last of them.
    const Value at = Trailing(Arange(n.builder, {.start = past, .stop = past + queries}), 1);
    const Value seen =
        (Iota(n.builder, keys) <= at) | (at == Number(n.builder, past + queries - 1));
    term = Where(seen, term.value_or(zero), -INFINITY);
  }
  if (n.Real("scale", 0) != 0) options.scale = n.Real("scale");
  return JoinHeads(Attention(query, key, value, term ? Operand(*term) : std::nullopt, options));
}

// From queries, keys and values side by side. The past is [2, batch, heads, length, depth].
Results SelfAttention(const NodeContext& n, const Value& projected, DType dtype, int mask, int past,
                      int bias) {
  if (n.Flag("do_rotary")) Refuse("do_rotary");
  if (n.Flag("past_present_share_buffer")) Refuse("past_present_share_buffer");
  const Ints stated = n.IntList("qkv_hidden_sizes");
  if (!stated.empty() && stated.size() != 3) Malformed("qkv_hidden_sizes must be three numbers");
  const Shape widths =
      stated.empty() ? Shape(3, SizeOf(projected, -1) / 3) : Shape(stated.begin(), stated.end());
  Value parts[3];
  Dim begin = 0;
  for (int i = 0; i < 3; begin = begin + widths[i++]) {
    parts[i] = SplitHeads(Part(projected, -1, begin, widths[i]), n.Int("num_heads"));
    if (i > 0 && n.Has(past))
      parts[i] = Concat({Wide(At(n.Input(past, 5), 0, i - 1)), parts[i]}, {.axis = 2});
  }
  const Dim earlier = n.Has(past) ? SizeOf(n.Input(past), 3) : 0;
  return {CastTo(Attended(n, parts[0], parts[1], parts[2], earlier, mask, bias), dtype),
          n.Wants(1) ? CastTo(Stack({parts[1], parts[2]}), dtype) : Value()};
}

Results ConvertAttention(const NodeContext& n) {
  const Value product = MatMul(Wide(n.Input(0, 3)), Wide(n.Input(1, 2)));
  return SelfAttention(n, PlusInput(n, product, 2), n.Input(0).dtype(), 3, 4, 5);
}

Results ConvertMultiHeadAttention(const NodeContext& n) {
  if (Rank(n.Input(0)) != 3 || !n.Has(2)) Refuse("a packed query or key");
  if (n.Has(6) != n.Has(7)) Malformed("past_key and past_value go together");
  Value parts[3];
  Dim begin = 0;
  for (int i = 0; i < 3; ++i) {
    // Keys and values that are already in heads have had their bias.
    parts[i] = Wide(n.Input(i));
    if (Rank(parts[i]) == 3) {
      const Dim width = SizeOf(parts[i], 2);
      if (n.Has(3)) parts[i] = parts[i] + Wide(Part(n.Input(3, 1), 0, begin, width));
      parts[i] = SplitHeads(parts[i], n.Int("num_heads"));
      begin = begin + width;
    }
    if (i > 0 && n.Has(5 + i)) parts[i] = Concat({Wide(n.Input(5 + i)), parts[i]}, {.axis = 2});
  }
  const Dim past = n.Has(6) ? SizeOf(n.Input(6), 2) : 0;
  const DType dtype = n.Input(0).dtype();
  return {CastTo(Attended(n, parts[0], parts[1], parts[2], past, 4, 5), dtype),
          CastTo(parts[1], dtype), CastTo(parts[2], dtype)};
}

// The product of x and the quantized input 1, as floats of 32 bits or more.
Value FloatProduct(const NodeContext& n, const Value& x, const Operand& zero_point,
                   const Value& scale, int y_scale, int y_zero, int bias) {
  const Value sums =
      IntegerMatMul(x, SecondFactor(n), zero_point, ZeroPoint(n, y_zero, n.Input(1), -1));
  const Value factor = Wide(scale) * Wide(n.Input(y_scale));
  return PlusInput(n, Cast(sums, factor.dtype()) * factor, bias);
}

Results ConvertDynamicQuantizeMatMul(const NodeContext& n) {
  const auto [bytes, scale, zero_point] = QuantizeDynamically(n);
  return CastTo(FloatProduct(n, bytes, zero_point, scale, 2, 3, 4), n.Input(0).dtype());
}

Results ConvertMatMulIntegerToFloat(const NodeContext& n) {
  const Value x = n.Input(0), scale = n.Input(2);
  return CastTo(FloatProduct(n, x, ZeroPoint(n, 4, x, -2), scale, 3, 5, 6), scale.dtype());
}

Results ConvertQAttention(const NodeContext& n) {
  constexpr int kNoBias = 9;
  const Value x = n.Input(0, 3),
              projected = FloatProduct(n, x, ZeroPoint(n, 6, x, -2), n.Input(3), 4, 7, 2);
  return SelfAttention(n, projected, n.Input(3).dtype(), 5, 8, kNoBias);
}

constexpr std::string_view kSelfAttention =
    "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
    "rotary_embedding_dim scale unidirectional";

constexpr Converter kConverters[] = {
    {"Attention", 1, 6, kSelfAttention, ConvertAttention},
    {"BiasGelu", 1, 2, "", ConvertGelu<false>},
    {"DynamicQuantizeMatMul", 1, 5, "", ConvertDynamicQuantizeMatMul},
    // `mask_index_type` says only whether the second output is there.
    {"EmbedLayerNormalization", 1, 9, "epsilon mask_index_type", ConvertEmbedLayerNorm},
    {"FastGelu", 1, 2, "", ConvertGelu<true>},
    {"FusedMatMul", 1, 2, "alpha transA transB transBatchA transBatchB", ConvertFusedMatMul},
    {"Gelu", 1, 1, "", ConvertGelu<false>},
    {"MatMulIntegerToFloat", 1, 7, "", ConvertMatMulIntegerToFloat},
    {"MultiHeadAttention", 1, 8, "mask_filter_value num_heads scale unidirectional",
     ConvertMultiHeadAttention},
    {"QAttention", 1, 9, kSelfAttention, ConvertQAttention},
    {"QuickGelu", 1, 1, "alpha", ConvertQuickGelu},
    {"SkipLayerNormalization", 1, 5, "epsilon", ConvertSkipLayerNorm},
    {"SkipSimplifiedLayerNormalization", 1, 4, "epsilon", ConvertSkipRmsNorm},
};

}  // namespace

Converters FusedConverters() { return kConverters; }

}  // namespace stillgraph::importer
