// ONNX's ops on sequences and optionals.
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/converters/sequence.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

using Run = Sequence::Run;

const Sequence& SequenceIn(const Outcomes& inputs) {
  if (inputs.empty() || inputs[0].sequence == nullptr) Fail("input 0 must be a sequence");
  return *inputs[0].sequence;
}

// Input `i`, counted from the start. It must be below the count plus `beyond`.
Value Position(const NodeContext& n, int i, const Dim& count, int beyond) {
  if (!IsInteger(n.Input(i).dtype())) Fail("a position must be an integer");
  const Value given = CastTo(n.Single(i), kI64), length = Number(n.builder, count);
  const Value position = Where(given < 0, given + length, given);
  return Assert((position >= 0) & (position < length + beyond), position,
                "the position is outside the sequence");
}

Value ElementAt(const NodeContext& n, Sequence::Runs runs, const Value& position) {
  if (runs.empty()) Fail("the sequence is empty");
  if (runs.size() > 1) {
    const size_t half = runs.size() / 2;
    const Value before = Number(n.builder, CountOf(runs.first(half))), is_early = position < before;
    const auto in_half = [&](bool early) {
      return early ? ElementAt(n, runs.first(half), position)
                   : ElementAt(n, runs.subspan(half), position - before);
    };
    if (const auto known = KnownReals(is_early)) return in_half(known->front() != 0);
    const Value early = in_half(true), late = in_half(false);
    return If(is_early, early, late);
  }
  const Run& run = runs[0];
  // The position is used even so, or its check would not be run.
  if (run.kind == Run::kOne) return Assert(position == 0, run.data, "there is no such position");
  if (run.kind == Run::kStack) return Gather(run.data, position);
  const Value end = Gather(CumulativeSum(run.lengths), position);
  const Shape bounds = SizesIn(n.builder, Stack({end - Gather(run.lengths, position), end}));
  return Slice(run.data, {run.axis, bounds[0], bounds[1]});
}

Outcomes ConvertAt(const NodeContext& n, const Outcomes& inputs) {
  const Sequence& sequence = SequenceIn(inputs);
  return {{ElementAt(n, sequence.runs, Position(n, 1, CountOf(sequence.runs), 0))}};
}

// Takes out `erased` elements at the position, and puts in `inserted`.
Outcome Edited(const NodeContext& n, Sequence sequence, const Value& position, int erased,
               Sequence::Runs inserted) {
  std::vector<Run>& runs = sequence.runs;
  if (!position.ok()) Fail("the position is outside the sequence");
  if (const std::optional<Ints> known = KnownInts(position); known && sequence.is_list()) {
    const auto place = runs.begin() + known->front();
    runs.insert(runs.erase(place, place + erased), inserted.begin(), inserted.end());
    return OutcomeOf(std::move(sequence));
  }
  if (runs.empty()) return OutcomeOf({{inserted.begin(), inserted.end()}});
  const Dim count = CountOf(runs);
  runs.insert(runs.end(), inserted.begin(), inserted.end());
  // What is inserted lies at the end of the stack, and a Gather puts it in its place.
  const Value places = Iota(n.builder, internal::MaxOf(CountOf(runs) - erased, 0));
  const Value later = erased > 0 ? places + erased
                                 : Where(places == position, Number(n.builder, count), places - 1);
  return OutcomeOf(
      {{{Run::kStack, Gather(Stacked(runs), Where(places < position, places, later))}}});
}

Outcomes ConvertInsert(const NodeContext& n, const Outcomes& inputs) {
  Sequence sequence = SequenceIn(inputs);
  const Run element{Run::kOne, n.Input(1)};
  if (n.Has(2))
    return {Edited(n, sequence, Position(n, 2, CountOf(sequence.runs), 1), 0, {element})};
  sequence.runs.push_back(element);
  return {OutcomeOf(std::move(sequence))};
}

Outcomes ConvertErase(const NodeContext& n, const Outcomes& inputs) {
  const Sequence& sequence = SequenceIn(inputs);
  const Dim count = CountOf(sequence.runs);
  const Value last = Number(n.builder, count - 1);
  return {Edited(n, sequence,
                 n.Has(1) ? Position(n, 1, count, 0) : Assert(last >= 0, last, "it is empty"), 1,
                 {})};
}

Outcomes ConvertConstruct(const NodeContext& n, const Outcomes& /*inputs*/) {
  Sequence sequence;
  for (const Value& element : n.AllInputs()) sequence.runs.push_back({Run::kOne, element});
  return {OutcomeOf(std::move(sequence))};
}

