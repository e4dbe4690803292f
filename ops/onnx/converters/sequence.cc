#include "stillgraph/ops/onnx/converters/sequence.h"

#include <algorithm>

#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph::importer {
namespace {

using internal::ValueAccess;
using Run = Sequence::Run;

Value AsStack(const Run& run) {
  if (run.kind == Run::kEarlier) throw ReadsEarlier{run.owner};
  if (run.kind == Run::kOne) return ExpandDims(run.data, 0);
  if (run.kind == Run::kStack) return run.data;
  const Dim count = SizeOf(run.lengths, 0),
            length = SizeOf(run.data, run.axis) / internal::MaxOf(count, 1);
  const Value data = Assert(run.lengths == Slice(run.lengths, {.end = 1}), run.data,
                            "the tensors of the sequence must have one shape");
  const Shape apart =
      Joined({ShapePart(data, 0, run.axis), {count, length}, ShapeFrom(data, run.axis + 1)});
  return MoveAxis(Reshape(data, apart), run.axis, 0);
}

// A stack of no elements. It does not depend on the model, which may be a side that is not chosen.
Value EmptyLike(const Value& condition, const Value& model) {
  const internal::GraphData& graph = ValueAccess::AssemblerOf(model)->data();
  Shape shape = model.shape();
  std::ranges::replace_if(shape, [&](const Dim& size) { return graph.DependsOnValues(size); }, 0);
  shape[0] = 0;
  return BroadcastTo(Cast(Reshaped(condition, {}), model.dtype()), shape);
}

}  // namespace

bool Sequence::is_list() const {
  return std::ranges::count(runs, Run::kOne, &Run::kind) == std::ssize(runs);
}

Outcome OutcomeOf(Sequence sequence) {
  // Each op copies the list.
  constexpr size_t kMaxRuns = 4096;
  if (sequence.runs.size() > kMaxRuns)
    Refuse("a sequence that is put together from more than ", kMaxRuns, " parts");
  return {.sequence = std::make_shared<Sequence>(std::move(sequence))};
}

bool IsSameRun(const Run& a, const Run& b) {
  return a.kind == b.kind && a.owner == b.owner && a.axis == b.axis &&
         ValueAccess::IdOf(a.data) == ValueAccess::IdOf(b.data) &&
         ValueAccess::IdOf(a.lengths) == ValueAccess::IdOf(b.lengths);
}

Dim CountOf(Sequence::Runs runs) {
  Dim count = 0;
  for (const Run& run : runs) {
    if (run.kind == Run::kEarlier) throw ReadsEarlier{run.owner};
    count =
        count +
        (run.kind == Run::kOne ? 1 : SizeOf(run.kind == Run::kStack ? run.data : run.lengths, 0));
  }
  return count;
}

Value Stacked(Sequence::Runs runs) {
  if (runs.empty()) Fail("the sequence is empty");
  std::vector<Value> stacks;
  for (const Run& run : runs) stacks.push_back(AsStack(run));
  return stacks.size() == 1 ? stacks[0] : Concat(stacks);
}

std::optional<Sequence> Either(const Value& condition, const Sequence& yes, const Sequence& no) {
  const auto [first, other] = std::ranges::mismatch(yes.runs, no.runs, IsSameRun);
  Sequence either{{yes.runs.begin(), first}};
  const Sequence tails[] = {{{first, yes.runs.end()}}, {{other, no.runs.end()}}};
  std::vector<int> ranks;
  for (const Sequence& tail : tails) {
    for (const Run& run : tail.runs) {
      if (run.kind == Run::kEarlier) throw ReadsEarlier{run.owner};
      ranks.push_back(Rank(run.data) - (run.kind == Run::kStack));
    }
  }
  if (ranks.empty()) return either;
  if (std::ranges::count(ranks, ranks[0]) != std::ssize(ranks)) return std::nullopt;
  if (tails[0].is_list() && tails[1].is_list() && tails[0].runs.size() == tails[1].runs.size()) {
    for (size_t i = 0; i < tails[0].runs.size(); ++i)
      either.runs.push_back(
          {Run::kOne, If(condition, tails[0].runs[i].data, tails[1].runs[i].data)});
    return either;
  }
  // Two elements of a list may differ in shape, and could then not be stacked.
  if (tails[0].runs.size() > 1 || tails[1].runs.size() > 1) return std::nullopt;
  Value stacks[2];
  for (const int side : {0, 1}) {
    if (!tails[side].runs.empty()) stacks[side] = Stacked(tails[side].runs);
  }
  for (const int side : {0, 1}) {
    if (tails[side].runs.empty()) stacks[side] = EmptyLike(condition, stacks[1 - side]);
  }
  either.runs.push_back({Run::kStack, If(condition, stacks[0], stacks[1])});
  return either;
}

}  // namespace stillgraph::importer
