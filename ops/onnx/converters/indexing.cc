// ONNX's ops that read and write at indices, or that find them.
#include <algorithm>

#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/boxes.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

Value TruePositions(const Value& mask) { return Squeeze(NonZero(mask), 0); }

Results ConvertGatherElements(const NodeContext& n) {
  Value x = n.Input(0);
  const Value indices = n.Input(1, Rank(x));
  const int axis = n.Axis(x, 0);
  for (int other = 0; other < Rank(x); ++other) {
    if (other != axis) x = Part(x, other, 0, SizeOf(indices, other));
  }
  return TakeAlongAxis(x, indices, {.axis = axis});
}

struct Slices {
  Value table, positions;
};

// The leading axes of `x` as one, and positions on that from the last axis of `indices`. The first
// `batch` axes of the two go together.
Slices SlicesAt(Builder& builder, const Value& x, const Value& indices, int batch) {
  std::vector<Value> entries = Columns(indices);
  for (int axis = batch - 1; axis >= 0; --axis) {
    entries.insert(entries.begin(),
                   Trailing(Iota(builder, SizeOf(indices, axis)), Rank(indices) - 2 - axis));
  }
  const int used = static_cast<int>(entries.size());
  const Shape leading = ShapePart(x, 0, used), shape = ShapePart(indices, 0, Rank(indices) - 1);
  const Value positions = FlatIndices(builder, entries, leading);
  return {Reshaped(x, Joined({{Count(leading)}, ShapeFrom(x, used)})),
          positions.shape() == shape ? positions : BroadcastTo(positions, shape)};
}

Results ConvertGatherND(const NodeContext& n) {
  const int64_t batch = n.Int("batch_dims", 0);
  if (batch < 0 || batch >= Rank(n.Input(1)))
    Fail("batch_dims must be below the rank of the indices");
  const auto [table, positions] =
      SlicesAt(n.builder, n.Input(0), n.Input(1), static_cast<int>(batch));
  return Gather(table, positions);
}

// The mean of each slice of `table` and of its updates. That of integers is rounded down.
Value ScatterMean(Builder& builder, const Value& table, const Value& positions,
                  const Value& updates) {
  const auto sums = [&](const Value& first, const Operand& others) {
    return Scatter(first, positions, others, {.mode = ScatterMode::kAdd});
  };
  if (table.dtype() == kBool) Malformed("the reduction \"mean\" does not take bool");
  const DType wide = IsFloat(table.dtype()) ? kF64 : table.dtype() == kU64 ? kU64 : kI64;
  const Value x = CastTo(table, wide), terms = CastTo(updates, wide);
  const Value counts =
      Trailing(CastTo(sums(Filled(builder, 1, kI64, {SizeOf(x, 0)}), 1), wide), Rank(x) - 1);
  if (wide == kF64) return CastTo(sums(x, terms) / counts, table.dtype());
  // Quotients and remainders are summed apart, since the whole sum could overflow.
  const Value divisors = Gather(counts, positions);
  return CastTo(sums(FloorDivide(x, counts), FloorDivide(terms, divisors)) +
                    FloorDivide(sums(x % counts, terms % divisors), counts),
                table.dtype());
}

// Updates the first axis of `table`, by the node's reduction.
Value Scattered(const NodeContext& n, const Value& table, const Value& positions,
                const Value& updates) {
  using enum ScatterMode;
  const std::string_view name = n.Choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (name == "mean") return ScatterMean(n.builder, table, positions, updates);
  // A sum of bools is their logical or, and a product their logical and.
  const bool is_bool = table.dtype() == kBool;
  const ScatterMode mode = name == "add"   ? (is_bool ? kMax : kAdd)
                           : name == "mul" ? (is_bool ? kMin : kMultiply)
                           : name == "min" ? kMin
                           : name == "max" ? kMax
                                           : kReplace;
  return Scatter(table, positions, updates, {.mode = mode});
}

Results ConvertScatterND(const NodeContext& n) {
  const auto [table, positions] = SlicesAt(n.builder, n.Input(0), n.Input(1), 0);
  return Reshaped(Scattered(n, table, positions, n.Input(2)), n.Input(0).shape());
}

Value ScatterAlong(const NodeContext& n, const Value& x, int axis, const Value& indices,
                   const Value& updates) {
  std::vector<Value> entries(Rank(x), indices);
  for (int other = 0; other < Rank(x); ++other) {
    if (other != axis) entries[other] = PositionsAlong(n.builder, updates, other);
  }
  const Value positions = FlatIndices(n.builder, entries, x.shape());
  return Reshaped(Scattered(n, Flat(x), positions, updates), x.shape());
}

Results ConvertScatterElements(const NodeContext& n) {
  const Value x = n.Input(0);
  return ScatterAlong(n, x, n.Axis(x, 0), n.Input(1, Rank(x)), n.Input(2, Rank(x)));
}

