// ONNX's RNN, GRU and LSTM, and ONNX Runtime's DynamicQuantizeLSTM.
#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/onnx/converters/activations.h"
#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/quantization.h"

namespace stillgraph::importer {
namespace {

using Function = std::function<Value(const Value&)>;

// Those that take an alpha or a beta each use up the next of its list.
std::vector<Function> ActivationsOf(const NodeContext& n, const std::vector<std::string>& usual,
                                    int64_t directions) {
  std::vector<std::string> names = n.TextList("activations");
  for (int64_t i = 0; i < directions && !n.Has("activations"); ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  if (names.size() < usual.size() * directions)
    Malformed("activations must name ", usual.size(), " for each direction");
  std::vector<float> alphas = n.RealList("activation_alpha"), betas = n.RealList("activation_beta");
  const auto next = [](std::vector<float>& list, float otherwise) {
    if (list.empty()) return otherwise;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  const auto named = [&](const std::string& written) -> Function {
    // ONNX Runtime takes the names in any case, and some exporters rely on that.
    const std::string name = absl::AsciiStrToLower(written);
    if (name == "relu") return [](const Value& x) { return Relu(x); };
    if (name == "tanh") return [](const Value& x) { return Tanh(x); };
    if (name == "sigmoid") return [](const Value& x) { return Sigmoid(x); };
    if (name == "softsign") return formula::Softsign;
    if (name == "softplus") return formula::Softplus;
    if (name == "elu") return [a = next(alphas, 1)](const Value& x) { return formula::Elu(x, a); };
    if (name == "leakyrelu")
      return [a = next(alphas, 0.01F)](const Value& x) { return formula::LeakyRelu(x, a); };
    if (name == "thresholdedrelu")
      return [a = next(alphas, 1)](const Value& x) { return formula::ThresholdedRelu(x, a); };
    if (name == "affine")
      return [a = next(alphas, 1), b = next(betas, 0)](const Value& x) { return a * x + b; };
    if (name == "scaledtanh")
      return [a = next(alphas, 1), b = next(betas, 1)](const Value& x) { return a * Tanh(b * x); };
    if (name != "hardsigmoid") Malformed("unknown activation ", internal::Quoted(written));
    return [a = next(alphas, 0.2F), b = next(betas, 0.5F)](const Value& x) {
      return formula::HardSigmoid(x, a, b);
    };
  };
  std::vector<Function> functions;
  functions.reserve(usual.size() * directions);
  for (size_t i = 0; i < usual.size() * directions; ++i) functions.push_back(named(names[i]));
  return functions;
}

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kFirstState, kPeepholes = 7, kScaleOfW };

// One direction of a layer. Its states are each [batch, hidden].
struct Cell {
  Value Own(int input, int rank, int axis = 0) const {
    return At(n.Input(input, rank), axis, direction);
  }
  Value Gate(const Value& all, int first, int count = 1) const {
    return Part(all, -1, hidden * first, hidden * count);
  }
  Value Activate(int function, const Value& x) const {
    return functions[function](n.Has("clip") ? Clip(x, -n.Real("clip"), n.Real("clip")) : x);
  }
  // The product of `x` with some gates of W or R.
  Value Product(const Value& x, int weights, int first, int count) const {
    if (!n.Has(kScaleOfW)) return MatMul(x, Gate(Transpose(Own(weights, 3)), first, count));
    // Quantized weights are transposed already, and have one scale or one for each column.
    const auto parameter = [&](int i) {
      return At(n.Input(kScaleOfW + 2 * (weights - kW) + i), 0, direction);
    };
    const auto [bytes, scale, zero_point] = DynamicQuantize(x);
    return Cast(IntegerMatMul(bytes, Own(weights, 3), zero_point, parameter(1)), kF32) *
           (scale * parameter(0));
  }
  // The bias that goes with W or R.
  Value Bias(int weights, int gates) const {
    if (!n.Has(kBias)) return Filled(n.builder, 0, n.Input(kX).dtype(), {hidden * gates});
    return At(Reshape(Own(kBias, 2), {2, hidden * gates}), 0, weights - kW);
  }

  const NodeContext& n;
  int direction;
  Dim hidden;
  absl::Span<const Function> functions;
};
using States = std::vector<Value>;

// In these, `input` is the product with W, and has had the biases added that can be beforehand.

States RnnStep(const Cell& cell, const Value& input, const States& old) {
  return {cell.Activate(0, input + cell.Product(old[0], kR, 0, 1))};
}

States GruStep(const Cell& cell, const Value& input, const States& old) {
  const bool resets_later = cell.n.Flag("linear_before_reset");
  const int count = resets_later ? 3 : 2;
  const Value bias = cell.Bias(kR, 3);
  const Value sums = cell.Product(old[0], kR, 0, count) + cell.Gate(bias, 0, count);
  const Value update = cell.Activate(0, cell.Gate(input, 0) + cell.Gate(sums, 0));
  const Value reset = cell.Activate(0, cell.Gate(input, 1) + cell.Gate(sums, 1));
  const Value recalled = resets_later ? reset * cell.Gate(sums, 2)
                                      : cell.Product(reset * old[0], kR, 2, 1) + cell.Gate(bias, 2);
  return {(1 - update) * cell.Activate(1, cell.Gate(input, 2) + recalled) + update * old[0]};
}

States LstmStep(const Cell& cell, const Value& input, const States& old) {
  const Value recalled = cell.Product(old[0], kR, 0, 4);
  // Added gate by gate, the input joins the pass that applies the activations.
  const auto sum_of = [&](int which) {
    return cell.Gate(input, which) + cell.Gate(recalled, which);
  };
  const auto gate = [&](int which, const Value& memory) {
    const Value sum = sum_of(which);
    return cell.Activate(
        0, cell.n.Has(kPeepholes) ? sum + cell.Gate(cell.Own(kPeepholes, 2), which) * memory : sum);
  };
  const Value admit = gate(0, old[1]),
              keep = cell.n.Flag("input_forget") ? 1 - admit : gate(2, old[1]);
  const Value memory = keep * old[1] + admit * cell.Activate(1, sum_of(3));
  return {gate(1, memory) * cell.functions[2](memory), memory};
}

struct Kind {
  int gates, states;
  std::vector<std::string> activations;
  States (*step)(const Cell&, const Value&, const States&);
};

// Gives the outputs of all the steps, and then the last states.
States RunDirection(const NodeContext& n, const Kind& kind, int direction, bool backwards,
                    absl::Span<const Function> functions) {
  const int time_axis = n.Flag("layout") ? 1 : 0;
  const Value x = MoveAxis(n.Input(kX, 3), time_axis, 0);
  const Dim length = SizeOf(x, 0), batch = SizeOf(x, 1);
  const Cell cell{n, direction,
                  n.Has("hidden_size") ? n.Int("hidden_size")
                                       : SizeOf(n.Input(kR, 3), n.Has(kScaleOfW) ? 1 : 2),
                  functions};
  const auto in_order = [&](const Value& steps) {
    return backwards ? Slice(steps, {.step = -1}) : steps;
  };
  // The inputs of all the steps are one product, before the loop.
  Value bias = cell.Bias(kW, kind.gates);
  if (kind.step != GruStep) bias = bias + cell.Bias(kR, kind.gates);
  const Value rows = Reshape(in_order(x), {length * batch, SizeOf(x, 2)});
  std::vector<Value> sliced = {Reshape(cell.Product(rows, kW, 0, kind.gates) + bias,
                                       {length, batch, cell.hidden * kind.gates})};
  Value lengths;
  if (n.Has(kLengths)) {
    lengths = CastTo(BroadcastTo(n.Input(kLengths, 1), {batch}), kI64);
    lengths = Assert(LogicalAnd(lengths >= 0, lengths <= Number(n.builder, length)), lengths,
                     "sequence_lens must be from 0 to the number of steps");
    sliced.push_back(Trailing(Trailing(in_order(Iota(n.builder, length)), 1) < lengths, 1));
  }
  States first;
  for (int i = kFirstState; i < kFirstState + kind.states; ++i) {
    first.push_back(n.Has(i) ? BroadcastTo(cell.Own(i, 3, time_axis), {batch, cell.hidden})
                             : Filled(n.builder, 0, x.dtype(), {batch, cell.hidden}));
  }
  const LoopResults last =
      Loop(n.builder, {.state = first, .sliced = sliced}, [&](const Iteration& now) {
        States next = kind.step(cell, now.slices[0], now.state);
        const Value output = n.Has(kLengths) ? Where(now.slices[1], next[0], 0) : next[0];
        for (size_t i = 0; n.Has(kLengths) && i < next.size(); ++i)
          next[i] = Where(now.slices[1], next[i], now.state[i]);
        return LoopStep{next, {output}};
      });
  States results = {MoveAxis(in_order(last.stacked[0]), 0, time_axis)};
  // As in ONNX Runtime, a sequence of no steps ends in zeros, and not in its initial state.
  const Value has_steps = (n.Has(kLengths) ? Trailing(lengths, 1) : Number(n.builder, length)) > 0;
  for (const Value& state : last.state) results.push_back(Where(has_steps, state, 0));
  return results;
}

Results Recurrent(const NodeContext& n, const Kind& kind) {
  const std::string_view way = n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const std::vector<Function> functions = ActivationsOf(n, kind.activations, directions);
  std::vector<std::vector<Value>> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const States all =
        RunDirection(n, kind, direction, way == "reverse" || direction == 1,
                     absl::MakeConstSpan(functions).subspan(direction * kind.activations.size()));
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(all[i]);
  }
  Results results;
  for (const std::vector<Value>& each : parts) {
    const int64_t axis = (results.empty() ? 1 : 0) + (n.Flag("layout") ? 1 : 0);
    results.push_back(Stack(each, {axis}));
  }
  return results;
}

Results ConvertGru(const NodeContext& n) {
  return Recurrent(n, {3, 1, {"Sigmoid", "Tanh"}, GruStep});
}
Results ConvertLstm(const NodeContext& n) {
  return Recurrent(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep});
}
Results ConvertRnn(const NodeContext& n) { return Recurrent(n, {1, 1, {"Tanh"}, RnnStep}); }

constexpr Converter kConverters[] = {
    {"GRU", 7, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     InF32<ConvertGru>},
    {"LSTM", 7, 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     InF32<ConvertLstm>},
    {"RNN", 7, 6, "activation_alpha activation_beta activations clip direction hidden_size layout",
     InF32<ConvertRnn>},
};

constexpr Converter kMicrosoftConverters[] = {
    {"DynamicQuantizeLSTM", 1, 12,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     [](const NodeContext& n) {
       if (!n.Has(kScaleOfW)) Malformed("the scales and the zero points are required");
       return ConvertLstm(n);
     }},
};

}  // namespace

Converters RecurrentConverters() { return kConverters; }
Converters MicrosoftRecurrentConverters() { return kMicrosoftConverters; }

}  // namespace stillgraph::importer
