#include "stillgraph/engine/core/dim.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph {
namespace internal {

struct DimExpression {
  // The terms are sorted, and each has factors. There are none if the Dim is invalid.
  std::vector<DimTerm> terms;
  std::string key;
  int depth = 0;  // How deeply quotients and minima are nested.
};

namespace {

// Repeated products and quotients double an expression's length. These bounds stop them long
// before they cost time or stack, and keep a saved Dim within protobuf's limit on nesting.
constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxKeyBytes = 1 << 14;
constexpr int kMaxDepth = 12;

std::optional<int64_t> FloorDivide(int64_t a, int64_t b) {
  if (b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min())) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

bool FactorsBefore(const DimTerm& a, const DimTerm& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, &DimFactor::key,
                                              &DimFactor::key);
}

// The terms, including the constant as a term that has no factors.
std::vector<DimTerm> AllTerms(const Dim& dim) {
  const absl::Span<const DimTerm> symbolic = DimAlgebra::Terms(dim);
  std::vector<DimTerm> terms(symbolic.begin(), symbolic.end());
  if (DimAlgebra::Constant(dim) != 0) terms.push_back({DimAlgebra::Constant(dim), {}});
  return terms;
}

bool BothValid(const Dim& a, const Dim& b) {
  return DimAlgebra::IsValid(a) && DimAlgebra::IsValid(b);
}

// The quotient, if `divisor` divides every term.
std::optional<Dim> DivideExactly(std::vector<DimTerm> terms, const DimTerm& divisor) {
  for (DimTerm& term : terms) {
    const std::optional<int64_t> coefficient = FloorDivide(term.coefficient, divisor.coefficient);
    if (!coefficient || term.coefficient % divisor.coefficient != 0) return std::nullopt;
    term.coefficient = *coefficient;
    for (const DimFactor& factor : divisor.factors) {
      const auto found = std::ranges::find(term.factors, factor.key, &DimFactor::key);
      if (found == term.factors.end()) return std::nullopt;
      term.factors.erase(found);
    }
  }
  return DimAlgebra::FromTerms(std::move(terms));
}

std::string Parenthesised(const Dim& dim) {
  return dim.size() || dim.symbol() ? dim.ToString() : absl::StrCat("(", dim, ")");
}

std::string Format(const DimFactor& factor) {
  if (factor.kind == DimFactor::kSymbol) return factor.symbol;
  if (factor.kind == DimFactor::kMinimum) {
    return absl::StrCat("min(", factor.left, ",", factor.right, ")");
  }
  return absl::StrCat("(", Parenthesised(factor.left), "/", Parenthesised(factor.right), ")");
}

Dim Compound(DimFactor::Kind kind, const Dim& a, const Dim& b) {
  const std::string key = absl::StrCat(
      "(", DimAlgebra::Key(a), kind == DimFactor::kQuotient ? "/" : ",", DimAlgebra::Key(b), ")");
  return DimAlgebra::FromTerms({{1, {{.kind = kind, .key = key, .left = a, .right = b}}}});
}

// The minimum of something and a number.
struct Capped {
  Dim base;
  int64_t cap;
};

std::optional<Capped> AsCapped(const DimTerm& term) {
  if (term.factors.size() != 1 || term.factors[0].kind != DimFactor::kMinimum) return std::nullopt;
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

Dim Rewritten(const Dim& dim, const auto& meanings) {
  if (!DimAlgebra::IsValid(dim)) return dim;
  Dim sum = DimAlgebra::Constant(dim);
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    Dim product = term.coefficient;
    for (const DimFactor& factor : term.factors) {
      if (factor.kind != DimFactor::kSymbol) {
        const Dim a = Rewritten(factor.left, meanings), b = Rewritten(factor.right, meanings);
        product = product * (factor.kind == DimFactor::kQuotient ? a / b : MinOf(a, b));
      } else {
        const auto found = meanings.find(factor.symbol);
        product = product * (found == meanings.end() ? Dim(factor.symbol) : Dim(found->second));
      }
    }
    sum = sum + product;
  }
  return sum;
}

// The proof branches at each minimum, so `tries` bounds its cost.
bool ProveNonNegative(const Dim& dim, int& tries) {
  if (!DimAlgebra::IsValid(dim) || --tries < 0) return false;
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    const DimFactor& first = term.factors[0];
    if (term.factors.size() > 1 || first.kind != DimFactor::kMinimum) continue;
    const Dim rest = dim - DimAlgebra::FromTerms({term});
    const auto holds_with = [&](const Dim& side) {
      return ProveNonNegative(rest + side * term.coefficient, tries);
    };
    // A minimum is one of its sides, and is above neither.
    return term.coefficient < 0 ? holds_with(first.left) || holds_with(first.right)
                                : holds_with(first.left) && holds_with(first.right);
  }
  const auto is_size = [&](const DimFactor& factor) {
    return factor.kind == DimFactor::kSymbol ||
           (ProveNonNegative(factor.left, tries) && ProveNonNegative(factor.right, tries));
  };
  return std::ranges::all_of(AllTerms(dim), [&](const DimTerm& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, is_size);
  });
}

}  // namespace

