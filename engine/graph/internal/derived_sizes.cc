#include "stillgraph/engine/graph/internal/derived_sizes.h"

#include <algorithm>
#include <set>

namespace stillgraph::internal {

bool DerivedSizes::Add(std::string symbol, const Dim& meaning) {
  constexpr size_t kMaxRoots = 1 << 20;
  std::vector<std::string> roots = RootsOf(SymbolsOf(meaning));
  if (roots_ + roots.size() > kMaxRoots) return false;
  roots_ += roots.size();
  by_symbol_[symbol] = by_meaning_[meaning] = static_cast<int>(entries_.size());
  entries_.push_back({std::move(symbol), meaning, std::move(roots)});
  return true;
}

const std::string* DerivedSizes::SymbolFor(const Dim& meaning) const {
  const auto found = by_meaning_.find(meaning);
  return found == by_meaning_.end() ? nullptr : &entries_[found->second].symbol;
}

std::vector<std::string> DerivedSizes::RootsOf(std::vector<std::string> symbols) const {
  std::set<std::string> roots;
  for (std::string& symbol : symbols) {
    if (const auto found = by_symbol_.find(symbol); found != by_symbol_.end()) {
      roots.insert(entries_[found->second].roots.begin(), entries_[found->second].roots.end());
    } else {
      roots.insert(std::move(symbol));
    }
  }
  return {roots.begin(), roots.end()};
}

std::vector<int> DerivedSizes::NeededFor(std::vector<std::string> symbols,
                                         absl::FunctionRef<bool(const std::string&)> skips) const {
  std::set<int> needed;
  while (!symbols.empty()) {
    const auto found = by_symbol_.find(symbols.back());
    symbols.pop_back();
    if (found == by_symbol_.end() || skips(found->first) || !needed.insert(found->second).second)
      continue;
    std::ranges::move(SymbolsOf(entries_[found->second].meaning), std::back_inserter(symbols));
  }
  return {needed.begin(), needed.end()};
}

void DerivedSizes::Bind(int entry, Bindings& bindings) const {
  if (const std::optional<int64_t> size = Evaluate(entries_[entry].meaning, bindings)) {
    bindings[entries_[entry].symbol] = *size;
  } else {
    bindings.erase(entries_[entry].symbol);
  }
}

}  // namespace stillgraph::internal
