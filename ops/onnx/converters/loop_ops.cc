// ONNX's Loop and Scan.
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/onnx/converters/loops.h"
#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {
namespace {

// Splits the results of a body, from `first` on, into what is carried and what is stacked.
OnnxStep StepOf(const Outcomes& results, size_t first, size_t carried) {
  if (results.size() < first + carried)
    Malformed("its body must have at least ", internal::Counted(first + carried, "output"));
  OnnxStep step{{results.begin() + first, results.begin() + first + carried}};
  for (size_t i = first + carried; i < results.size(); ++i) {
    if (!results[i].is_tensor()) Refuse("a scan output that is not a tensor of one rank");
    step.stacked.push_back(results[i].value);
  }
  return step;
}

Outcomes OutputsOf(OnnxStep last) {
  for (const Value& stack : last.stacked) last.carried.push_back({stack});
  return std::move(last.carried);
}

Outcomes ConvertOnnxLoop(const NodeContext& n, const Outcomes& inputs) {
  const pb::GraphProto& graph = n.GraphAttribute("body");
  const Outcomes first(inputs.begin() + std::min<size_t>(inputs.size(), 2), inputs.end());
  const auto single = [&](int i) { return n.Has(i) ? Operand(n.Single(i)) : std::nullopt; };
  // Some exporters declare the iteration and the condition as lists of one.
  const auto as_declared = [&](int i, const Value& x) -> Outcome {
    const bool is_list =
        i < graph.input_size() && graph.input(i).type().tensor_type().shape().dim_size() == 1;
    return {is_list ? Flat(x) : x};
  };
  const auto body = [&](const Iteration& now, Outcomes given) {
    given.insert(given.begin(),
                 {as_declared(0, now.index), as_declared(1, Filled(n.builder, true, kBool))});
    const Outcomes results = n.call(graph, given);
    OnnxStep step = StepOf(results, 1, first.size());
    // With a count and no condition, ONNX ignores the body's.
    if (n.Has(0) && !n.Has(1)) return step;
    if (!results[0].is_tensor()) Refuse("a condition that is not a tensor of one rank");
    step.condition = results[0].value;
    return step;
  };
  return OutputsOf(ConvertLoop(n, {single(0), single(1)}, first, body));
}

// The attribute has an entry for each of `count` things, or is absent and stands for zeros.
Ints ListFor(const NodeContext& n, std::string_view name, size_t count) {
  Ints list = n.Has(name) ? n.IntList(name) : Ints(count);
  if (list.size() != count) Malformed(name, " must have ", count, " entries, not ", list.size());
  return list;
}

Value Backwards(const Value& x, int64_t flag) { return flag != 0 ? Slice(x, {.step = -1}) : x; }

size_t CountOfStates(const NodeContext& n, size_t inputs) {
  const int64_t scanned = n.Int("num_scan_inputs");
  if (scanned < 1 || scanned > inputs) Malformed("num_scan_inputs must be from 1 to ", inputs);
  return inputs - scanned;
}

OnnxStep Scanned(const NodeContext& n, const std::vector<Value>& inputs) {
  const size_t states = CountOfStates(n, inputs.size()), scanned = inputs.size() - states;
  const Ints axes = ListFor(n, "scan_input_axes", scanned),
             ways = ListFor(n, n.opset < 9 ? "directions" : "scan_input_directions", scanned);
  Outcomes first;
  std::vector<Value> sliced;
  for (size_t i = 0; i < states; ++i) first.push_back({inputs[i]});
  sliced.reserve(scanned);
  for (size_t i = 0; i < scanned; ++i)
    sliced.push_back(Backwards(MoveAxis(inputs[states + i], axes[i], 0), ways[i]));
  return ConvertLoop(n, {.sliced = sliced}, first, [&](const Iteration& now, Outcomes given) {
    for (const Value& slice : now.slices) given.push_back({slice});
    return StepOf(n.call(n.GraphAttribute("body"), given), 0, states);
  });
}

Results ResultsOf(const OnnxStep& last) {
  Results results;
  for (const Outcome& outcome : OutputsOf(last)) results.push_back(outcome.value);
  return results;
}

Results ConvertScan(const NodeContext& n) {
  OnnxStep last = Scanned(n, n.AllInputs());
  const Ints axes = ListFor(n, "scan_output_axes", last.stacked.size()),
             ways = ListFor(n, "scan_output_directions", last.stacked.size());
  for (size_t i = 0; i < axes.size(); ++i)
    last.stacked[i] = MoveAxis(Backwards(last.stacked[i], ways[i]), 0, axes[i]);
  return ResultsOf(last);
}

// At opset 8 everything has a batch axis first.
Results ConvertBatchedScan(const NodeContext& n) {
  if (n.Has(0)) Refuse("sequence_lens");
  std::vector<Value> inputs = {n.Input(1)};
  for (int i = 2; i < n.inputs.size(); ++i) inputs.push_back(n.Input(i));
  return ResultsOf(ConvertLoop(n, {.sliced = inputs}, {}, [&](const Iteration& item, const auto&) {
    return OnnxStep{.stacked = ResultsOf(Scanned(n, item.slices))};
  }));
}

constexpr Converter kConverters[] = {
    {"Loop", 1, Converter::kAny, "body", nullptr, ConvertOnnxLoop},
    {"Scan", 8, Converter::kAny, "body directions num_scan_inputs", ConvertBatchedScan},
    {"Scan", 9, Converter::kAny,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     ConvertScan},
};

}  // namespace

Converters LoopConverters() { return kConverters; }

}  // namespace stillgraph::importer
