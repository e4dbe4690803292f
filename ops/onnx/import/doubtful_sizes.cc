#include "stillgraph/ops/onnx/import/doubtful_sizes.h"

#include <algorithm>
#include <set>
#include <string>

#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/onnx/converters/values.h"

namespace stillgraph::importer {
namespace {

using internal::DimAlgebra;
using internal::Guard;

// Whether `capped` is like `min(n,512)` for a `size` of `n`, so that if either is 1, so is the
// other.
bool IsCapOf(const Dim& capped, const Dim& size) {
  const auto terms = DimAlgebra::Terms(capped);
  if (terms.empty()) return false;
  const internal::DimFactor& factor = terms[0].factors[0];
  const Dim& cap = factor.left.size() ? factor.left : factor.right;
  return cap.size() > 1 && capped == internal::MinOf(size, cap);
}

bool IsDoubtful(const Guard& guard) {
  if (guard.relation == Guard::kAssumed) return true;
  return guard.relation == Guard::kBroadcast && !guard.left.size() && !guard.right.size() &&
         !IsCapOf(guard.left, guard.right) && !IsCapOf(guard.right, guard.left);
}

}  // namespace

DoubtfulSizes::DoubtfulSizes(const Builder& builder)
    : graph_(internal::ValueAccess::AssemblerOf(builder)->data()),
      first_node_(graph_.nodes.size()) {}

std::vector<Value> DoubtfulSizes::Renamed(std::vector<Value> results) const {
  std::set<std::string> doubted;
  bool assumes = false;
  for (size_t node = first_node_; node < graph_.nodes.size(); ++node) {
    for (const Guard& guard : graph_.nodes[node].guards) {
      if (!IsDoubtful(guard)) continue;
      assumes = assumes || guard.relation == Guard::kAssumed;
      for (const Dim& side : {guard.left, guard.right})
        std::ranges::move(internal::SymbolsOf(side), std::inserter(doubted, doubted.end()));
    }
  }
  const auto needs_name = [&](const Dim& size) {
    return std::ranges::any_of(internal::SymbolsOf(size), [&](const std::string& symbol) {
      const int source = graph_.symbols.at(symbol).node;
      const bool is_fed_here =
          source >= static_cast<int>(first_node_) && graph_.nodes[source].is_value_dependent();
      return assumes || doubted.contains(symbol) || (is_fed_here && !size.symbol());
    });
  };
  for (Value& result : results) {
    if (!result.ok() || std::ranges::none_of(result.shape(), needs_name)) continue;
    const std::string name = absl::StrCat("shape#", graph_.nodes.size());
    result = BroadcastToSizes(result, ShapeOf(result), {name});
  }
  return results;
}

}  // namespace stillgraph::importer
