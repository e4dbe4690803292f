// ONNX's attention, and the rotation of its queries and keys.
#include <cmath>

#include "stillgraph/ops/onnx/call.h"
#include "stillgraph/ops/onnx/heads.h"

namespace stillgraph::importer {
namespace {

// All the masks as one term of the scores, if there are any.
std::optional<Value> BiasOf(const Call& n, const Value& query, const Dim& keys) {
  const Value zero = Filled(n.builder, 0, query.dtype());
  std::optional<Value> bias;
  const auto hide_unless = [&](const Value& seen) {
    bias = Where(seen, bias.value_or(zero), -INFINITY);
  };
  if (n.Has(3)) {
    const Value mask = n.Input(3);
    if (mask.dtype() == kBool)
      hide_unless(mask);
    else
      bias = CastTo(mask, query.dtype());
    bias = PadAxis(*bias, -1, 0, keys - SizeOf(mask, -1), -INFINITY);
  }
  if (n.Flag("is_causal")) {
    hide_unless(
        CausalMask(n.builder, SizeOf(query, 2), keys, n.Has(4) ? SizeOf(n.Input(4), 2) : 0));
  }
  if (n.Has(6)) hide_unless(Iota(n.builder, keys) < Trailing(n.Input(6, 1), 3));
  return bias;
}

Results ConvertAttention(const Call& n) {
  const bool is_flat = Rank(n.Input(0)) == 3;
  const auto heads_of = [&](int i, std::string_view count) {
    const Value x = is_flat ? SplitHeads(n.Input(i), n.Int(count)) : n.Input(i, 4);
    return i > 0 && n.Has(3 + i) ? Concat({n.Input(3 + i), x}, {.axis = 2}) : x;
  };
  const Value keys = heads_of(1, "kv_num_heads"), values = heads_of(2, "kv_num_heads");
  const Value query = Wide(heads_of(0, "q_num_heads"));
  const Value key = CastTo(keys, query.dtype()), value = CastTo(values, query.dtype());
  const std::optional<Value> bias = BiasOf(n, query, SizeOf(key, 2));
  const auto finished = [&](const Value& y) {
    return CastTo(is_flat ? JoinHeads(y) : y, n.Input(0).dtype());
  };
  const std::optional<double> scale =
      n.Has("scale") ? std::optional(n.Real("scale")) : std::nullopt;
  const double cap = n.Real("softcap", 0);
  const bool wants_f64 = n.Type("softmax_precision", kF32) == kF64;
  if (cap <= 0 && !n.Wants(3) && !wants_f64) {
    return {finished(Attention(query, key, value, bias ? Operand(*bias) : std::nullopt, {scale})),
            keys, values};
  }

  const Dim heads = SizeOf(query, 1);
  const Value products = MatMul(query, MoveAxis(RepeatHeads(key, heads), 3, 2));
  Value stages[4];
  stages[0] = scale ? products * *scale
                    : products / Sqrt(Number(n.builder, SizeOf(query, 3), query.dtype()));
  stages[1] = cap > 0 ? Tanh(stages[0] / cap) * cap : stages[0];
  stages[2] = bias ? stages[1] + *bias : stages[1];
  stages[3] = CastTo(Softmax(wants_f64 ? CastTo(stages[2], kF64) : stages[2]), query.dtype());
  const int64_t shown = n.Int("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) Malformed("qk_matmul_output_mode must be from 0 to 3");
  return {finished(MatMul(stages[3], RepeatHeads(value, heads))), keys, values,
          CastTo(stages[shown], n.Input(0).dtype())};
}

Results ConvertRotaryEmbedding(const Call& n) {
  const bool is_flat = Rank(n.Input(0)) == 3;
  const Value x = Wide(is_flat ? SplitHeads(n.Input(0), n.Int("num_heads")) : n.Input(0, 4));
  const Dim depth = SizeOf(x, 3);
  const Dim turned = n.Int("rotary_embedding_dim", 0) == 0 ? depth : n.Int("rotary_embedding_dim");
  const auto table = [&](int i) {
    const Value entries = Wide(n.Has(3) ? Gather(n.Input(i, 2), n.Input(3, 2)) : n.Input(i, 3));
    return ExpandDims(RequireEqual(n.builder, SizeOf(entries, 2), turned / 2, entries,
                                   "the caches must have an angle for each pair"),
                      1);
  };
  const Value cos = table(1), sin = table(2);
  // The two of each pair are neighbours, or half the turned part apart.
  const int64_t pair_axis = n.Flag("interleaved") ? 4 : 3;
  const Shape leading = ShapePart(x, 0, 3);
  const Value pairs =
      Reshape(Part(x, 3, 0, turned),
              Joined({leading, pair_axis == 4 ? Shape{turned / 2, 2} : Shape{2, turned / 2}}));
  const Value a = At(pairs, pair_axis, 0), b = At(pairs, pair_axis, 1);
  Value y = Reshape(Stack({a * cos - b * sin, a * sin + b * cos}, {pair_axis}),
                    Joined({leading, {turned}}));
  if (turned != depth) y = Concat({y, Part(x, 3, turned, depth - turned)}, {.axis = 3});
  return CastTo(is_flat ? JoinHeads(y) : y, n.Input(0).dtype());
}

// The state is [batch, heads, key depth, value depth], and each step is unrolled.
Results ConvertLinearAttention(const Call& n) {
  const std::string_view rule =
      n.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (rule.starts_with("gated") != n.Has(4) || rule.ends_with("delta") != n.Has(5)) {
    Malformed("decay goes with a gated rule and no other, and beta with a delta rule");
  }
  const Dim heads = n.Int("q_num_heads"), shared = n.Int("kv_num_heads");
  const auto split = [&](int i, const Dim& count) {
    return SplitHeads(CastTo(n.Input(i), kF32), count);
  };
  const Value query = split(0, heads), key = split(1, shared), value = split(2, shared);
  const Value decay = n.Has(4) ? Exp(split(4, shared)) : Value();
  const Value rate = n.Has(5) ? split(5, SizeOf(n.Input(5), -1)) : Value();
  Value state = n.Has(3) ? CastTo(n.Input(3, 4), kF32)
                         : Filled(n.builder, 0, kF32,
                                  {SizeOf(key, 0), shared, SizeOf(key, 3), SizeOf(value, 3)});
  std::vector<Value> steps = {
      Filled(n.builder, 0, kF32, {SizeOf(query, 0), heads, 0, SizeOf(value, 3)})};
  for (int64_t t = 0, length = FixedSize(query, 2, "a sequence"); t < length; ++t) {
    const auto row = [&](const Value& x) { return Part(x, 2, t, 1); };
    if (n.Has(4)) state = state * MoveAxis(row(decay), 3, 2);
    const Value news = n.Has(5) ? row(rate) * (row(value) - MatMul(row(key), state)) : row(value);
    state = state + MoveAxis(row(key), 3, 2) * news;
    steps.push_back(MatMul(row(query), RepeatHeads(state, heads)));
  }
  const Value y = JoinHeads(Concat(steps, {.axis = 2}));
  const Value scaled = n.Real("scale", 0) != 0
                           ? y * n.Real("scale")
                           : y / Sqrt(Number(n.builder, SizeOf(query, 3), kF32));
  return {CastTo(scaled, n.Input(0).dtype()), CastTo(state, n.Input(n.Has(3) ? 3 : 0).dtype())};
}

constexpr Converter kConverters[] = {
    {"Attention", 23, 7,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     ConvertAttention},
    // `chunk_size` is a hint for speed.
    {"LinearAttention", 27, 6, "chunk_size kv_num_heads q_num_heads scale update_rule",
     ConvertLinearAttention},
    {"RotaryEmbedding", 23, 4, "interleaved num_heads rotary_embedding_dim",
     ConvertRotaryEmbedding},
};

}  // namespace

Converters AttentionConverters() { return kConverters; }

}  // namespace stillgraph::importer
