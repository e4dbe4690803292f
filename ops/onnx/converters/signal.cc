// ONNX's ops on sound.
#include <numbers>

#include "stillgraph/ops/fourier.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Dim SizeFrom(const NodeContext& n, int i) { return SizesIn(n.builder, n.Single(i))[0]; }

// Fft must know whether the signal is complex, which a model may leave to the run.
Value WithKnownParts(const NodeContext& n, const Value& x) {
  const Dim parts = SizeOf(x, -1);
  if (parts.size()) return x;
  const int count = n.decide(Number(n.builder, parts) == 2) ? 2 : 1;
  const Value checked =
      RequireEqual(n.builder, parts, count, x, "the last axis must have size 1 or 2");
  return Reshape(checked, Joined({ShapePart(x, 0, Rank(x) - 1), {count}}));
}

Results ConvertDft(const NodeContext& n) {
  const Value given = n.Channels(0);
  const Value listed =
      n.Has(2) ? Flat(n.Single(2)) : ListOf(n.builder, {n.Int("axis", n.opset < 20 ? 1 : -2)});
  return Fft(WithKnownParts(n, given),
             {.length = n.Has(1) ? std::optional(SizeFrom(n, 1)) : std::nullopt,
              .axis = n.Axes(listed, Rank(given), /*ordered=*/true)[0],
              .inverse = n.Flag("inverse"),
              .one_sided = n.Flag("onesided")});
}

Results ConvertStft(const NodeContext& n) {
  // PyTorch's exporters have left out the last axis of a real signal, and ONNX Runtime runs that.
  const Value signal =
      Rank(n.Input(0)) == 2 ? Trailing(n.Input(0), 1) : WithKnownParts(n, n.Input(0, 3));
  const Value step = CastTo(n.Single(1), kI64);
  const Dim length = n.Has(3)   ? SizeFrom(n, 3)
                     : n.Has(2) ? SizeOf(n.Input(2), 0)
                                : SizeOf(signal, 1);
  const Dim count =
      SizesIn(n.builder, FloorDivide(Number(n.builder, SizeOf(signal, 1) - length), step) + 1)[0];
  Value frames = Gather(
      signal, Trailing(Iota(n.builder, count) * step, 1) + Iota(n.builder, length), {.axis = 1});
  if (n.Has(2)) frames = frames * Trailing(Reshaped(n.Input(2), {length}), 1);
  return Fft(frames, {.one_sided = n.Flag("onesided", true)});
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