Results ConvertTensorScatter(const NodeContext& n) {
  const Value cache = n.Input(0), update = n.Input(1, Rank(cache));
  const int axis = n.Axis(cache, -2);
  if (axis == 0) Fail("axis cannot be that of the batch");
  Value positions = PositionsAlong(n.builder, update, axis);
  if (n.Has(2)) positions = positions + Trailing(n.Input(2, 1), Rank(cache) - 1);
  if (n.Choice("mode", {"linear", "circular"}) == "circular") {
    positions = positions % Number(n.builder, SizeOf(cache, axis));
  }
  return ScatterAlong(n, cache, axis, positions, update);
}

Results ConvertCompress(const NodeContext& n) {
  const Value x = n.Has("axis") ? n.Input(0) : Flat(n.Input(0));
  return Gather(x, TruePositions(n.Input(1, 1)), {.axis = n.Axis(x, 0)});
}

Results ConvertNonZero(const NodeContext& n) {
  const Value x = n.Input(0);
  return Rank(x) > 0 ? NonZero(x) : Part(NonZero(Flat(x)), 0, 0, 0);
}

// Unlike in our own OneHot, an index out of range is no error.
Results ConvertOneHot(const NodeContext& n) {
  const Value depth = CastTo(n.Single(1), kI64), values = Reshaped(n.Input(2), {2});
  Value indices = CastTo(n.Input(0), kI64);
  if (n.opset >= 11) indices = Where(indices < 0, indices + depth, indices);
  const int axis = AxisIn(Rank(indices) + 1, n.Int("axis", -1));
  const Value classes =
      Trailing(Iota(n.builder, SizesIn(n.builder, depth)[0]), Rank(indices) - axis);
  return Where(ExpandDims(indices, axis) == classes, At(values, 0, 1), At(values, 0, 0));
}

Results ConvertReverseSequence(const NodeContext& n) {
  const Value x = n.Channels(0);
  const int64_t time = n.Int("time_axis", 0), batch = n.Int("batch_axis", 1);
  if (std::min(time, batch) != 0 || std::max(time, batch) != 1)
    Malformed("time and batch must be axes 0 and 1");
  const Value steps = PositionsAlong(n.builder, x, static_cast<int>(time));
  const Value lengths = Trailing(n.Input(1, 1), Rank(x) - 1 - static_cast<int>(batch));
  return TakeAlongAxis(x, Where(steps < lengths, lengths - 1 - steps, steps), {.axis = time});
}

Results ConvertTopK(const NodeContext& n) {
  const std::optional<Value> k = n.Has("k") ? Filled(n.builder, n.Int("k"), kI64) : n.Single(1);
  const auto [values, indices] =
      TopK(n.Input(0), SizesIn(n.builder, *k)[0],
           {.axis = n.Int("axis", -1), .smallest = !n.Flag("largest", true)});
  return {values, indices};
}

Results ConvertUnique(const NodeContext& n) {
  const Value x = n.Has("axis") ? n.Input(0) : Flat(n.Input(0));
  const int axis = n.Axis(x, 0);
  const Value items = MoveAxis(x, axis, 0);
  const Value rows = Reshaped(items, {SizeOf(items, 0), Count(ShapeFrom(items, 1))});
  const Value ranks = Iota(n.builder, SizeOf(rows, 0));
  // Stable sorts, from the last column to the first.
  const auto sort = [](const Iteration& now) {
    return LoopStep{{Gather(now.state[0], ArgSort(Gather(now.slices[0], now.state[0])))}};
  };
  const Value order =
      SizeOf(rows, 1) == 1
          ? ArgSort(Flat(rows))
          : Loop(n.builder, {.state = {ranks}, .sliced = {Slice(Transpose(rows), {.step = -1})}},
                 sort)
                .state[0];
  const Value before = Gather(rows, Gather(order, Maximum(ranks - 1, 0)));
  const Value is_new = (ranks == 0) | Any(Gather(rows, order) != before, {.axes = {1}});
  Value first = Gather(order, TruePositions(is_new));
  Value inverse = Gather(CumulativeSum(is_new) - 1, ArgSort(order));
  if (!n.Flag("sorted", true)) {
    const Value by_occurrence = ArgSort(first);
    first = Gather(first, by_occurrence);
    inverse = Gather(ArgSort(by_occurrence), inverse);
  }
  return {Gather(x, first, {.axis = axis}), first, inverse, Bincount(inverse, SizeOf(first, 0))};
}

Results ConvertNonMaxSuppression(const NodeContext& n) {
  Value boxes = n.Input(0, 3);
  const Value scores = n.Input(1, 3);
  if (n.Flag("center_point_box")) {
    const Value centre = Part(boxes, 2, 0, 2), reach = Part(boxes, 2, 2, 2) / 2;
    boxes = Concat({centre - reach, centre + reach}, {.axis = 2});
  }
  const auto single = [&](int i, const Operand& usual) {
    return n.Has(i) ? Operand(n.Single(i)) : usual;
  };
  const Value kept = NonMaxSuppression(ExpandDims(boxes, 1), scores, single(3, 0.0),
                                       {.above = single(4, std::nullopt), .most = single(2, 0)});
  // Each class lists its boxes from the highest score down.
  const Value places = At(NonZero(Flat(kept)), 0, 0);
  const Value by_score =
      Gather(places, ArgSort(Gather(Flat(scores), places), {.descending = true}));
  const auto size = [&](int axis) { return Maximum(Number(n.builder, SizeOf(scores, axis)), 1); };
  const Value sorted = Gather(by_score, ArgSort(FloorDivide(by_score, size(2))));
  const Value row = FloorDivide(sorted, size(2));
  return Stack({FloorDivide(row, size(1)), row % size(1), sorted % size(2)}, {.axis = 1});
}

