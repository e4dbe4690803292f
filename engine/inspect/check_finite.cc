#include "stillgraph/engine/inspect/check_finite.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/inspect/node_walk.h"
#include "stillgraph/engine/inspect/settled.h"

namespace stillgraph::inspect {
namespace {

namespace prim = internal::prim;
using internal::GraphData;
using internal::Invalid;
using internal::Quoted;
using internal::ValueId;

// Where a value has NaNs, or where it has infinities.
struct Finding {
  explicit operator bool() const { return !text.empty(); }

  std::string text;  // "nan at [2,0]", or empty if there is none.
  Sizes sizes;
  std::vector<bool> mask;
};
using Findings = std::array<Finding, 2>;

// `excused` leaves elements out, given their kind and position.
template <class T>
Findings FindIn(const Tensor& tensor, absl::FunctionRef<bool(int, int64_t)> excused) {
  Findings findings;
  std::array<int64_t, 2> first{}, count{};
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const auto value = internal::Convert<double>(internal::ElementAt<T>(tensor, i));
    const int kind = std::isinf(value);
    if (std::isfinite(value) || excused(kind, i)) continue;
    if (count[kind]++ == 0) {
      first[kind] = i;
      findings[kind].sizes = tensor.sizes();
      findings[kind].mask.resize(tensor.element_count());
    }
    findings[kind].mask[i] = true;
  }
  for (const int kind : {0, 1}) {
    if (count[kind] == 0) continue;
    std::string& text = findings[kind].text;
    text = internal::FormatElement(internal::ElementAt<T>(tensor, first[kind]));
    if (tensor.rank() > 0)
      text += " at " + internal::FormatList(internal::Unravel(first[kind], tensor.sizes()));
    if (count[kind] > 1) absl::StrAppend(&text, ", the first of ", count[kind]);
  }
  return findings;
}

Findings Find(
    const Tensor& tensor,
    absl::FunctionRef<bool(int, int64_t)> excused = [](int, int64_t) { return false; }) {
  if (tensor.is_null() || !IsFloat(tensor.dtype())) return {};
  return internal::VisitDType(tensor.dtype(),
                              [&]<class T>() { return FindIn<T>(tensor, excused); });
}

// Whether the operand has one where it is broadcast to this element of a result.
bool ReachesElement(const Finding& operand, const Sizes& result, int64_t element) {
  if (!operand) return false;
  int64_t at = 0, stride = 1;
  for (size_t from_end = 1; from_end <= operand.sizes.size(); ++from_end) {
    const int64_t size = operand.sizes[operand.sizes.size() - from_end];
    const int64_t whole = result[result.size() - from_end];
    at += element % whole % size * stride;
    element /= whole;
    stride *= size;
  }
  return operand.mask[at];
}

bool IsBroadcast(const GraphData& graph, const internal::Primitive& primitive) {
  const auto* view = primitive.As<prim::View>();
  if (view == nullptr) return false;
  const Shape &from = graph.primitives[primitive.inputs[0]].type.shape, &to = primitive.type.shape;
  if (from.size() > to.size()) return false;
  const size_t added = to.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const bool is_kept = view->source[added + axis] == axis && view->steps[added + axis] == 1 &&
                         from[axis] == to[added + axis];
    if (!is_kept && from[axis] != 1) return false;
  }
  return true;
}

// Whether each element of the value comes from just those at its place in the node's inputs.
bool IsElementWise(const GraphData& graph, const internal::Node& node, ValueId output) {
  const size_t rank = graph.TypeOf(output).shape.size();
  absl::flat_hash_set<internal::PrimitiveId> seen;
  for (const ValueId input : node.inputs) {
    if (input < 0) continue;
    if (graph.TypeOf(input).shape.size() > rank) return false;
    seen.insert(graph.values[input].primitive);
  }
  // A result that was folded has left no primitives to judge by.
  if (!graph.primitives[graph.values[output].primitive].As<prim::Map>()) return false;
  for (std::vector left = {graph.values[output].primitive}; !left.empty();) {
    const internal::PrimitiveId id = left.back();
    left.pop_back();
    if (!seen.insert(id).second) continue;
    const internal::Primitive& primitive = graph.primitives[id];
    if (!primitive.As<prim::Map>() && !primitive.As<prim::Constant>() &&
        !IsBroadcast(graph, primitive)) {
      return false;
    }
    left.insert(left.end(), primitive.inputs.begin(), primitive.inputs.end());
  }
  return true;
}

