#include "stillgraph/ops/onnx/converters/loops.h"

#include <algorithm>
#include <set>

#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/onnx/converters/sequence.h"

namespace stillgraph::importer {
namespace {

using internal::ValueAccess;
using Run = Sequence::Run;

// Thrown when a carried value has been given another form.
struct Retry {};

// One value that an ONNX loop carries, as states and results of ours.
class Carried {
 public:
  explicit Carried(Outcome first)
      : first_(std::move(first)),
        form_(first_.is_tensor()           ? kTensor
              : first_.sequence != nullptr ? kAppended
                                           : kNothing) {}

  // Lists its initial states, and their axes that vary.
  void Begin(std::vector<Value>& states, std::vector<LoopOptions::Axis>& varying) {
    first_state_ = states.size();
    std::ranges::move(StatesOf(first_), std::back_inserter(states));
    end_state_ = states.size();
    for (const auto& [state, axis] : varying_) varying.push_back({first_state_ + state, axis});
  }

  Outcome InBody(const std::vector<Value>& states) const {
    if (form_ != kAppended) return FromStates(states);
    return OutcomeOf({{{.kind = Run::kEarlier, .owner = this}}});
  }

  // The body reads the sequence, so the loop has to carry all of it.
  void CarryWhole() {
    if (first_.sequence->runs.empty())
      Refuse("a loop that reads a sequence which it fills, and which is empty at first,");
    form_ = first_.sequence->is_list() ? kList : kStack;
  }

  // Takes the body's result. Returns false if the body has to be converted again.
  bool End(const Outcome& next, const std::vector<Value>& now, const Value& iteration,
           std::vector<Value>& states, std::vector<Value>& joined) {
    if (next.is_tensor() != first_.is_tensor() || !next.sequence != !first_.sequence ||
        !next.sides.empty())
      Refuse("a loop that changes the rank or the kind of a value that it carries");
    if (form_ == kAppended) return Append(next.sequence->runs, iteration, joined);
    if (form_ == kList &&
        (!next.sequence->is_list() || next.sequence->runs.size() != end_state_ - first_state_)) {
      form_ = kStack;
      varying_.clear();
      return false;
    }
    const size_t known = varying_.size();
    for (int64_t i = 0; Value& state : StatesOf(next)) {
      const Shape before = now[first_state_ + i].shape(), after = state.shape();
      for (size_t axis = 0; axis < before.size() && before.size() == after.size(); ++axis) {
        if (before[axis] != after[axis]) varying_.emplace(i, axis);
      }
      states.push_back(std::move(state));
      ++i;
    }
    return varying_.size() == known;
  }

  Outcome Last(const LoopResults& results) const {
    if (form_ != kAppended) return FromStates(results.state);
    Sequence whole = *first_.sequence;
    if (!appended_) return OutcomeOf(std::move(whole));
    const Value& data = results.joined[first_joined_];
    whole.runs.push_back(appended_->kind == Run::kStack
                             ? Run{Run::kStack, data}
                             : Run{Run::kRagged, MoveAxis(data, 0, appended_->axis),
                                   appended_->axis, results.joined[first_joined_ + 1]});
    return OutcomeOf(std::move(whole));
  }

 private:
  // A sequence is only appended to, or is a fixed list of states, or is one state that stacks it.
  enum Form : uint8_t { kNothing, kTensor, kAppended, kList, kStack };

  std::vector<Value> StatesOf(const Outcome& outcome) const {
    if (form_ == kTensor) return {outcome.value};
    if (form_ == kStack) return {Stacked(outcome.sequence->runs)};
    std::vector<Value> states;
    if (form_ != kList) return states;
    for (const Run& run : outcome.sequence->runs) states.push_back(run.data);
    return states;
  }

  Outcome FromStates(const std::vector<Value>& states) const {
    if (form_ == kNothing) return first_;
    if (form_ == kTensor) return {states[first_state_]};
    Sequence sequence;
    for (int64_t i = first_state_; i < end_state_; ++i)
      sequence.runs.push_back({form_ == kList ? Run::kOne : Run::kStack, states[i]});
    return OutcomeOf(std::move(sequence));
  }

