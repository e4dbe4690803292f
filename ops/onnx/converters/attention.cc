// ONNX's attention, and the rotation of its queries and keys.
#include <algorithm>
#include <cmath>

#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/onnx/converters/heads.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// The input attn_mask, as a term of the scores.
Value MaskTerm(const NodeContext& n, DType dtype, const Dim& keys) {
  const Value mask = n.Input(3);
  Value term = mask.dtype() == kBool ? Where(mask, Filled(n.builder, 0, dtype), -INFINITY)
                                     : CastTo(mask, dtype);
  if (Rank(term) == 0) return Trailing(term, 1);
  // From opset 24 on, a mask that is too short hides the keys beyond it. Before, it broadcasts.
  const Dim length = SizeOf(term, -1);
  if (n.opset < 24 && length.size().value_or(1) == 1) return term;
  if ((keys - length).size().value_or(0) < 0) Fail("attn_mask is longer than the ", keys, " keys");
  return PadAxis(term, -1, 0, keys - length, -INFINITY);
}

// All the masks as one term of the scores, if there are any.
std::optional<Value> BiasOf(const NodeContext& n, const Value& query, const Dim& keys) {
  std::optional<Value> bias;
  if (n.Has(3)) bias = MaskTerm(n, query.dtype(), keys);
  const auto hide_unless = [&](const Value& seen) {
    bias = Where(seen, bias ? *bias : Filled(n.builder, 0, query.dtype()), -INFINITY);
  };
  const int64_t left = n.Int("left_window_size", -1), right = n.Int("right_window_size", -1);
  if (left < -1 || right < -1) Malformed("the size of a window cannot be below -1");
  if (!n.Has(6) && !n.Flag("is_causal") && left < 0 && right < 0) return bias;

  // The queries stand after the past, or at the end of the part of a cache that is in use.
  const Dim queries = SizeOf(query, 2), past = n.Has(4) ? SizeOf(n.Input(4), 2) : 0;
  const Value key_at = Iota(n.builder, keys);
  Value query_at = Trailing(Arange(n.builder, {.start = past, .stop = past + queries}), 1);
  if (n.Has(6)) {
    const Value given = n.Input(6, 1);
    const Value used = Trailing(Assert((given >= 0) & (given <= Number(n.builder, keys)), given,
                                       "nonpad_kv_seqlen must be from 0 to the number of keys"),
                                3);
    hide_unless(key_at < used);
    query_at = query_at + (used - Number(n.builder, queries));
  }
  if (n.Flag("is_causal")) hide_unless(key_at <= query_at);
  if (left >= 0) hide_unless(query_at - key_at <= left);
  if (right >= 0) hide_unless(key_at - query_at <= right);
  return bias;
}

