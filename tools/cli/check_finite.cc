#include "stillgraph/tools/cli/check_finite.h"

#include <algorithm>
#include <array>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/tools/cli/node_walk.h"

namespace stillgraph::cli {
namespace {

using internal::GraphData;
using internal::Invalid;
using internal::Quoted;
using internal::ValueId;

// A value's NaNs, and then its infinities. Each is like "nan at [2,0]", or empty if there is none.
using Findings = std::array<std::string, 2>;

template <class T>
Findings FindIn(const Tensor& tensor) {
  std::array<int64_t, 2> first{}, count{};
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const auto value = internal::Convert<double>(internal::ElementAt<T>(tensor, i));
    if (!std::isfinite(value) && count[std::isinf(value)]++ == 0) first[std::isinf(value)] = i;
  }
  Findings findings;
  for (const int kind : {0, 1}) {
    if (count[kind] == 0) continue;
    std::string& text = findings[kind];
    text = internal::FormatElement(internal::ElementAt<T>(tensor, first[kind]));
    if (tensor.rank() > 0)
      text += " at " + internal::FormatList(internal::Unravel(first[kind], tensor.sizes()));
    if (count[kind] > 1) absl::StrAppend(&text, ", the first of ", count[kind]);
  }
  return findings;
}

Findings Find(const Tensor& tensor) {
  if (tensor.is_null() || !IsFloat(tensor.dtype())) return {};
  return internal::VisitDType(tensor.dtype(), [&]<class T>() { return FindIn<T>(tensor); });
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
    if (value.placeholder < 0)
      return found_[id].emplace(Find(graph_.primitives[value.primitive].known));
    const Tensor fed = feeds_[value.name];
    return found_[id].emplace(
        Find(fed.is_null() ? graph_.placeholders[value.placeholder].default_value : fed));
  }

  // An input of the node that has this kind, or kOmitted.
  ValueId InputWith(int kind, int node) {
    for (const ValueId input : graph_.nodes[node].inputs) {
      if (input >= 0 && !(*this)[input][kind].empty()) return input;
    }
    return internal::kOmitted;
  }

 private:
  const GraphData& graph_;
  const NamedTensors& feeds_;
  std::vector<std::optional<Findings>> found_;
};

}  // namespace

absl::Status CheckFinite(Executor& executor, const Graph& graph, const NamedTensors& feeds,
                         const std::vector<std::string>& fetches) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  Ledger found(data, feeds);
  SG_RETURN_IF_ERROR(WalkNodes(graph, feeds, fetches, {&executor}, [&](const NodeResults& results) {
    for (size_t i = 0; const ValueId output : data.nodes[results.node].outputs) {
      const auto& [name, tensor] = results.outputs[0][i++];
      found.Note(output, tensor);
      for (const int kind : {0, 1}) {
        if (found[output][kind].empty() || found.InputWith(kind, results.node) >= 0) continue;
        return data.Blame(data.nodes[results.node], Invalid("makes ", found[output][kind]), name,
                          results.sizes);
      }
    }
    return absl::OkStatus();
  }));

  for (const std::string& fetch : fetches) {
    for (const int kind : {0, 1}) {
      ValueId source = data.by_name.at(fetch);
      if (found[source][kind].empty()) continue;
      while (data.values[source].node >= 0)
        source = found.InputWith(kind, data.values[source].node);
      return Invalid(data.values[source].placeholder >= 0 ? "feed " : "constant ",
                     Quoted(data.values[source].name), " has ", found[source][kind],
                     ", and it reaches the fetch ", Quoted(fetch));
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::cli
