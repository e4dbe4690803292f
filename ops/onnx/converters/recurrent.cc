// ONNX's RNN, GRU and LSTM. A graph has no loops, so each step is written out.
#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/onnx/converters/activations.h"
#include "stillgraph/ops/onnx/import/node_context.h"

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

// One direction of a layer. Its states are each [batch, hidden].
struct Cell {
  Value Gate(const Value& all, int which) const { return Part(all, -1, hidden * which, hidden); }
  Value Activate(int function, const Value& x) const {
    return functions[function](n.Has("clip") ? Clip(x, -n.Real("clip"), n.Real("clip")) : x);
  }

  const NodeContext& n;
  Dim hidden;
  absl::Span<const Function> functions;
  Value recurrence;  // [hidden, gates * hidden].
  Value bias;        // The bias that is added to the product with `recurrence`.
  std::optional<Value> peepholes;
};
using States = std::vector<Value>;

States RnnStep(const Cell& cell, const Value& input, const States& old) {
  return {cell.Activate(0, input + MatMul(old[0], cell.recurrence) + cell.bias)};
}

States GruStep(const Cell& cell, const Value& input, const States& old) {
  const auto recurrent = [&](const Value& state, int gate) {
    return MatMul(state, cell.Gate(cell.recurrence, gate)) + cell.Gate(cell.bias, gate);
  };
  const Value update = cell.Activate(0, cell.Gate(input, 0) + recurrent(old[0], 0));
  const Value reset = cell.Activate(0, cell.Gate(input, 1) + recurrent(old[0], 1));
  const Value recalled = cell.n.Flag("linear_before_reset") ? reset * recurrent(old[0], 2)
                                                            : recurrent(reset * old[0], 2);
  return {(1 - update) * cell.Activate(1, cell.Gate(input, 2) + recalled) + update * old[0]};
}

States LstmStep(const Cell& cell, const Value& input, const States& old) {
  const Value sums = input + MatMul(old[0], cell.recurrence) + cell.bias;
  const auto gate = [&](int which, const Value& memory) {
    const Value sum = cell.Gate(sums, which);
    return cell.Activate(0,
                         cell.peepholes ? sum + cell.Gate(*cell.peepholes, which) * memory : sum);
  };
  const Value admit = gate(0, old[1]),
              keep = cell.n.Flag("input_forget") ? 1 - admit : gate(2, old[1]);
  const Value memory = keep * old[1] + admit * cell.Activate(1, cell.Gate(sums, 3));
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
  const bool batch_first = n.Flag("layout");
  const auto own = [&](int i, int rank, int axis = 0) {
    return At(n.Input(i, rank), axis, direction);
  };
  const Value x = MoveAxis(n.Input(0, 3), batch_first ? 1 : 0, 0),
              recurrence = Transpose(own(2, 3));
  const Dim hidden = n.Has("hidden_size") ? n.Int("hidden_size") : SizeOf(recurrence, 0),
            width = hidden * kind.gates;
  const Value biases =
      n.Has(3) ? Reshape(own(3, 2), {2, width}) : Filled(n.builder, 0, x.dtype(), {2, width});
  const Cell cell{n,          hidden,           functions,
                  recurrence, At(biases, 0, 1), n.Has(7) ? std::optional(own(7, 2)) : std::nullopt};
  const Value inputs = MatMul(x, Transpose(own(1, 3))) + At(biases, 0, 0);
  States states;
  for (int i = 5; i < 5 + kind.states; ++i) {
    states.push_back(n.Has(i) ? own(i, 3, batch_first ? 1 : 0)
                              : Filled(n.builder, 0, x.dtype(), {SizeOf(x, 1), hidden}));
  }
  const int64_t length = FixedSize(x, 0, "a sequence");
  std::vector<Value> outputs(length);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t t = backwards ? length - 1 - step : step;
    States next = kind.step(cell, At(inputs, 0, t), states);
    outputs[t] = next[0];
    if (n.Has(4)) {
      const Value is_live = Trailing(n.Input(4, 1) > t, 1);
      outputs[t] = Where(is_live, outputs[t], 0);
      for (size_t i = 0; i < next.size(); ++i) next[i] = Where(is_live, next[i], states[i]);
    }
    states = std::move(next);
  }
  // As in ONNX Runtime, a sequence of no steps ends in zeros, and not in its initial state.
  for (Value& state : states) {
    if (length == 0) state = Filled(n.builder, 0, x.dtype(), state.shape());
    if (n.Has(4)) state = Where(Trailing(n.Input(4, 1) > 0, 1), state, 0);
  }
  const int axis = batch_first ? 1 : 0;
  states.insert(states.begin(), length > 0 ? Stack(outputs, {axis})
                                           : Part(ExpandDims(states[0], axis), axis, 0, 0));
  return states;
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

}  // namespace

Converters RecurrentConverters() { return kConverters; }

}  // namespace stillgraph::importer
