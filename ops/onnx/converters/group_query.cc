// The attention and the rotation of com.microsoft that ONNX Runtime's builder of language models
// writes.
#include <cmath>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/normalisation.h"
#include "stillgraph/ops/onnx/converters/heads.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// Rotates [batch, heads, length, depth] by the rows at `positions` of the inputs from `tables` on.
Value RotatedAt(const NodeContext& n, const Value& x, const Value& positions, int tables,
                bool interleaved) {
  const Value ids = RequireNotNegative(positions, "a position");
  const auto table = [&](int i) { return ExpandDims(Wide(Gather(n.Input(i, 2), ids)), 1); };
  return Rotated(x, table(tables), table(tables + 1), interleaved);
}

Results ConvertRotaryEmbedding(const NodeContext& n) {
  if (n.Flag("is_packed_batching")) Refuse("is_packed_batching");
  if (n.Real("scale", 1) != 1) Refuse("a scale");
  const Dim turned = 2 * SizeOf(n.Input(2, 2), 1);
  const int64_t stated = n.Int("rotary_embedding_dim", 0), heads = n.Int("num_heads", 0);
  if (stated != 0 && stated != turned) Fail("the caches must have an angle for each pair");
  const bool is_flat = Rank(n.Input(0)) == 3;
  if (is_flat && heads == 0 && turned.size().value_or(0) == 0)
    Fail("without num_heads, the caches must give the size of a head");
  const Value x =
      Wide(is_flat ? SplitHeads(n.Input(0), heads != 0 ? heads : SizeOf(n.Input(0), 2) / turned)
                   : n.Input(0, 4));
  // A single position is that of the first element.
  const Value positions =
      Rank(n.Input(1)) == 2
          ? n.Input(1)
          : ExpandDims(n.Single(1) + Iota(n.builder, SizeOf(x, 2), n.Input(1).dtype()), 0);
  const Value y = RotatedAt(n, x, positions, 2, n.Flag("interleaved"));
  return CastTo(is_flat ? JoinHeads(y) : y, n.Input(0).dtype());
}

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastKeys,
  kTotal,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths
};

void RefuseRareForms(const NodeContext& n) {
  for (const std::string_view flag : {"qk_output", "sliding_window_cache", "kv_cache_bit_width"}) {
    if (n.Int(flag, 0) != 0) Refuse(flag);
  }
  if (n.Real("softcap", 0) != 0) Refuse("softcap");
  if (n.Int("smooth_softmax", 0) == 1 || n.Has(kSink)) Refuse("a smooth Softmax");
  if (n.Has(kKeyScale) || n.Has(kValueScale) || n.Text("k_quant_type", "NONE") != "NONE" ||
      n.Text("v_quant_type", "NONE") != "NONE")
    Refuse("a quantized cache");
  if (n.Has(kQueryLengths)) Refuse("query_seqlens");
  if (n.Has(kKey) != n.Has(kValue) || n.Has(kPastKey) != n.Has(kPastValue) ||
      n.Has(kQueryNorm) != n.Has(kKeyNorm))
    Malformed("the inputs for the keys go together with those for the values or the queries");
}

// The length of the present cache. It is that of the past if the past has room to spare. The second
// value is true if the input agrees.
std::pair<Dim, Value> PresentLength(const NodeContext& n, const Dim& past, const Dim& length) {
  const std::optional<Shape> total = KnownDims(n.Input(kTotal));
  if (total && total->size() == 1)
    return {internal::MaxOf(total->front(), past), Filled(n.builder, true, kBool)};
  return {past + length, Cast(n.Single(kTotal), kI64) == Number(n.builder, past + length)};
}

// Puts the new rows into the cache at `positions`, which are [batch, length].
Value Appended(const NodeContext& n, int past, const Value& rows, const Value& positions,
               const Dim& room) {
  const Shape shape = {SizeOf(rows, 0), SizeOf(rows, 1), room, SizeOf(rows, 3)};
  const Dim lists = shape[0] * shape[1], earlier = n.Has(past) ? SizeOf(n.Input(past, 4), 2) : 0;
  Value cache = Filled(n.builder, 0, rows.dtype(), {shape[0], shape[1], room - earlier, shape[3]});
  if (n.Has(past)) cache = Concat({n.Input(past), cache}, {.axis = 2});
  const Value starts =
      Reshape(Iota(n.builder, lists) * Number(n.builder, room), {shape[0], shape[1], 1});
  return Reshape(
      Scatter(Reshape(cache, {lists * room, shape[3]}), starts + ExpandDims(positions, 1), rows),
      shape);
}