absl::Span<const DimTerm> DimAlgebra::Terms(const Dim& dim) {
  if (dim.expression_ == nullptr) return {};
  return dim.expression_->terms;
}

Dim DimAlgebra::Invalid() {
  Dim dim;
  dim.expression_ = std::make_shared<DimExpression>(DimExpression{.key = "invalid"});
  return dim;
}

bool DimAlgebra::IsValid(const Dim& dim) { return dim.size() || !Terms(dim).empty(); }

std::string DimAlgebra::Key(const Dim& dim) { return absl::StrCat(dim.constant_, dim.Key()); }

Dim DimAlgebra::FromTerms(std::vector<DimTerm> terms) {
  std::ranges::sort(terms, FactorsBefore);
  Dim dim;
  DimExpression expression;
  for (size_t i = 0; i < terms.size(); ++i) {
    DimTerm& term = terms[i];
    if (i + 1 < terms.size() && !FactorsBefore(term, terms[i + 1])) {
      int64_t& sum = terms[i + 1].coefficient;
      if (__builtin_add_overflow(sum, term.coefficient, &sum)) return Invalid();
    } else if (term.factors.empty()) {
      dim.constant_ = term.coefficient;
    } else if (term.coefficient != 0) {
      absl::StrAppend(&expression.key, "+", term.coefficient);
      for (const DimFactor& factor : term.factors) {
        absl::StrAppend(&expression.key, "*", factor.key);
        for (const Dim* part : {&factor.left, &factor.right}) {
          if (part->size()) continue;
          expression.depth = std::max(expression.depth, part->expression_->depth + 1);
        }
      }
      expression.terms.push_back(std::move(term));
    }
  }
  if (expression.terms.size() > kMaxTerms || expression.key.size() > kMaxKeyBytes ||
      expression.depth > kMaxDepth) {
    return Invalid();
  }
  if (!expression.terms.empty()) {
    dim.expression_ = std::make_shared<DimExpression>(std::move(expression));
  }
  return dim;
}

Dim MinOf(const Dim& a, const Dim& b) {
  if (!BothValid(a, b)) return DimAlgebra::Invalid();
  if (a.size() && b.size()) return std::min(*a.size(), *b.size());
  if (const std::optional<int64_t> excess = (a - b).size()) return *excess < 0 ? a : b;
  if (a.size() || b.size()) {
    if (auto merged = a.size() ? MergedMinimum(b, *a.size()) : MergedMinimum(a, *b.size()))
      return *merged;
  }
  const bool in_order = DimAlgebra::Key(a) < DimAlgebra::Key(b);
  return Compound(DimFactor::kMinimum, in_order ? a : b, in_order ? b : a);
}

std::optional<int64_t> Evaluate(const Dim& dim, const Bindings& bindings) {
  if (!DimAlgebra::IsValid(dim)) return std::nullopt;
  int64_t sum = DimAlgebra::Constant(dim);
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    int64_t product = term.coefficient;
    for (const DimFactor& factor : term.factors) {
      std::optional<int64_t> value;
      if (factor.kind != DimFactor::kSymbol) {
        const std::optional<int64_t> a = Evaluate(factor.left, bindings);
        const std::optional<int64_t> b = Evaluate(factor.right, bindings);
        if (!a || !b) return std::nullopt;
        value = factor.kind == DimFactor::kQuotient ? FloorDivide(*a, *b) : std::min(*a, *b);
      } else if (const auto found = bindings.find(factor.symbol); found != bindings.end()) {
        value = found->second;
      }
      if (!value || __builtin_mul_overflow(product, *value, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
  }
  return sum;
}

Dim Substitute(const Dim& dim, const Bindings& bindings) { return Rewritten(dim, bindings); }

Dim Replace(const Dim& dim, const DimMap& meanings) { return Rewritten(dim, meanings); }

bool IsNonNegative(const Dim& dim) {
  int tries = 64;
  return ProveNonNegative(dim, tries);
}

std::vector<std::string> SymbolsOf(const Dim& dim) {
  std::vector<std::string> symbols;
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    for (const DimFactor& factor : term.factors) {
      if (factor.kind == DimFactor::kSymbol) symbols.push_back(factor.symbol);
      std::ranges::move(SymbolsOf(factor.left), std::back_inserter(symbols));
      std::ranges::move(SymbolsOf(factor.right), std::back_inserter(symbols));
    }
  }
  return symbols;
}

}  // namespace internal

