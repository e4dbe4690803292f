// Quotients and minima of Dims: the rules that keep them short, and the proofs that those need.
#include <algorithm>
#include <numeric>

#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph {
namespace internal {
namespace {

// The normal form of a quotient adds up to its divisor to the dividend, which must not overflow.
constexpr int64_t kMaxNormalDivisor = int64_t{1} << 31;

bool IsSingle(const DimTerm& term, DimFactor::Kind kind) {
  return term.factors.size() == 1 && term.factors[0].kind == kind;
}

// The divisor, if the term is a multiple of a quotient by a positive number.
std::optional<int64_t> DivisorOf(const DimTerm& term) {
  if (!IsSingle(term, DimFactor::kQuotient)) return std::nullopt;
  const std::optional<int64_t> divisor = term.factors[0].right.size();
  return divisor > 0 ? divisor : std::nullopt;
}

// The term of the highest degree, and of those the last. That of a product is the product of
// those of its factors, which is what long division relies on.
DimTerm LeadingTerm(const Dim& dim) {
  const std::vector<DimTerm> terms = DimAlgebra::AllTerms(dim);
  return *std::ranges::max_element(terms.rbegin(), terms.rend(), {},
                                   [](const DimTerm& term) { return term.factors.size(); });
}

// The quotient of two polynomials, if there is no remainder.
std::optional<Dim> DivideExactly(Dim rest, const Dim& divisor) {
  const DimTerm leading = LeadingTerm(divisor);
  Dim quotient;
  // Nearly every quotient is shorter than its dividend, and the bound keeps the search short.
  for (size_t left = DimAlgebra::Terms(rest).size() + 1; rest != 0; --left) {
    if (left == 0 || !DimAlgebra::IsValid(rest)) return std::nullopt;
    DimTerm term = LeadingTerm(rest);
    const std::optional<int64_t> coefficient = FloorQuotient(term.coefficient, leading.coefficient);
    if (!coefficient || term.coefficient % leading.coefficient != 0) return std::nullopt;
    term.coefficient = *coefficient;
    for (const DimFactor& factor : leading.factors) {
      const auto found = std::ranges::find(term.factors, factor.key, &DimFactor::key);
      if (found == term.factors.end()) return std::nullopt;
      term.factors.erase(found);
    }
    const Dim part = DimAlgebra::FromTerms({std::move(term)});
    quotient = quotient + part;
    rest = rest - part * divisor;
  }
  return quotient;
}

// The normal form of a quotient by a positive number. All that the divisor divides stands outside,
// and a quotient of a quotient is one. So ceil(n / 4) has one form however it is written, and the
// size after many strided layers is as short as that after one.
Dim QuotientByNumber(const Dim& dividend, int64_t divisor) {
  std::vector<DimTerm> divisible, others;
  int64_t common = divisor;
  for (const DimTerm& term : DimAlgebra::Terms(dividend)) {
    if (term.coefficient % divisor == 0) {
      divisible.push_back({term.coefficient / divisor, term.factors});
    } else {
      others.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const int64_t constant = DimAlgebra::Constant(dividend);
  Dim outside = DimAlgebra::FromTerms(std::move(divisible)) + *FloorQuotient(constant, divisor);
  if (others.empty()) return outside;

  for (DimTerm& term : others) term.coefficient /= common;
  const int64_t remainder = (constant % divisor + divisor) % divisor / common;
  divisor /= common;
  const Dim inside = DimAlgebra::FromTerms(others) + remainder;
  if (others.back().coefficient < 0) return outside - (divisor - 1 - inside) / divisor;
  if (const std::optional<int64_t> inner = DivisorOf(others[0]);
      inner && others.size() == 1 && others[0].coefficient == 1 &&
      *inner <= kMaxNormalDivisor / divisor) {
    return outside + (others[0].factors[0].left + remainder * *inner) / (*inner * divisor);
  }
  return outside + DimAlgebra::Compound(DimFactor::kQuotient, inside, divisor);
}

// The minimum of something and a number.
struct Capped {
  Dim base;
  int64_t cap;
};

std::optional<Capped> AsCapped(const DimTerm& term) {
  if (!IsSingle(term, DimFactor::kMinimum)) return std::nullopt;
  const DimFactor& minimum = term.factors[0];
  if (minimum.left.size()) return Capped{minimum.right, *minimum.left.size()};
  if (minimum.right.size()) return Capped{minimum.left, *minimum.right.size()};
  return std::nullopt;
}

// Merges nested minima, so that the size of a slice of a slice is as short an expression as that of
// one slice.
std::optional<Dim> MergedMinimum(const Dim& dim, int64_t cap) {
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    const std::optional<Capped> inner = AsCapped(term);
    if (!inner) continue;
    const Dim minimum = MinOf(inner->base, inner->cap);
    if (dim == minimum) return MinOf(inner->base, std::min(inner->cap, cap));
    // If `dim` is how far the base, or the base with a higher cap, lies above the inner cap.
    int64_t sum;
    if (term.coefficient != -1 || cap < 0 || __builtin_add_overflow(inner->cap, cap, &sum))
      continue;
    const Dim rest = dim + minimum;
    const auto outer =
        DimAlgebra::Terms(rest).empty() ? std::nullopt : AsCapped(DimAlgebra::Terms(rest)[0]);
    if (rest == inner->base ||
        (outer && outer->cap >= inner->cap && rest == MinOf(inner->base, outer->cap))) {
      return MinOf(rest, sum) - minimum;
    }
  }
  return std::nullopt;
}

// The minimum or quotient by a number that a proof should replace next, or null. Replacing a
// minimum that is added loses nothing. Of the rest the longest goes first, since others may be
// inside it.
const DimTerm* NextToReplace(const Dim& dim) {
  const DimTerm* longest = nullptr;
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    const bool is_minimum = IsSingle(term, DimFactor::kMinimum);
    if (is_minimum && term.coefficient > 0) return &term;
    if (!is_minimum && !DivisorOf(term)) continue;
    if (longest == nullptr || term.factors[0].key.size() > longest->factors[0].key.size())
      longest = &term;
  }
  return longest;
}

// The proof branches at each minimum, so `tries` bounds its cost.
bool ProveNonNegative(const Dim& dim, int& tries) {
  if (dim.size()) return *dim.size() >= 0;
  if (!DimAlgebra::IsValid(dim) || --tries < 0) return false;
  const auto is_size = [&](const DimFactor& factor) {
    return factor.kind == DimFactor::kSymbol ||
           (ProveNonNegative(factor.left, tries) && ProveNonNegative(factor.right, tries));
  };
  const auto is_added = [](const DimTerm& term) { return term.coefficient > 0; };
  const auto has_sizes = [&](const DimTerm& term) {
    return std::ranges::all_of(term.factors, is_size);
  };
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(dim);
  if (DimAlgebra::Constant(dim) >= 0 && std::ranges::all_of(terms, is_added) &&
      std::ranges::all_of(terms, has_sizes)) {
    return true;
  }

  const DimTerm* const term = NextToReplace(dim);
  if (term == nullptr) return false;
  const DimFactor& factor = term->factors[0];
  const Dim rest = dim - DimAlgebra::FromTerms({*term});
  if (const std::optional<int64_t> divisor = DivisorOf(*term)) {
    // k * (x / k) lies between x - (k - 1) and x, and an integer is 0 or more if k times it is
    // above -k.
    const Dim bound = is_added(*term) ? factor.left - (*divisor - 1) : factor.left;
    return ProveNonNegative(rest * *divisor + bound * term->coefficient + (*divisor - 1), tries);
  }
  const auto holds_with = [&](const Dim& side) {
    return ProveNonNegative(rest + side * term->coefficient, tries);
  };
  // A minimum is one of its sides, and is above neither.
  return is_added(*term) ? holds_with(factor.left) && holds_with(factor.right)
                         : holds_with(factor.left) || holds_with(factor.right);
}

// Whether a is at most b at all sizes. No difference with the ends of the range could be formed.
bool IsAtMost(const Dim& a, const Dim& b) {
  if (a.size() && b.size()) return *a.size() <= *b.size();
  return a == INT64_MIN || b == INT64_MAX || IsNonNegative(b - a);
}

}  // namespace

bool IsNonNegative(const Dim& dim) {
  int tries = 64;
  return ProveNonNegative(dim, tries);
}

Dim MinOf(const Dim& a, const Dim& b) {
  if (!DimAlgebra::IsValid(a) || !DimAlgebra::IsValid(b)) return DimAlgebra::Invalid();
  if (IsAtMost(a, b)) return a;
  if (IsAtMost(b, a)) return b;
  if (a.size() || b.size()) {
    if (auto merged = a.size() ? MergedMinimum(b, *a.size()) : MergedMinimum(a, *b.size()))
      return *merged;
  }
  const bool in_order = DimAlgebra::Key(a) < DimAlgebra::Key(b);
  return DimAlgebra::Compound(DimFactor::kMinimum, in_order ? a : b, in_order ? b : a);
}

Dim MaxOf(const Dim& a, const Dim& b) {
  const Dim least = MinOf(a, b);
  if (!DimAlgebra::IsValid(least)) return DimAlgebra::Invalid();
  return least == a ? b : least == b ? a : a + b - least;
}

}  // namespace internal

Dim operator/(const Dim& a, const Dim& b) {
  using internal::DimAlgebra, internal::kMaxNormalDivisor;
  if (!DimAlgebra::IsValid(a) || !DimAlgebra::IsValid(b) || b == 0) return DimAlgebra::Invalid();
  const std::optional<int64_t> number = b.size();
  if (a.size() && number) {
    const std::optional<int64_t> quotient = internal::FloorQuotient(*a.size(), *number);
    return quotient ? Dim(*quotient) : DimAlgebra::Invalid();
  }
  if (number >= -kMaxNormalDivisor && number <= kMaxNormalDivisor)
    return *number < 0 ? (0 - a) / -*number : internal::QuotientByNumber(a, *number);
  if (std::optional<Dim> exact = internal::DivideExactly(a, b)) return *std::move(exact);
  return DimAlgebra::Compound(internal::DimFactor::kQuotient, a, b);
}

}  // namespace stillgraph