// How often each of the pool's n-grams [count, length] occurs in each row of `tokens`.
Value CountGrams(Builder& builder, const Value& tokens, const Value& grams, int64_t spacing) {
  const Dim width = SizeOf(tokens, 1);
  const Value places =
      Trailing(Iota(builder, width), 1) + Iota(builder, SizeOf(grams, 1)) * spacing;
  const Value last = Number(builder, width - 1);
  const Value found = ExpandDims(Gather(tokens, Minimum(places, last), {.axis = 1}), 2);
  return Sum(All((found == grams) & ExpandDims(places <= last, 1), {.axes = {3}}), {.axes = {1}});
}

Results ConvertTfIdfVectorizer(const NodeContext& n) {
  constexpr int64_t kMaxSkipped = 64;
  if (n.Has("pool_strings")) Refuse("the dtype STRING");
  const Value x = CastTo(n.Input(0), kI64), tokens = Rank(x) == 1 ? ExpandDims(x, 0) : x;
  const Ints targets = n.IntList("ngram_indexes"), pool = n.IntList("pool_int64s");
  Ints starts = n.IntList("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (Rank(tokens) != 2) Fail("the input must have rank 1 or 2");
  if (targets.empty() || starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    Malformed("ngram_counts must rise from 0 within the pool, and ngram_indexes cannot be empty");
  }
  const int64_t skipped = n.Int("max_skip_count");
  if (skipped > kMaxSkipped || starts.size() > kMaxSkipped)
    Refuse("an n-gram, or a skip, above ", kMaxSkipped);
  const Value all = ListOf(n.builder, pool);
  std::vector<Value> counts;
  for (int64_t length = 1; length < starts.size(); ++length) {
    const Value grams = Reshape(
        Part(all, 0, starts[length - 1], starts[length] - starts[length - 1]), {-1, length});
    Value& count =
        counts.emplace_back(Filled(n.builder, 0, kI64, {SizeOf(tokens, 0), SizeOf(grams, 0)}));
    if (length < n.Int("min_gram_length") || length > n.Int("max_gram_length")) continue;
    for (int64_t skip = 0; skip <= (length > 1 ? skipped : 0); ++skip)
      count = count + CountGrams(n.builder, tokens, grams, skip + 1);
  }
  if (counts.empty()) Malformed("ngram_counts cannot be empty");
  const Dim width = Dim(std::ranges::max(targets)) + 1;
  Value result =
      Scatter(Filled(n.builder, 0, kF32, {SizeOf(tokens, 0), width}), ListOf(n.builder, targets),
              Cast(Concat(counts, {.axis = 1}), kF32), {.axis = 1, .mode = ScatterMode::kAdd});
  const std::string_view mode = n.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") result = Minimum(result, 1);
  if (const std::vector<float> weights = n.RealList("weights"); mode != "TF" && !weights.empty()) {
    result = result * Tensor::Of<float>({std::ssize(weights)}, weights);
  }
  return Rank(x) == 1 ? Squeeze(result, 0) : result;
}

constexpr Converter kConverters[] = {
    {"Compress", 9, 2, "axis", ConvertCompress},
    {"Gather", 1, 2, "axis",
     [](const NodeContext& n) -> Results {
       return Gather(n.Input(0), n.Input(1), {.axis = n.Int("axis", 0)});
     }},
    {"GatherElements", 11, 2, "axis", ConvertGatherElements},
    {"GatherND", 11, 2, "batch_dims", ConvertGatherND},
    {"NonMaxSuppression", 10, 5, "center_point_box", ConvertNonMaxSuppression},
    {"NonZero", 9, 1, "", ConvertNonZero},
    {"OneHot", 9, 3, "axis", ConvertOneHot},
    {"ReverseSequence", 10, 2, "batch_axis time_axis", ConvertReverseSequence},
    {"Scatter", 9, 3, "axis", ConvertScatterElements},
    {"ScatterElements", 11, 3, "axis reduction", ConvertScatterElements},
    {"ScatterND", 11, 3, "reduction", ConvertScatterND},
    {"TensorScatter", 24, 3, "axis mode", ConvertTensorScatter},
    {"TfIdfVectorizer", 9, 1,
     "mode ngram_indexes ngram_counts weights pool_int64s pool_strings max_skip_count "
     "min_gram_length max_gram_length",
     ConvertTfIdfVectorizer},
    {"TopK", 1, 1, "axis k", ConvertTopK},
    // Without `sorted`, any order will do.
    {"TopK", 10, 2, "axis largest sorted", ConvertTopK},
    {"Unique", 11, 1, "axis sorted", ConvertUnique},
};

}  // namespace

Converters IndexingConverters() { return kConverters; }

}  // namespace stillgraph::importer