  bool Append(Sequence::Runs runs, const Value& iteration, std::vector<Value>& joined) {
    if (runs.empty() || runs[0].owner != this) {
      CarryWhole();
      return false;
    }
    runs.remove_prefix(1);
    appended_.reset();
    if (runs.empty()) return true;
    first_joined_ = joined.size();
    appended_ = runs.size() == 1 ? AsRagged(runs[0], iteration) : std::nullopt;
    if (!appended_) appended_ = {Run::kStack, Stacked(runs)};
    joined.push_back(MoveAxis(appended_->data, appended_->axis, 0));
    if (appended_->kind == Run::kRagged) joined.push_back(appended_->lengths);
    return true;
  }

  // An element is a piece of a ragged run if just one of its sizes may change between iterations.
  static std::optional<Run> AsRagged(const Run& run, const Value& iteration) {
    if (run.kind != Run::kOne) return run.kind == Run::kRagged ? std::optional(run) : std::nullopt;
    const internal::GraphData& graph = ValueAccess::AssemblerOf(iteration)->data();
    const auto is_inside = [&](const std::string& symbol) {
      return graph.symbols.at(symbol).node >= graph.values[ValueAccess::IdOf(iteration)].node;
    };
    std::vector<int> axes;
    for (int axis = 0; axis < Rank(run.data); ++axis) {
      if (std::ranges::any_of(graph.RootsOf(SizeOf(run.data, axis)), is_inside))
        axes.push_back(axis);
    }
    if (axes.size() != 1) return std::nullopt;
    return Run{Run::kRagged, run.data, axes[0], Part(ShapeOf(run.data), 0, axes[0], 1)};
  }

  Outcome first_;
  Form form_;
  std::set<std::pair<int64_t, int64_t>> varying_;
  int64_t first_state_ = 0, end_state_ = 0;
  size_t first_joined_ = 0;
  std::optional<Run> appended_;
};

using Body = absl::FunctionRef<OnnxStep(const Iteration&, const Outcomes&)>;

OnnxStep TryLoop(const NodeContext& n, LoopOptions options, std::vector<Carried>& carried,
                 Body body) {
  const internal::Assembler& assembler = *ValueAccess::AssemblerOf(n.builder);
  // The builder has the cause, and poisoned values would mislead what follows.
  const auto stop_if_failed = [&] {
    if (assembler.has_errors()) Fail("the loop cannot be built");
  };
  std::vector<Value> first;
  for (Carried& each : carried) each.Begin(first, options.varying);
  options.state = first;
  size_t stacked = 0;
  const LoopResults results = Loop(n.builder, options, [&](const Iteration& now) {
    stop_if_failed();
    Outcomes given;
    for (const Carried& each : carried) given.push_back(each.InBody(now.state));
    OnnxStep step = body(now, given);
    stop_if_failed();
    std::vector<Value> next, joined;
    bool settled = true;
    for (size_t i = 0; i < carried.size(); ++i)
      settled &= carried[i].End(step.carried[i], now.state, now.index, next, joined);
    if (!settled) throw Retry();
    stacked = step.stacked.size();
    // A loop must give something. Nothing will need this one, so it is never run.
    if (next.empty() && joined.empty() && stacked == 0) step.stacked = {now.index};
    return LoopStep{next, step.stacked, joined, step.condition};
  });
  stop_if_failed();
  OnnxStep last{.stacked = {results.stacked.begin(), results.stacked.begin() + stacked}};
  for (const Carried& each : carried) last.carried.push_back(each.Last(results));
  return last;
}

}  // namespace

OnnxStep ConvertLoop(const NodeContext& n, const LoopOptions& options, const Outcomes& first,
                     Body body) {
  internal::Assembler& assembler = *ValueAccess::AssemblerOf(n.builder);
  if (assembler.has_errors()) Fail("the loop cannot be built");
  std::vector<Carried> carried(first.begin(), first.end());
  std::optional<OnnxStep> last;
  // This ends, because each try gives some value a more general form.
  while (!last) {
    // An error is what makes the Assembler take back the nodes of a try.
    assembler.Attempt([&] {
      try {
        last = TryLoop(n, options, carried, body);
        return;
      } catch (const ReadsEarlier& read) {
        const auto is_owner = [&](const Carried& each) { return &each == read.owner; };
        const auto owner = std::ranges::find_if(carried, is_owner);
        if (owner == carried.end()) throw;
        owner->CarryWhole();
      } catch (const Retry&) {  // NOLINT(bugprone-empty-catch): the new forms are already noted.
      }
      assembler.Fail("", absl::AbortedError("the loop is converted again"));
    });
  }
  return *std::move(last);
}

}  // namespace stillgraph::importer
