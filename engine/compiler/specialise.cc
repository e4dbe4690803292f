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

namespace stillgraph::internal {
namespace {

// Replays every node that it can, and only then asks which of the others the fetches need. So one
// answer lets all that follows from it fold, and a branch that is not taken raises no question.
class Replay {
 public:
  Replay(const GraphData& source, const Specialisation& known)
      : source_(source),
        known_(known),
        meanings_(known.sizes.begin(), known.sizes.end()),
        copies_(source.values.size(), kPoisoned) {}

  void CopyAll(const Needed& needed, const std::optional<std::vector<std::string>>& feeds) {
    absl::flat_hash_set<std::string_view> fed;
    if (feeds) fed.insert(feeds->begin(), feeds->end());
    CopyValues(needed, feeds ? &fed : nullptr);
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
      if (const auto side = sides_.find(index); side != sides_.end()) {
        need(node.inputs[side->second]);
        continue;
      }
      std::ranges::for_each(node.inputs, need);
      need(node.loop);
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
  // Copies the values that no node makes, and those of the needed nodes.
  void CopyValues(const Needed& needed, const absl::flat_hash_set<std::string_view>* fed) {
    for (ValueId id = 0; id < copies_.size(); ++id) {
      const ValueData& value = source_.values[id];
      if (value.node >= 0 && !needed.nodes[value.node]) continue;
      if (value.placeholder >= 0) {
        const PlaceholderInfo& placeholder = source_.placeholders[value.placeholder];
        const bool is_fixed =
            fed && !fed->contains(placeholder.name) && HasFixedDefault(placeholder);
        copies_[id] = is_fixed ? assembler_.AddConstant(placeholder.default_value, "")
                               : assembler_.AddPlaceholder(Sized(placeholder, known_.sizes), "");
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
    const bool may_ask = node.is_value_dependent() && node.loop == kOmitted;
    const bool asks = may_ask && (node.any_rank || known_.asks_all);
    if (!node.op->chooses) return CopyOperation(index, asks);
    // A side that has failed is an error only if it is chosen.
    const bool lacks_side = copies_[node.inputs[1]] < 0 || copies_[node.inputs[2]] < 0;
    const ValueId condition = copies_[node.inputs[0]];
    if (asks || (may_ask && lacks_side) || condition < 0 || PrimitiveOf(condition).is_known())
      return CopyChoice(index);
    CopyOperation(index, /*asks=*/false);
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
    Node copy = CopyOf(node, copies_);
    copy.inputs = {condition, chosen, chosen};
    Add(index, std::move(copy));
  }

  void CopyOperation(int index, bool asks) {
    const Node& node = source_.nodes[index];
    Node copy = CopyOf(node, copies_);
    const auto copy_of = [&](ValueId id) { return id == kOmitted ? kOmitted : copies_[id]; };
    for (const std::string& symbol : node.symbols)
      copy.relies_on.push_back(copy_of(SourceOf(symbol)));
    for (const ValueId result : node.relies_on) copy.relies_on.push_back(copy_of(result));
    if (asks) copy.inputs[node.deciding_input] = Decided(index, node.deciding_input);
    Add(index, std::move(copy));
  }

  void Add(int index, Node copy) {
    if (std::ranges::count(copy.inputs, kPoisoned) + std::ranges::count(copy.relies_on, kPoisoned) >
        0)
      return;
    const std::vector<ValueId>& results = source_.nodes[index].outputs;
    const std::vector<absl::Status> errors = assembler_.Attempt([&] {
      const auto outputs =
          assembler_.AddCopy(std::move(copy), source_, source_.nodes[index], meanings_);
      for (size_t i = 0; i < outputs.size(); ++i) copies_[results[i]] = outputs[i];
    });
    if (!errors.empty()) failures_.emplace_back(index, JoinErrors(errors));
  }

  const GraphData& source_;
  const Specialisation& known_;
  Assembler assembler_;
  DimMap meanings_;
  std::vector<ValueId> copies_;
  // The value-dependent nodes whose deciding input the copy can compute.
  absl::flat_hash_set<int> waiting_;
  absl::flat_hash_map<int, int>
      sides_;  // For each If that is decided, the input that it waits for.
  std::vector<std::pair<int, absl::Status>> failures_;
};

}  // namespace

absl::StatusOr<Specialised> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                       const std::optional<std::vector<std::string>>& feeds,
                                       const Specialisation& known) {
  const GraphData& source = *GraphAccess::Data(graph);
  std::vector<ValueId> fetched;
  for (const std::string& name : fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), source.FindFetch(name));
  }
  Replay replay(source, known);
  replay.CopyAll(FindNeeded(source, fetched), feeds);
  return replay.Finish(fetched);
}

}  // namespace stillgraph::internal