using internal::DimAlgebra;
using internal::DimFactor;
using internal::DimTerm;

Dim::Dim(std::string_view symbol)
    // The length keeps a symbol named "a*b" apart from a product.
    : Dim(DimAlgebra::FromTerms(
          {{1,
            {{.key = absl::StrCat(symbol.size(), ":", symbol), .symbol = std::string(symbol)}}}})) {
}

std::string_view Dim::Key() const {
  return expression_ == nullptr ? std::string_view() : expression_->key;
}

std::optional<std::string_view> Dim::symbol() const {
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(*this);
  if (constant_ != 0 || terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1 || terms[0].factors[0].kind != DimFactor::kSymbol) {
    return std::nullopt;
  }
  return terms[0].factors[0].symbol;
}

std::string Dim::ToString() const {
  if (size()) return absl::StrCat(constant_);
  if (!DimAlgebra::IsValid(*this)) return "invalid";
  std::string text;
  std::vector<DimTerm> terms = internal::AllTerms(*this);
  std::ranges::stable_partition(terms, [](const DimTerm& term) { return term.coefficient > 0; });
  for (const DimTerm& term : terms) {
    std::vector<std::string> parts;
    const bool negated = term.coefficient == -1 && !term.factors.empty();
    if (negated) {
      text += "-";
    } else if (term.coefficient != 1 || term.factors.empty()) {
      parts.push_back(absl::StrCat(term.coefficient));
    }
    for (const DimFactor& factor : term.factors) parts.push_back(internal::Format(factor));
    if (!text.empty() && term.coefficient > 0) text += "+";
    text += absl::StrJoin(parts, "*");
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  int64_t sum;
  if (a.size() && b.size() && !__builtin_add_overflow(a.constant_, b.constant_, &sum)) return sum;
  if (!internal::BothValid(a, b)) return DimAlgebra::Invalid();
  std::vector<DimTerm> terms = internal::AllTerms(a);
  std::ranges::move(internal::AllTerms(b), std::back_inserter(terms));
  return DimAlgebra::FromTerms(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  int64_t product;
  if (a.size() && b.size() && !__builtin_mul_overflow(a.constant_, b.constant_, &product)) {
    return product;
  }
  if (a == 1) return b;
  if (b == 1) return a;
  const std::vector<DimTerm> left = internal::AllTerms(a);
  const std::vector<DimTerm> right = internal::AllTerms(b);
  if (!internal::BothValid(a, b) || left.size() * right.size() > internal::kMaxTerms) {
    return DimAlgebra::Invalid();
  }
  std::vector<DimTerm> terms;
  for (const DimTerm& x : left) {
    for (const DimTerm& y : right) {
      DimTerm& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return DimAlgebra::Invalid();
      }
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), {},
                         &DimFactor::key, &DimFactor::key);
    }
  }
  return DimAlgebra::FromTerms(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (!internal::BothValid(a, b) || b == 0) return DimAlgebra::Invalid();
  if (a.size() && b.size()) {
    const std::optional<int64_t> quotient = internal::FloorDivide(a.constant_, b.constant_);
    return quotient ? Dim(*quotient) : DimAlgebra::Invalid();
  }
  if (const std::vector<DimTerm> divisor = internal::AllTerms(b); divisor.size() == 1) {
    if (auto exact = internal::DivideExactly(internal::AllTerms(a), divisor[0])) return *exact;
  }
  return internal::Compound(DimFactor::kQuotient, a, b);
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ && (a.expression_ == b.expression_ || a.Key() == b.Key());
}

}  // namespace stillgraph
