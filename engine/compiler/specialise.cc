#include "stillgraph/engine/compiler/specialise.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {
namespace {

// Gives a tensor whose one size counts the elements in which the two inputs differ.
absl::StatusOr<Outputs> LowerCompare(Lowering& op) {
  const Expr differs = (op.input(0) != op.input(1)).Cast(DType::kI64);
  SG_ASSIGN_OR_RETURN(const Dim count,
                      op.Measure(differs.Reduce(ReduceFn::kSum, AllAxes(differs.rank())),
                                 ElementCount(differs.shape())));
  return op.Iota(count);
}

constexpr OpDef kCompare{
    "Compare", {"value", "guess"}, {"misses"}, {{"symbol", AttrKind::kString}}, LowerCompare, ""};

// Replays every node that it can, and only then asks which of the others the fetches need. So one
// answer lets all that follows from it fold, and a branch that is not taken raises no question.
class Replay {
 public:
  Replay(const GraphData& source, const Specialisation& known)
      : source_(source),
        known_(known),
        meanings_(known.sizes.begin(), known.sizes.end()),
        copies_(source.values.size(), kPoisoned),
        visited_(source.values.size()) {}

  void CopyAll(const Needed& needed, const std::optional<std::vector<std::string>>& feeds) {
    absl::flat_hash_set<std::string_view> fed;
    if (feeds) fed.insert(feeds->begin(), feeds->end());
    const auto copy = [&](const Needed& part) { CopyValues(part, feeds ? &fed : nullptr); };
    for (const int index : known_.guessed) {
      const Node& node = source_.nodes[index];
      // A side that is not chosen may hold a later guess, whose work must wait for its own turn.
      copy(FindNeeded(source_, {node.inputs[node.deciding_input]},
                      [&](int other) { return UnusedInput(other); }));
      Confirm(index);
    }
    copy(needed);
    for (const std::string& alias : source_.aliases) {
      assembler_.AddName(alias, copies_[source_.by_name.at(alias)], "");
    }
  }

  absl::StatusOr<Specialised> Finish(absl::Span<const ValueId> fetches) {
    std::vector<bool> missed(source_.nodes.size());
    const auto need = [&](ValueId id) {
      if (id != kOmitted && copies_[id] < 0) missed[source_.values[id].node] = true;
    };
    std::ranges::for_each(fetches, need);
    std::vector<Question> questions;
    for (int index = static_cast<int>(missed.size()); index-- > 0;) {
      if (!missed[index]) continue;
      const Node& node = source_.nodes[index];
      if (waiting_.contains(index)) {
        questions.push_back({index, source_.values[node.inputs[node.deciding_input]].name});
      }
      if (node.op->chooses) {
        need(node.inputs[sides_[index]]);
        continue;
      }
      std::ranges::for_each(node.inputs, need);
      std::ranges::for_each(node.relies_on, need);
      for (const std::string& symbol : node.symbols) need(SourceOf(symbol));
    }
    for (const auto& [index, error] : failures_) {
      if (missed[index]) assembler_.Fail("", error);
    }
    SG_RETURN_IF_ERROR(assembler_.status());
    std::ranges::reverse(questions);
    return Specialised{assembler_.Snapshot(), std::move(questions)};
  }

 private:
  int UnusedInput(int index) const {
    const auto answer = known_.answers.find(index);
    if (!source_.nodes[index].op->chooses || answer == known_.answers.end())
      return source_.nodes[index].unused;
    return answer->second[0] != 0 ? 2 : 1;
  }

  // Copies the values that no node makes, and those of the needed nodes, unless that has been done.
  void CopyValues(const Needed& needed, const absl::flat_hash_set<std::string_view>* fed) {
    for (ValueId id = 0; id < copies_.size(); ++id) {
      const ValueData& value = source_.values[id];
      if (visited_[id] || (value.node >= 0 && !needed.nodes[value.node])) continue;
      visited_[id] = true;
      if (value.placeholder >= 0) {
        const PlaceholderInfo& placeholder = source_.placeholders[value.placeholder];
        const bool is_fixed =
            fed && !fed->contains(placeholder.name) && HasFixedDefault(placeholder);
        copies_[id] = is_fixed ? assembler_.AddConstant(placeholder.default_value, "")
                               : assembler_.AddPlaceholder(Sized(placeholder), "");
      } else if (value.scalar) {
        copies_[id] = assembler_.AddScalar(*value.scalar);
      } else if (value.node < 0) {
        copies_[id] = assembler_.AddConstant(source_.primitives[value.primitive].known, "");
      } else if (source_.nodes[value.node].outputs[0] == id) {
        CopyNode(value.node);
      }
      assembler_.AddName(value.name, copies_[id], "");
    }
  }

  // Every node that is copied after this gets a guard on the count of misses. That puts it in a
  // later phase, which a wrong guess never reaches.
  void Confirm(int index) {
    const Node& node = source_.nodes[index];
    const std::string symbol = absl::StrCat("misses#", index);
    Node compare{&kCompare,
                 {copies_[node.inputs[node.deciding_input]], Decided(index, node.deciding_input)},
                 {{"symbol", symbol}},
                 node.place};
    AwaitGuess(compare);
    const ValueId misses = assembler_.AddNode(std::move(compare))[0];
    if (misses < 0) assembler_.Fail("", absl::InternalError("a guess cannot be confirmed"));
    last_guess_ = {misses, {Dim(symbol), Guard::kEqual, 0, "the guess was wrong"}};
  }

  void AwaitGuess(Node& node) const {
    if (!last_guess_) return;
    node.relies_on.push_back(last_guess_->first);
    node.guards.push_back(last_guess_->second);
  }

