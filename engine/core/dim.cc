#include "stillgraph/engine/core/dim.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph {
namespace internal {

struct DimExpression {
  // The terms are sorted, and each has factors. There are none if the Dim is invalid.
  std::vector<DimTerm> terms;
  std::string key;
  int depth = 0;  // How deeply its factors are nested.
};

namespace {

// Repeated products and quotients double an expression's length. These bounds stop them long
// before they cost time or stack, and keep a saved Dim within protobuf's limit on nesting.
constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxKeyBytes = 1 << 14;
constexpr int kMaxDepth = 12;

bool FactorsBefore(const DimTerm& a, const DimTerm& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, &DimFactor::key,
                                              &DimFactor::key);
}

std::string Parenthesised(const Dim& dim) {
  return dim.size() || dim.symbol() ? dim.ToString() : absl::StrCat("(", dim, ")");
}

std::string Format(const DimFactor& factor) {
  if (factor.kind == DimFactor::kSymbol) return factor.symbol;
  if (factor.kind != DimFactor::kQuotient) {
    return absl::StrCat(factor.kind == DimFactor::kMinimum ? "min(" : "broadcast(", factor.left,
                        ",", factor.right, ")");
  }
  return absl::StrCat("(", Parenthesised(factor.left), "/", Parenthesised(factor.right), ")");
}

Dim Rewritten(const Dim& dim, const auto& meanings) {
  if (!DimAlgebra::IsValid(dim)) return dim;
  Dim sum = DimAlgebra::Constant(dim);
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    Dim product = term.coefficient;
    for (const DimFactor& factor : term.factors) {
      if (factor.kind != DimFactor::kSymbol) {
        const Dim a = Rewritten(factor.left, meanings), b = Rewritten(factor.right, meanings);
        product = product * Combined(factor.kind, a, b);
      } else {
        const auto found = meanings.find(factor.symbol);
        product = product * (found == meanings.end() ? Dim(factor.symbol) : Dim(found->second));
      }
    }
    sum = sum + product;
  }
  return sum;
}

std::optional<int64_t> Computed(DimFactor::Kind kind, int64_t a, int64_t b) {
  if (kind == DimFactor::kQuotient) return FloorQuotient(a, b);
  if (kind == DimFactor::kMinimum) return std::min(a, b);
  return a == 1 ? b : b == 1 ? a : std::max(a, b);
}

// Each level of nesting counts for more than the one above it.
int Weight(const Dim& dim, int level) {
  int weight = 0;
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    for (const DimFactor& factor : term.factors)
      weight += level + Weight(factor.left, level + 1) + Weight(factor.right, level + 1);
  }
  return weight;
}

}  // namespace

bool IsLong(const Dim& dim) {
  // That is 48 symbols side by side, or about six nested minima of two.
  constexpr int kMaxWeight = 48;
  return Weight(dim, 1) > kMaxWeight;
}

Dim Combined(DimFactor::Kind kind, const Dim& a, const Dim& b) {
  if (kind == DimFactor::kQuotient) return a / b;
  return kind == DimFactor::kMinimum ? MinOf(a, b) : BroadcastOf(a, b);
}

Dim DimAlgebra::Compound(DimFactor::Kind kind, const Dim& left, const Dim& right) {
  const std::string_view sign = kind == DimFactor::kQuotient  ? "/"
                                : kind == DimFactor::kMinimum ? ","
                                                              : "|";
  const std::string key = absl::StrCat("(", Key(left), sign, Key(right), ")");
  return FromTerms({{1, {{.kind = kind, .key = key, .left = left, .right = right}}}});
}

absl::Span<const DimTerm> DimAlgebra::Terms(const Dim& dim) {
  if (dim.expression_ == nullptr) return {};
  return dim.expression_->terms;
}

std::vector<DimTerm> DimAlgebra::AllTerms(const Dim& dim) {
  std::vector<DimTerm> terms(Terms(dim).begin(), Terms(dim).end());
  if (dim.constant_ != 0) terms.push_back({dim.constant_, {}});
  return terms;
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

std::optional<int64_t> Evaluate(const Dim& dim, const Bindings& bindings) {
  if (!DimAlgebra::IsValid(dim)) return std::nullopt;
  // Only the whole must fit 64 bits, since a maximum is written as x + y - min(x, y).
  __int128_t sum = DimAlgebra::Constant(dim);
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    int64_t product = 1;
    for (const DimFactor& factor : term.factors) {
      std::optional<int64_t> value;
      if (factor.kind != DimFactor::kSymbol) {
        const std::optional<int64_t> a = Evaluate(factor.left, bindings);
        const std::optional<int64_t> b = Evaluate(factor.right, bindings);
        if (!a || !b) return std::nullopt;
        value = Computed(factor.kind, *a, *b);
      } else if (const auto found = bindings.find(factor.symbol); found != bindings.end()) {
        value = found->second;
      }
      if (!value || __builtin_mul_overflow(product, *value, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, __int128_t{product} * term.coefficient, &sum))
      return std::nullopt;
  }
  const auto narrow = static_cast<int64_t>(sum);
  return narrow == sum ? std::optional(narrow) : std::nullopt;
}

Dim Substitute(const Dim& dim, const Bindings& bindings) { return Rewritten(dim, bindings); }

Dim Replace(const Dim& dim, const DimMap& meanings) { return Rewritten(dim, meanings); }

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
  std::vector<DimTerm> terms = DimAlgebra::AllTerms(*this);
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
  if (!DimAlgebra::IsValid(a) || !DimAlgebra::IsValid(b)) return DimAlgebra::Invalid();
  std::vector<DimTerm> terms = DimAlgebra::AllTerms(a);
  std::ranges::move(DimAlgebra::AllTerms(b), std::back_inserter(terms));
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
  const std::vector<DimTerm> left = DimAlgebra::AllTerms(a);
  const std::vector<DimTerm> right = DimAlgebra::AllTerms(b);
  if (!DimAlgebra::IsValid(a) || !DimAlgebra::IsValid(b) ||
      left.size() * right.size() > internal::kMaxTerms) {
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

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ && (a.expression_ == b.expression_ || a.Key() == b.Key());
}

}  // namespace stillgraph