Results ConvertAttention(const NodeContext& n) {
  if (n.Has(4) != n.Has(5)) Malformed("past_key and past_value go together");
  if (n.Has(4) && n.Has(6)) Malformed("nonpad_kv_seqlen does not go with past_key and past_value");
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
  stages[0] = scale
                  ? products * *scale
                  : products / Sqrt(Maximum(Number(n.builder, SizeOf(query, 3), query.dtype()), 1));
  stages[1] = cap > 0 ? Tanh(stages[0] / cap) * cap : stages[0];
  stages[2] = bias ? stages[1] + BroadcastTo(*bias, products.shape()) : stages[1];
  stages[3] = CastTo(Softmax(wants_f64 ? CastTo(stages[2], kF64) : stages[2]), query.dtype());
  const int64_t shown = n.Int("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) Malformed("qk_matmul_output_mode must be from 0 to 3");
  Value y = MatMul(stages[3], RepeatHeads(value, heads));
  if (bias) {
    const Value sees_a_key = Any(*bias != -INFINITY, {.axes = {-1}, .keepdims = true});
    y = Where(BroadcastTo(sees_a_key, y.shape()), y, 0);
    stages[3] = Where(BroadcastTo(sees_a_key, products.shape()), stages[3], 0);
  }
  return {finished(y), keys, values, CastTo(stages[shown], n.Input(0).dtype())};
}

Results ConvertRotaryEmbedding(const NodeContext& n) {
  const bool is_flat = Rank(n.Input(0)) == 3;
  const Value x = Wide(is_flat ? SplitHeads(n.Input(0), n.Int("num_heads")) : n.Input(0, 4));
  const Dim depth = SizeOf(x, 3);
  const Dim turned = n.Int("rotary_embedding_dim", 0) == 0 ? depth : n.Int("rotary_embedding_dim");
  const Value ids = n.Has(3) ? RequireNotNegative(n.Input(3, 2), "position_ids") : Value();
  const auto table = [&](int i) {
    const Value entries = Wide(n.Has(3) ? Gather(n.Input(i, 2), ids) : n.Input(i, 3));
    return ExpandDims(RequireEqual(n.builder, SizeOf(entries, 2), turned / 2, entries,
                                   "the caches must have an angle for each pair"),
                      1);
  };
  const Value cos = table(1), sin = table(2);
  if ((turned / 2 * 2 - turned).size().value_or(0) != 0)
    Fail("an odd number of elements cannot be rotated");
  const Value y = Rotated(x, cos, sin, n.Flag("interleaved"));
  return CastTo(is_flat ? JoinHeads(y) : y, n.Input(0).dtype());
}

// The state is [batch, heads, key depth, value depth].
Results ConvertLinearAttention(const NodeContext& n) {
  const std::string_view rule =
      n.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (rule.starts_with("gated") != n.Has(4) || rule.ends_with("delta") != n.Has(5)) {
    Malformed("decay goes with a gated rule and no other, and beta with a delta rule");
  }
  const int64_t q_heads = n.Int("q_num_heads"), k_heads = n.Int("kv_num_heads");
  const int64_t v_heads = n.Int("v_num_heads", 0) != 0 ? n.Int("v_num_heads") : k_heads;
  if (std::min({q_heads, k_heads, v_heads}) < 1 || q_heads % k_heads != 0 ||
      v_heads % k_heads != 0) {
    Malformed("q_num_heads and v_num_heads must be positive multiples of kv_num_heads");
  }
  if (n.Int("v_num_heads", 0) != 0 && q_heads != k_heads) {
    Malformed("with v_num_heads, q_num_heads must equal kv_num_heads");
  }
  // The state has the heads of the values, and the result those of the queries if they are more.
  const int64_t heads = std::max(q_heads, v_heads);
  const Dim length = SizeOf(n.Input(0, 3), 1);
  const auto split = [&](int i, const Dim& count) {
    const Value x = CastTo(n.Input(i, 3), kF32);
    return SplitHeads(
        RequireEqual(n.builder, SizeOf(x, 1), length, x, "the sequences must have one length"),
        count);
  };
  const Value query = RepeatHeads(split(0, q_heads), heads);
  const Value key = RepeatHeads(split(1, k_heads), v_heads), value = split(2, v_heads);
  const Dim batch = SizeOf(query, 0), k_depth = SizeOf(key, 3), v_depth = SizeOf(value, 3);
  const DType state_dtype = n.Input(n.Has(3) ? 3 : 0).dtype();
  const Shape of_state = {batch, v_heads, k_depth, v_depth};
  const Value first = n.Has(3) ? BroadcastTo(CastTo(n.Input(3, 4), kF32), of_state)
                               : Filled(n.builder, 0, kF32, of_state);
  std::vector<Value> sliced = {query, key, value};
  if (n.Has(4)) sliced.push_back(Exp(split(4, v_heads)));
  if (n.Has(5)) sliced.push_back(split(5, SizeOf(n.Input(5), -1)));
  // Each step gets a matrix of one row for each head.
  for (Value& steps : sliced) steps = ExpandDims(MoveAxis(steps, 2, 0), 3);
  const LoopResults last =
      Loop(n.builder, {.state = {first}, .sliced = sliced}, [&](const Iteration& now) {
        const Value &own_key = now.slices[1], &own_value = now.slices[2];
        Value state = now.state[0];
        if (n.Has(4)) state = state * MoveAxis(now.slices[3], 3, 2);
        const Value news =
            n.Has(5) ? now.slices.back() * (own_value - MatMul(own_key, state)) : own_value;
        state = state + MoveAxis(own_key, 3, 2) * news;
        std::vector<Value> stacked = {At(MatMul(now.slices[0], RepeatHeads(state, heads)), 2, 0)};
        if (n.Wants(2)) stacked.push_back(state);
        return LoopStep{{state}, stacked};
      });
  const Value y = JoinHeads(MoveAxis(last.stacked[0], 0, 2));
  const Value scaled =
      n.Real("scale", 0) != 0 ? y * n.Real("scale") : y / Sqrt(Number(n.builder, k_depth, kF32));
  return {CastTo(scaled, n.Input(0).dtype()), CastTo(last.state[0], state_dtype),
          n.Wants(2) ? CastTo(MoveAxis(last.stacked[1], 0, 1), state_dtype) : Value()};
}

constexpr Converter kConverters[] = {
    {"Attention", 23, 7,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
     ConvertAttention},
    {"Attention", 25, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     ConvertAttention},
    // `chunk_size` is a hint for speed.
    {"LinearAttention", 27, 6, "chunk_size kv_num_heads q_num_heads scale update_rule",
     ConvertLinearAttention},
    {"LinearAttention", 29, 6, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     ConvertLinearAttention},
    {"RotaryEmbedding", 23, 4, "interleaved num_heads rotary_embedding_dim",
     ConvertRotaryEmbedding},
};

}  // namespace

Converters AttentionConverters() { return kConverters; }

}  // namespace stillgraph::importer