Outcomes ConvertConcat(const NodeContext& n, const Outcomes& inputs) {
  const Sequence& sequence = SequenceIn(inputs);
  const int64_t axis = n.Int("axis");
  if (n.Flag("new_axis") || sequence.runs.empty())
    return {{MoveAxis(Stacked(sequence.runs), 0, axis)}};
  std::vector<Value> pieces;
  for (const Run& run : sequence.runs) {
    if (run.kind == Run::kOne ||
        (run.kind == Run::kRagged && AxisIn(Rank(run.data), axis) == run.axis)) {
      pieces.push_back(run.data);
      continue;
    }
    const Value stack = Stacked({run});
    const int own = AxisIn(Rank(stack) - 1, axis);
    Shape shape = ShapeFrom(stack, 1);
    shape[own] = shape[own] * SizeOf(stack, 0);
    pieces.push_back(Reshape(MoveAxis(stack, 0, own), shape));
  }
  return {{Concat(pieces, {.axis = axis})}};
}

Outcomes ConvertSplit(const NodeContext& n, const Outcomes& /*inputs*/) {
  Value x = n.Input(0);
  const int axis = n.Axis(x, 0);
  const Dim size = SizeOf(x, axis);
  const bool keeps = n.Flag("keepdims", true);
  bool is_by_ones = !n.Has(1);
  // PyTorch writes unbind as a split by 1 without keepdims, which by the text would be ignored.
  if (n.Has(1) && Rank(n.Input(1)) == 0) {
    const std::optional<Shape> each = KnownDims(*n.List("split", 1));
    is_by_ones = each ? each->front() == 1 : !keeps;
    if (is_by_ones) x = Assert(n.Input(1) == 1, x, "without keepdims, a fed split must be 1");
  }
  if (is_by_ones) {
    if (keeps) x = ExpandDims(x, axis + 1);
    return {OutcomeOf({{{Run::kStack, MoveAxis(x, axis, 0)}}})};
  }
  Value lengths = *n.List("split", 1);
  if (Rank(n.Input(1)) == 0) {
    const Value each = Assert(lengths > 0, lengths, "split must be at least 1");
    const Value total = Number(n.builder, size);
    const Dim count = SizesIn(n.builder, FloorDivide(total + each - 1, each))[0];
    lengths = Minimum(each, total - Iota(n.builder, count) * each);
  }
  x = Assert(lengths >= 0, x, "a part cannot have a negative length");
  x = Assert(Sum(lengths) == Number(n.builder, size), x, "the parts must add up to the axis");
  const std::optional<Shape> known = KnownDims(lengths);
  if (!known) return {OutcomeOf({{{Run::kRagged, x, axis, lengths}}})};
  Sequence parts;
  for (Dim begin = 0; const Dim& length : *known) {
    parts.runs.push_back({Run::kOne, Part(x, axis, begin, length)});
    begin = begin + length;
  }
  return {OutcomeOf(std::move(parts))};
}

bool HasElement(const Outcomes& inputs) { return !inputs.empty() && !inputs[0].is_empty_optional; }

constexpr Converter kConverters[] = {
    {"ConcatFromSequence", 11, 1, "axis new_axis", nullptr, ConvertConcat},
    {"Optional", 15, 1, "type", nullptr,
     [](const NodeContext&, const Outcomes& inputs) {
       return inputs.empty() ? Outcomes{{.is_empty_optional = true}} : inputs;
     }},
    {"OptionalGetElement", 15, 1, "", nullptr,
     [](const NodeContext&, const Outcomes& inputs) {
       if (!HasElement(inputs)) Fail("the optional is empty");
       return inputs;
     }},
    {"OptionalHasElement", 15, 1, "", nullptr,
     [](const NodeContext& n, const Outcomes& inputs) {
       return Outcomes{{Filled(n.builder, HasElement(inputs), kBool)}};
     }},
    {"SequenceAt", 11, 2, "", nullptr, ConvertAt},
    {"SequenceConstruct", 11, Converter::kAny, "", nullptr, ConvertConstruct},
    {"SequenceEmpty", 11, 0, "dtype", nullptr,
     [](const NodeContext&, const Outcomes&) { return Outcomes{OutcomeOf({})}; }},
    {"SequenceErase", 11, 2, "", nullptr, ConvertErase},
    {"SequenceInsert", 11, 3, "", nullptr, ConvertInsert},
    {"SequenceLength", 11, 1, "", nullptr,
     [](const NodeContext& n, const Outcomes& inputs) {
       return Outcomes{{Number(n.builder, CountOf(SequenceIn(inputs).runs))}};
     }},
    {"SplitToSequence", 11, 2, "axis keepdims", nullptr, ConvertSplit},
};

}  // namespace

Converters SequenceConverters() { return kConverters; }

}  // namespace stillgraph::importer
