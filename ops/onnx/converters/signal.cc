// ONNX's ops on sound. A Fourier transform is a matrix product, in f64.
#include <numbers>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Dim SizeFrom(const NodeContext& n, int i) { return SizesIn(n.builder, n.Single(i))[0]; }

// The first `count` terms of the transform of `length`, along the last axis but one of `x`. The
// last has a real part, and perhaps an imaginary one. What `x` lacks of the length is zeros.
Value Transformed(Builder& builder, Value x, const Dim& length, const Dim& count, bool inverse) {
  const Dim used = internal::MinOf(length, SizeOf(x, -2));
  const std::vector<Value> parts = Columns(CastTo(Part(x, -2, 0, used), kF64));
  if (parts.empty() || parts.size() > 2)
    Fail("the last axis must have size 1, or 2 if it is complex");
  const Value period = Number(builder, length),
              steps = Trailing(Iota(builder, used), 1) * Iota(builder, count) % period;
  const Value angles = Cast(steps, kF64) * (inverse ? kTurn : -kTurn) / Cast(period, kF64);
  const Value cos = Cos(angles), sin = Sin(angles);
  Value real = MatMul(parts[0], cos), imaginary = MatMul(parts[0], sin);
  if (parts.size() == 2) {
    real = real - MatMul(parts[1], sin);
    imaginary = imaginary + MatMul(parts[1], cos);
  }
  x = Stack({real, imaginary}, {.axis = -1});
  return inverse ? x / Cast(period, kF64) : x;
}

Results ConvertDft(const NodeContext& n) {
  const Value given = n.Channels(0);
  const Value listed =
      n.Has(2) ? Flat(n.Single(2)) : ListOf(n.builder, {n.Int("axis", n.opset < 20 ? 1 : -2)});
  const int64_t axis = n.Axes(listed, Rank(given), /*ordered=*/true)[0];
  if (axis == Rank(given) - 1) Fail("the last axis is that of the real and imaginary parts");
  Value x = MoveAxis(given, axis, -2);
  const bool inverse = n.Flag("inverse"), one_sided = n.Flag("onesided");
  const Dim size = SizeOf(x, -2), length = n.Has(1)               ? SizeFrom(n, 1)
                                           : inverse && one_sided ? (size - 1) * 2
                                                                  : size;
  if (!(inverse && one_sided)) {
    x = Transformed(n.builder, x, length, one_sided ? length / 2 + 1 : length, inverse);
  } else {
    // Each term stands for its mirror image too, unless it is its own.
    const Value twice = Iota(n.builder, size) * 2, period = Number(n.builder, length);
    const Value weights = Cast(twice <= period, kF64) + Cast((twice > 0) & (twice < period), kF64);
    x = Part(Transformed(n.builder, CastTo(x, kF64) * Trailing(weights, 1), length, length, true),
             -1, 0, 1);
  }
  return CastTo(MoveAxis(x, -2, axis), given.dtype());
}

Results ConvertStft(const NodeContext& n) {
  // PyTorch's exporters have left out the last axis of a real signal, and ONNX Runtime runs that.
  const Value signal = Rank(n.Input(0)) == 2 ? Trailing(n.Input(0), 1) : n.Input(0, 3);
  const Value step = CastTo(n.Single(1), kI64);
  const Dim length = n.Has(3)   ? SizeFrom(n, 3)
                     : n.Has(2) ? SizeOf(n.Input(2), 0)
                                : SizeOf(signal, 1);
  const Dim count =
      SizesIn(n.builder, FloorDivide(Number(n.builder, SizeOf(signal, 1) - length), step) + 1)[0];
  Value frames = Gather(
      signal, Trailing(Iota(n.builder, count) * step, 1) + Iota(n.builder, length), {.axis = 1});
  if (n.Has(2)) frames = frames * Trailing(Reshaped(n.Input(2), {length}), 1);
  const Dim terms = n.Flag("onesided", true) ? length / 2 + 1 : length;
  return CastTo(Transformed(n.builder, frames, length, terms, false), signal.dtype());
}

// first - second cos(a) + third cos(2a).
Results CosineWindow(const NodeContext& n, double first, double second, double third) {
  const Dim size = SizeFrom(n, 0);
  const Value angles = Iota(n.builder, size, kF64) * kTurn /
                       Number(n.builder, n.Flag("periodic", true) ? size : size - 1, kF64);
  return CastTo(first - second * Cos(angles) + third * Cos(2 * angles),
                n.Type("output_datatype", kF32));
}

Results ConvertMelWeightMatrix(const NodeContext& n) {
  const Dim bands = SizeFrom(n, 0), length = SizeFrom(n, 1);
  const auto real = [&](int i) { return CastTo(n.Single(i), kF64); };
  const auto mel = [&](int i) { return 2595 * Log10(1 + real(i) / 700); };
  const Value mels = mel(3) + Iota(n.builder, bands + 2, kF64) * (mel(4) - mel(3)) / (real(0) + 2);
  const Value edges = FloorDivide((real(1) + 1) * 700 * (Pow(10, mels / 2595) - 1), real(2));
  const Value low = Part(edges, 0, 0, bands), peak = Part(edges, 0, 1, bands),
              high = Part(edges, 0, 2, bands);
  const Value bins = Trailing(Iota(n.builder, length / 2 + 1, kF64), 1);
  const Value slopes =
      Where(bins < peak, (bins - low) / (peak - low), (high - bins) / (high - peak));
  return CastTo(Where(bins == peak, 1, Maximum(slopes, 0)), n.Type("output_datatype", kF32));
}

constexpr std::string_view kWindow = "output_datatype periodic";

constexpr Converter kConverters[] = {
    {"BlackmanWindow", 17, 1, kWindow,
     [](const NodeContext& n) { return CosineWindow(n, 0.42, 0.5, 0.08); }},
    {"DFT", 17, 2, "axis inverse onesided", ConvertDft},
    {"DFT", 20, 3, "inverse onesided", ConvertDft},
    {"HammingWindow", 17, 1, kWindow,
     [](const NodeContext& n) { return CosineWindow(n, 25.0 / 46, 21.0 / 46, 0); }},
    {"HammingWindow", 29, 1, "alpha beta output_datatype periodic",
     [](const NodeContext& n) {
       return CosineWindow(n, n.Real("alpha", 0.54F), n.Real("beta", 0.46F), 0);
     }},
    {"HannWindow", 17, 1, kWindow,
     [](const NodeContext& n) { return CosineWindow(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, 5, "output_datatype", ConvertMelWeightMatrix},
    {"STFT", 17, 4, "onesided", InF32<ConvertStft>},
};

}  // namespace

Converters SignalConverters() { return kConverters; }

}  // namespace stillgraph::importer
