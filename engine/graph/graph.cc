#include "stillgraph/engine/graph/graph.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph {

Graph::Graph(std::shared_ptr<const internal::GraphData> data)
    : data_(std::move(data)), lifetime_(std::make_shared<internal::GraphLifetime>(data_.get())) {}

const std::vector<PlaceholderInfo>& Graph::placeholders() const { return data_->placeholders; }

const std::vector<std::string>& Graph::fetches() const { return data_->fetches; }

absl::StatusOr<TensorType> Graph::TypeOf(std::string_view name) const {
  SG_ASSIGN_OR_RETURN(const internal::ValueId value, data_->Find(name, "value"));
  return data_->TypeOf(value);
}

const Labels& Graph::LabelsOf(std::string_view name) const {
  const auto found = data_->by_name.find(name);
  const int index = found == data_->by_name.end() ? -1 : data_->values[found->second].labels;
  return index >= 0 ? data_->labels[index] : internal::MadeOnce([] { return Labels(); });
}

namespace internal {

GraphLifetime::~GraphLifetime() {
  for (const std::weak_ptr<Observer>& weak : observers) {
    if (const std::shared_ptr<Observer> observer = weak.lock()) observer->OnDrop(graph);
  }
}

bool Guard::Holds(const Bindings& bindings) const {
  const std::optional<int64_t> a = Evaluate(left, bindings);
  const std::optional<int64_t> b = Evaluate(right, bindings);
  if (!a || !b) return false;
  if (relation == kAtMost) return *a <= *b;
  return *a == *b || (relation != kEqual && *a == 1) || (relation == kBroadcast && *b == 1);
}

size_t Node::OutputCount() const {
  if (op->loop_part == OpDef::kNoLoop) return op->OutputCount(attrs);
  // Each input after the first two has an output, and the beginning also gives the iteration.
  const size_t values = std::max<size_t>(inputs.size(), 2) - 2;
  return op->loop_part == OpDef::kLoopBegin ? values + 1 : std::max<size_t>(values, 1);
}

absl::StatusOr<ValueId> GraphData::Find(std::string_view name, std::string_view role) const {
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  std::vector<std::string_view> known(fetches.begin(), fetches.end());
  known.insert(known.end(), aliases.begin(), aliases.end());
  for (const ValueData& value : values) known.push_back(value.name);
  // Fetches are the likeliest to be meant, so they stay in front.
  const absl::flat_hash_set<std::string_view> listed(fetches.begin(), fetches.end());
  const auto repeats =
      std::remove_if(known.begin() + fetches.size(), known.end(),
                     [&](std::string_view other) { return listed.contains(other); });
  known.erase(repeats, known.end());
  return absl::NotFoundError(
      absl::StrCat("unknown ", role, " ", Quoted(name), Suggestion(name, known)));
}

absl::StatusOr<ValueId> GraphData::FindFetch(std::string_view name) const {
  SG_ASSIGN_OR_RETURN(const ValueId value, Find(name, "fetch"));
  if (LoopOf(value) == kOmitted) return value;
  return Invalid("cannot fetch ", Quoted(name),
                 ": it belongs to the body of a loop; have the loop stack it");
}

absl::StatusOr<int> GraphData::FindPlaceholder(std::string_view name) const {
  if (const auto found = by_name.find(name); found != by_name.end()) {
    if (values[found->second].placeholder >= 0) return values[found->second].placeholder;
    return Invalid("cannot feed ", Quoted(name), ": it is not a placeholder");
  }
  std::vector<std::string_view> known(placeholders.size());
  std::ranges::transform(placeholders, known.begin(), &PlaceholderInfo::name);
  return absl::NotFoundError(absl::StrCat("unknown feed ", Quoted(name), Suggestion(name, known)));
}

bool GraphData::DependsOnValues(const Dim& dim) const {
  return std::ranges::any_of(
      RootsOf(dim), [&](const std::string& symbol) { return symbols.at(symbol).node >= 0; });
}

Dim GraphData::Named(const Dim& size) {
  if (size.size() || size.symbol() || !DimAlgebra::IsValid(size)) return size;
  if (const std::string* const symbol = derived.SymbolFor(size)) return *symbol;
  std::string symbol = absl::StrCat("dim#", derived.entries().size());
  while (symbols.contains(symbol)) symbol += '_';
  return derived.Add(symbol, size) ? Dim(symbol) : size;
}

ValueId GraphData::LoopOf(ValueId value) const {
  if (values[value].node < 0) return kOmitted;
  const Node& node = nodes[values[value].node];
  return node.op->loop_part == OpDef::kLoopBegin ? node.outputs[0] : node.loop;
}

bool GraphData::IsWithin(ValueId inner, ValueId outer) const {
  while (inner != outer && inner != kOmitted) inner = LoopAround(inner);
  return inner == outer;
}

absl::Status GraphData::Blame(const Node& node, const absl::Status& rule,
                              std::string_view node_name, const Bindings& bindings) const {
  std::string text = absl::StrCat(node.op->name, ": ", rule.message());
  std::string_view separator = text.ends_with("?") ? " " : "; ";
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] < 0) continue;
    if (constexpr size_t kMaxShown = 12; i == kMaxShown) {
      text += ", ...";
      break;
    }
    const std::optional<Scalar>& scalar = values[node.inputs[i]].scalar;
    const TensorType& type = TypeOf(node.inputs[i]);
    absl::StrAppend(&text, std::exchange(separator, ", "), node.op->InputName(i), " is ",
                    scalar ? "the scalar " + scalar->ToString()
                           : TensorType{type.dtype, Substitute(type.shape, bindings)}.ToString());
  }
  if (!node_name.empty()) absl::StrAppend(&text, " (node ", Quoted(node_name), ")");
  return AtPlace(node.place, WithDetails(Reworded(rule, text), {.op = std::string(node.op->name),
                                                                .node = std::string(node_name)}));
}

absl::Status GraphData::Blame(int node, const absl::Status& rule, const Bindings& bindings) const {
  if (node < 0) return rule;
  const std::string_view name = values[nodes[node].outputs[0]].name;
  return Blame(nodes[node], rule, nodes[node].is_anonymous ? "" : name, bindings);
}

}  // namespace internal
}  // namespace stillgraph
