// Symbols that stand for long expressions over other symbols. They keep sizes from growing with
// each op, and cost a run nothing but their evaluation when it binds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph::internal {

class DerivedSizes {
 public:
  struct Entry {
    std::string symbol;
    Dim meaning;  // It may use the symbols of earlier entries.
    std::vector<std::string> roots;
  };

  const std::vector<Entry>& entries() const { return entries_; }
  bool contains(std::string_view symbol) const { return by_symbol_.contains(symbol); }

  // False past a limit that keeps the table small.
  bool Add(std::string symbol, const Dim& meaning);
  // The symbol that stands for the Dim, or null.
  const std::string* SymbolFor(const Dim& meaning) const;

  // The symbols that these come down to, none of which is derived. They are sorted and distinct.
  std::vector<std::string> RootsOf(std::vector<std::string> symbols) const;
  // The entries that these symbols need, in order. The search does not go past those that `skips`
  // picks.
  std::vector<int> NeededFor(
      std::vector<std::string> symbols, absl::FunctionRef<bool(const std::string&)> skips =
                                            [](const std::string&) { return false; }) const;

  // The symbol is left unbound if its meaning has no value.
  void Bind(int entry, Bindings& bindings) const;

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, int> by_symbol_;
  absl::flat_hash_map<Dim, int> by_meaning_;
  size_t roots_ = 0;
};

}  // namespace stillgraph::internal
