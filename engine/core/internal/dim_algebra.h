// The inside of a Dim, for the parts of the engine that evaluate, rewrite or save one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/dim.h"

namespace stillgraph::internal {

// The sizes that symbols have in one run.
using Bindings = absl::flat_hash_map<std::string, int64_t>;

// A symbol, or a quotient, minimum or broadcast that does not simplify.
struct DimFactor {
  enum Kind : uint8_t { kSymbol, kQuotient, kMinimum, kBroadcast };

  Kind kind = kSymbol;
  std::string key;  // A text that is equal for equal factors, and by which factors are sorted.
  std::string symbol;
  Dim left, right;
};

struct DimTerm {
  int64_t coefficient;
  std::vector<DimFactor> factors;  // Sorted.
};

struct DimAlgebra {
  // A Dim is its constant plus the sum of its terms.
  static int64_t Constant(const Dim& dim) { return dim.constant_; }
  static absl::Span<const DimTerm> Terms(const Dim& dim);
  // The same, and the constant as a last term that has no factors.
  static std::vector<DimTerm> AllTerms(const Dim& dim);
  static Dim FromTerms(std::vector<DimTerm> terms);
  // The one factor, just as it is given.
  static Dim Compound(DimFactor::Kind kind, const Dim& left, const Dim& right);
  static Dim Invalid();
  static bool IsValid(const Dim& dim);
  static std::string Key(const Dim& dim);
};

// These take each symbol to be 0 or more, as sizes are.
Dim MinOf(const Dim& a, const Dim& b);
Dim MaxOf(const Dim& a, const Dim& b);

// The size of a broadcast of two sizes, which the caller requires to be equal unless one is 1.
Dim BroadcastOf(const Dim& a, const Dim& b);
// The step along an axis of size `from` that is broadcast to `to`: 0 where it is stretched, and
// otherwise 1.
Dim BroadcastStep(const Dim& from, const Dim& to);

// The quotient, minimum or broadcast, in its normal form.
Dim Combined(DimFactor::Kind kind, const Dim& a, const Dim& b);

// True if it can be proved that wherever `a` is 0, so is `b`.
bool ZeroImplies(const Dim& a, const Dim& b);

// Whether it is so long or deep that a few more ops could make it invalid.
bool IsLong(const Dim& dim);

// Nothing if it overflows or divides by zero.
inline std::optional<int64_t> FloorQuotient(int64_t a, int64_t b) {
  if (b == 0 || (b == -1 && a == INT64_MIN)) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Nothing if a symbol is unbound, or the arithmetic overflows or divides by zero.
std::optional<int64_t> Evaluate(const Dim& dim, const Bindings& bindings);

// Replaces the symbols that are bound, and keeps the others.
Dim Substitute(const Dim& dim, const Bindings& bindings);

// The same, for symbols that stand for other Dims.
using DimMap = absl::flat_hash_map<std::string, Dim>;
Dim Replace(const Dim& dim, const DimMap& meanings);

// True if it can be proved to be 0 or more whenever its symbols are, as sizes are.
bool IsNonNegative(const Dim& dim);

// May hold repeats.
std::vector<std::string> SymbolsOf(const Dim& dim);

}  // namespace stillgraph::internal