// The findings of each value.
class Ledger {
 public:
  Ledger(const GraphData& graph, const NamedTensors& feeds)
      : graph_(graph), feeds_(feeds), found_(graph.values.size()) {}

  void Note(ValueId value, const Tensor& tensor) { found_[value] = Find(tensor); }

  // A node's output must have been noted.
  const Findings& operator[](ValueId id) {
    const internal::ValueData& value = graph_.values[id];
    if (found_[id]) return *found_[id];
    if (value.placeholder < 0) {
      const Tensor& known = graph_.primitives[value.primitive].known;
      const absl::StatusOr<Tensor> constant = internal::InMemory(known);
      status_.Update(constant.status());
      return found_[id].emplace(Find(constant.value_or(Tensor())));
    }
    const Tensor fed = feeds_[value.name];
    return found_[id].emplace(
        Find(fed.is_null() ? graph_.placeholders[value.placeholder].default_value : fed));
  }

  // An input of the node that has this kind, or kOmitted.
  ValueId InputWith(int kind, int node) {
    // The inputs of a loop are all that its nodes take from outside it.
    const internal::Node& last = graph_.nodes[node];
    const bool is_loop = last.op->loop_part == internal::OpDef::kLoopEnd;
    for (int each = is_loop ? graph_.values[last.inputs[0]].node : node; each <= node; ++each) {
      for (const ValueId input : graph_.nodes[each].inputs) {
        const bool is_noted = input >= 0 && (graph_.values[input].node < 0 || found_[input]);
        if (is_noted && (*this)[input][kind]) return input;
      }
    }
    return internal::kOmitted;
  }

  // Those of a noted output that no input accounts for.
  Findings Made(int node, ValueId output, const Tensor& tensor) {
    if (!(*this)[output][0] && !(*this)[output][1]) return {};
    const std::vector<ValueId>& inputs = graph_.nodes[node].inputs;
    const std::array inherits = {InputWith(0, node) >= 0, InputWith(1, node) >= 0};
    const bool by_element = IsElementWise(graph_, graph_.nodes[node], output);
    return Find(tensor, [&](int kind, int64_t element) {
      if (!by_element) return inherits[kind];
      return std::ranges::any_of(inputs, [&](ValueId input) {
        return input >= 0 && ReachesElement((*this)[input][kind], tensor.sizes(), element);
      });
    });
  }

  // Not OK if a constant could not be read from its file, and so has no findings.
  const absl::Status& status() const { return status_; }

 private:
  const GraphData& graph_;
  const NamedTensors& feeds_;
  absl::Status status_;
  std::vector<std::optional<Findings>> found_;
};

}  // namespace

absl::Status CheckFinite(Executor& executor, const Graph& given, const NamedTensors& feeds,
                         const std::vector<std::string>& fetches) {
  SG_ASSIGN_OR_RETURN(const Graph graph, Settled(given, fetches, feeds, executor));
  const GraphData& data = *internal::GraphAccess::Data(graph);
  Ledger found(data, feeds);
  SG_RETURN_IF_ERROR(WalkNodes(graph, feeds, fetches, {&executor}, [&](const NodeResults& results) {
    for (size_t i = 0; const ValueId output : data.nodes[results.node].outputs) {
      const auto& [name, tensor] = results.outputs[0][i++];
      found.Note(output, tensor);
      for (const Finding& made : found.Made(results.node, output, tensor)) {
        SG_RETURN_IF_ERROR(found.status());
        if (!made) continue;
        return data.Blame(data.nodes[results.node], Invalid("makes ", made.text), name,
                          results.sizes);
      }
    }
    return absl::OkStatus();
  }));

  for (const std::string& fetch : fetches) {
    for (const int kind : {0, 1}) {
      ValueId source = data.by_name.at(fetch);
      if (!found[source][kind]) continue;
      while (data.values[source].node >= 0)
        source = found.InputWith(kind, data.values[source].node);
      return Invalid(data.values[source].placeholder >= 0 ? "feed " : "constant ",
                     Quoted(data.values[source].name), " has ", found[source][kind].text,
                     ", and it reaches the fetch ", Quoted(fetch));
    }
  }
  return found.status();
}

}  // namespace stillgraph::inspect