  PlaceholderInfo Sized(PlaceholderInfo placeholder) const {
    placeholder.type.shape = Substitute(placeholder.type.shape, known_.sizes);
    // A default of another size is not in use, or the sizes would not have been bound.
    if (Bindings ignored; !MatchType(placeholder.type, placeholder.default_value, ignored).ok()) {
      placeholder.default_value = {};
    }
    return placeholder;
  }

  // The result of the node that binds the symbol, if a node does.
  ValueId SourceOf(const std::string& symbol) const {
    const int node = source_.symbols.at(symbol).node;
    return node < 0 ? kOmitted : source_.nodes[node].outputs[0];
  }

  const Primitive& PrimitiveOf(ValueId copy) const {
    return assembler_.data().primitives[assembler_.data().values[copy].primitive];
  }

  // The deciding input as a constant of the copy, or kPoisoned if its elements are not known yet.
  ValueId Decided(int index, int input) {
    const ValueId original = source_.nodes[index].inputs[input];
    if (const auto answer = known_.answers.find(index); answer != known_.answers.end()) {
      const TensorType& type = source_.TypeOf(original);
      return assembler_.AddConstant(TensorFrom([&](int64_t i) { return answer->second[i]; },
                                               type.dtype, *Evaluate(type.shape, {})),
                                    "");
    }
    const ValueId copy = copies_[original];
    if (copy < 0 || PrimitiveOf(copy).is_known()) return copy;
    waiting_.insert(index);
    return kPoisoned;
  }

  void CopyNode(int index) {
    const Node& node = source_.nodes[index];
    node.op->chooses ? CopyChoice(index) : CopyOperation(index);
    const ValueId result = node.outputs[0];
    if (node.is_value_dependent() && copies_[result] >= 0) {
      source_.NoteMeanings(result, PrimitiveOf(copies_[result]).type.shape, meanings_);
    }
  }

  // Copies an If whose condition is known. It stays an If, with the chosen side as both sides,
  // since the condition holds only if its guards do.
  void CopyChoice(int index) {
    const Node& node = source_.nodes[index];
    int& side = sides_[index] = 0;
    const ValueId condition = Decided(index, 0);
    if (condition < 0) return;
    side = ElementAt<bool>(PrimitiveOf(condition).known, 0) ? 1 : 2;
    const std::optional<Scalar>& scalar = source_.values[node.inputs[side]].scalar;
    const DType dtype = source_.TypeOf(node.outputs[0]).dtype;
    const ValueId chosen = scalar ? assembler_.AddConstant(TensorFrom(*scalar, dtype), "")
                                  : copies_[node.inputs[side]];
    Add(index, {node.op, {condition, chosen, chosen}, {}, node.place});
  }

  void CopyOperation(int index) {
    const Node& node = source_.nodes[index];
    Node copy{node.op, node.inputs, node.attrs, node.place};
    const auto copy_of = [&](ValueId id) { return id == kOmitted ? kOmitted : copies_[id]; };
    for (ValueId& input : copy.inputs) input = copy_of(input);
    for (const std::string& symbol : node.symbols)
      copy.relies_on.push_back(copy_of(SourceOf(symbol)));
    for (const ValueId result : node.relies_on) copy.relies_on.push_back(copy_of(result));
    if (node.is_value_dependent()) {
      copy.inputs[node.deciding_input] = Decided(index, node.deciding_input);
      std::erase_if(copy.attrs, [](const Attr& attr) { return attr.name == "symbol"; });
    }
    for (Attr& attr : copy.attrs) {
      if (auto* dims = std::get_if<std::vector<Dim>>(&attr.value)) {
        for (Dim& dim : *dims) dim = Replace(dim, meanings_);
      }
    }
    Add(index, std::move(copy));
  }

  void Add(int index, Node copy) {
    AwaitGuess(copy);
    if (std::ranges::count(copy.inputs, kPoisoned) + std::ranges::count(copy.relies_on, kPoisoned) >
        0)
      return;
    const std::vector<ValueId>& results = source_.nodes[index].outputs;
    const std::vector<absl::Status> errors = assembler_.Attempt([&] {
      const auto outputs = assembler_.AddNode(std::move(copy), source_.values[results[0]].name);
      for (size_t i = 0; i < outputs.size(); ++i) copies_[results[i]] = outputs[i];
    });
    if (!errors.empty()) failures_.emplace_back(index, JoinErrors(errors));
  }

  const GraphData& source_;
  const Specialisation& known_;
  Assembler assembler_;
  DimMap meanings_;
  std::vector<ValueId> copies_;
  std::vector<bool> visited_;
  // The result of the last Compare, and the guard that it must have no elements.
  std::optional<std::pair<ValueId, Guard>> last_guess_;
  // The value-dependent nodes whose deciding input the copy can compute.
  absl::flat_hash_set<int> waiting_;
  absl::flat_hash_map<int, int> sides_;  // For each If, the input that its result waits for.
  std::vector<std::pair<int, absl::Status>> failures_;
};

}  // namespace

absl::StatusOr<Specialised> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                       const std::optional<std::vector<std::string>>& feeds,
                                       const Specialisation& known) {
  const GraphData& source = *GraphAccess::Data(graph);
  std::vector<ValueId> fetched;
  for (const std::string& name : fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), source.Find(name, "fetch"));
  }
  Replay replay(source, known);
  replay.CopyAll(FindNeeded(source, fetched), feeds);
  return replay.Finish(fetched);
}

}  // namespace stillgraph::internal
