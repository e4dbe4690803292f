// ONNX's ops that draw random numbers.
#include "stillgraph/ops/random.h"

#include <bit>

#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/search.h"

namespace stillgraph::importer {
namespace {

// ONNX's seed is a float, and its bits are ours.
Operand SeedOf(const NodeContext& n) {
  if (!n.Has("seed")) return std::nullopt;
  return std::bit_cast<uint32_t>(static_cast<float>(n.Real("seed")));
}

// The result's type, for an op that has either an input to go by or the attribute `shape`.
TensorType TypeOf(const NodeContext& n, bool like) {
  if (like) return {n.Type("dtype", n.Input(0).dtype()), n.Input(0).shape()};
  if (!n.Has("shape")) Malformed("the attribute shape is required");
  const Ints sizes = n.IntList("shape");
  return {n.Type("dtype", kF32), Shape(sizes.begin(), sizes.end())};
}

Value Affine(const Value& x, double scale, double offset) {
  if (scale == 1 && offset == 0) return x;
  return CastTo(Wide(x) * scale + offset, x.dtype());
}

template <bool kLike>
Results ConvertUniform(const NodeContext& n) {
  const auto [dtype, shape] = TypeOf(n, kLike);
  const double low = n.Real("low", 0), high = n.Real("high", 1);
  return Affine(RandomUniform(n.builder, shape, {dtype, SeedOf(n)}), high - low, low);
}

template <bool kLike>
Results ConvertNormal(const NodeContext& n) {
  const auto [dtype, shape] = TypeOf(n, kLike);
  return Affine(RandomNormal(n.builder, shape, {dtype, SeedOf(n)}), n.Real("scale", 1),
                n.Real("mean", 0));
}

Results ConvertBernoulli(const NodeContext& n) {
  const Value chance = Wide(n.Input(0));
  const Value drawn = RandomUniform(n.builder, chance.shape(), {chance.dtype(), SeedOf(n)});
  return CastTo(drawn < chance, n.Type("dtype", n.Input(0).dtype()));
}

// Each sample is the first class whose running total of weights lies above a uniform number.
Results ConvertMultinomial(const NodeContext& n) {
  const Value logits = CastTo(n.Input(0, 2), kF64);
  const DType dtype = n.Type("dtype", kI32);
  if (dtype != kI32 && dtype != kI64) Malformed("dtype must be INT32 or INT64");
  const Value weights = Exp(logits - Max(logits, {Ints{1}, true}));
  const Value totals = CumulativeSum(weights, {.axis = 1});
  const Value last = Part(totals, 1, SizeOf(totals, 1) - 1, 1);
  const Value all = Assert(last >= 1, last, "the largest logit of each row must be finite");
  const Value drawn =
      RandomUniform(n.builder, {SizeOf(logits, 0), n.Int("sample_size", 1)}, {kF64, SeedOf(n)});
  return SearchSorted(totals, drawn * all, {.right = true, .out_int32 = dtype == kI32});
}

Results ConvertDropout(const NodeContext& n) {
  const Value x = n.Input(0);
  if (!n.Has(2) || KnownReals(n.Single(2)) == std::vector{0.0}) {
    // Before opset 10 the mask had the dtype of the data.
    return {x, Filled(n.builder, 1, n.opset < 10 ? x.dtype() : kBool, x.shape())};
  }
  const Value wide = Wide(x);
  const Value given =
      n.Has(1) ? CastTo(n.Single(1), wide.dtype()) : Filled(n.builder, 0.5, wide.dtype());
  // A ratio of 0 keeps everything, so a flag that is fed needs no branch.
  const Value used = Where(n.Single(2), given, 0);
  const Value ratio = Assert((used >= 0) & (used < 1), used, "ratio must be from 0 to below 1");
  const Operand seed = n.Has("seed") ? Operand(n.Int("seed")) : std::nullopt;
  const Value kept = RandomUniform(n.builder, x.shape(), {wide.dtype(), seed}) >= ratio;
  return {CastTo(wide * Cast(kept, wide.dtype()) / (1 - ratio), x.dtype()), kept};
}

constexpr Converter kConverters[] = {
    {"Bernoulli", 15, 1, "dtype seed", ConvertBernoulli},
    {"Dropout", 7, 1, "ratio", ConvertDropout},
    {"Dropout", 12, 3, "seed", ConvertDropout},
    {"Multinomial", 7, 1, "dtype sample_size seed", ConvertMultinomial},
    {"RandomNormal", 1, 0, "dtype mean scale seed shape", ConvertNormal<false>},
    {"RandomNormalLike", 1, 1, "dtype mean scale seed", ConvertNormal<true>},
    {"RandomUniform", 1, 0, "dtype high low seed shape", ConvertUniform<false>},
    {"RandomUniformLike", 1, 1, "dtype high low seed", ConvertUniform<true>},
};

}  // namespace

Converters RandomConverters() { return kConverters; }

}  // namespace stillgraph::importer