// The op's definition has a first prompt count up from the very first of them, in every item.
Value GivenPositions(const NodeContext& n, const Dim& length) {
  const Value given = n.Input(kPositions, 2);
  const Value counted = Slice(Flat(given), {.end = 1}) + Iota(n.builder, length, given.dtype());
  return Where(Cast(n.Single(kTotal), kI64) == Number(n.builder, length), counted, given);
}

Results ConvertGroupQueryAttention(const NodeContext& n) {
  RefuseRareForms(n);
  const int64_t heads = n.Int("num_heads"), shared = n.Int("kv_num_heads");
  if (std::min(heads, shared) < 1 || heads > INT32_MAX || heads % shared != 0)
    Malformed("num_heads must be a positive multiple of kv_num_heads");
  const DType dtype = n.Input(kQuery).dtype();
  Value query, key, value;
  if (n.Has(kKey)) {
    query = SplitHeads(n.Input(kQuery), heads);
    key = SplitHeads(n.Input(kKey), shared);
    value = SplitHeads(n.Input(kValue), shared);
  } else {
    const Value all = SplitHeads(n.Input(kQuery), heads + 2 * shared);
    query = Part(all, 1, 0, heads);
    key = Part(all, 1, heads, shared);
    value = Part(all, 1, heads + shared, shared);
  }
  query = Wide(query);
  key = Wide(key);
  if (n.Has(kQueryNorm)) {
    const auto epsilon = [&](std::string_view own) {
      return n.Real(own, static_cast<float>(n.Real("qk_norm_epsilon", 1e-6F)));
    };
    query = RmsNorm(query, Wide(n.Input(kQueryNorm, 1)), {.epsilon = epsilon("q_norm_epsilon")});
    key = RmsNorm(key, Wide(n.Input(kKeyNorm, 1)), {.epsilon = epsilon("k_norm_epsilon")});
  }

  // Each item's new rows end at its last key. A first prompt may be padded at its end instead.
  const Dim batch = SizeOf(query, 0), length = SizeOf(query, 2),
            past = n.Has(kPastKey) ? SizeOf(n.Input(kPastKey, 4), 2) : 0;
  const auto [room, total_fits] = PresentLength(n, past, length);
  const Value counts = Reshape(Cast(n.Input(kLastKeys), kI64), {batch, 1}) + 1;
  Value first = Maximum(counts - Number(n.builder, length), 0);
  first =
      Assert(total_fits, first,
             "a total_sequence_length that is fed must be the length of the past plus that of "
             "the query: a past with room to spare is supported only if it follows from shapes");
  first = Assert(
      (counts >= 0) & (first <= Number(n.builder, past)) &
          (first + Number(n.builder, length) <= Number(n.builder, room)),
      first, "seqlens_k and total_sequence_length must fit the lengths of the past and the query");
  const Value positions = first + Iota(n.builder, length);
  if (n.Flag("do_rotary")) {
    const Value angles = n.Has(kPositions) ? GivenPositions(n, length) : positions;
    for (Value* const x : {&query, &key})
      *x = RotatedAt(n, *x, angles, kCos, n.Flag("rotary_interleaved"));
  }
  const Value keys = Appended(n, kPastKey, CastTo(key, dtype), positions, room),
              values = Appended(n, kPastValue, value, positions, room);

  const Value key_at = Iota(n.builder, room), query_at = Trailing(ExpandDims(positions, 1), 1);
  Value mask = n.Flag("causal", true) ? key_at <= query_at : key_at < Trailing(counts, 2);
  if (const int64_t window = n.Int("local_window_size", -1); window >= 0)
    mask = mask & (query_at - key_at < window);
  if (n.Has(kBias)) {
    const Value bias = Wide(n.Input(kBias, 4));
    mask = Where(mask, PadAxis(bias, -1, 0, room - SizeOf(bias, -1)), -INFINITY);
  }
  AttentionOptions options;
  if (n.Real("scale", 0) != 0) options.scale = n.Real("scale");
  return {CastTo(JoinHeads(Attention(query, Wide(keys), Wide(values), mask, options)), dtype), keys,
          values};
}

constexpr Converter kConverters[] = {
    {"GroupQueryAttention", 1, 17,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size "
     "num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale "
     "sliding_window_cache smooth_softmax softcap v_quant_type",
     ConvertGroupQueryAttention},
    {"RotaryEmbedding", 1, 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
     ConvertRotaryEmbedding},
};

}  // namespace

Converters GroupQueryConverters() { return kConverters; }

}  // namespace stillgraph::importer
