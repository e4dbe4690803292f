// The size of a broadcast: a set of sizes that are all equal, but for those that are 1.
#include <algorithm>
#include <numeric>

#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph::internal {
namespace {

// Each pair of members is compared. A graph names a size long before it has so many.
constexpr size_t kMaxMembers = 32;

// The factor, if the Dim is just one of that kind.
const DimFactor* OnlyFactor(const Dim& dim, DimFactor::Kind kind) {
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(dim);
  const bool is_one = terms.size() == 1 && DimAlgebra::Constant(dim) == 0 &&
                      terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return is_one && terms[0].factors[0].kind == kind ? terms[0].factors.data() : nullptr;
}

void AddMembers(const Dim& dim, std::vector<Dim>& members) {
  if (const DimFactor* const broadcast = OnlyFactor(dim, DimFactor::kBroadcast)) {
    AddMembers(broadcast->left, members);
    AddMembers(broadcast->right, members);
  } else if (std::ranges::count(members, dim) == 0) {
    members.push_back(dim);
  }
}

Dim Balanced(absl::Span<const Dim> members) {
  if (members.size() == 1) return members[0];
  const size_t half = members.size() / 2;
  return DimAlgebra::Compound(DimFactor::kBroadcast, Balanced(members.first(half)),
                              Balanced(members.subspan(half)));
}

bool IsNeverOne(const Dim& dim) {
  if (dim.size()) return dim != 1;
  uint64_t common = 0;
  for (const DimTerm& term : DimAlgebra::AllTerms(dim)) {
    const auto bits = static_cast<uint64_t>(term.coefficient);
    common = std::gcd(common, term.coefficient < 0 ? -bits : bits);
  }
  return common > 1 || IsNonNegative(dim - 2);
}

// Whether `capped` is the minimum of `size` and a number above 1.
bool IsCapOf(const Dim& capped, const Dim& size) {
  const DimFactor* const minimum = OnlyFactor(capped, DimFactor::kMinimum);
  return minimum != nullptr && ((minimum->left == size && minimum->right.size() > 1) ||
                                (minimum->right == size && minimum->left.size() > 1));
}

// True if it can be proved that wherever `a` is 1, so is `b`.
bool OneImplies(const Dim& a, const Dim& b) {
  if (IsCapOf(a, b) || IsCapOf(b, a)) return true;
  // A product of symbols is 1 only if they all are, and `n+1` only if n is 0.
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(a);
  const int64_t constant = DimAlgebra::Constant(a);
  if (terms.size() != 1 || terms[0].coefficient != 1 || constant > 1 || constant == INT64_MIN ||
      constant == -INT64_MAX || (constant != 0 && terms[0].factors.size() > 1))
    return false;
  Bindings only;
  for (const DimFactor& factor : terms[0].factors) {
    if (factor.kind != DimFactor::kSymbol) return false;
    only[factor.symbol] = 1 - constant;
  }
  return Evaluate(b, only) == 1;
}

}  // namespace

Dim BroadcastOf(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (!DimAlgebra::IsValid(a) || !DimAlgebra::IsValid(b)) return DimAlgebra::Invalid();
  if (b.size() || a.size()) return b.size() ? b : a;
  if (IsNeverOne(a)) return a;
  if (IsNeverOne(b)) return b;
  std::vector<Dim> members;
  AddMembers(a, members);
  AddMembers(b, members);
  if (members.size() > kMaxMembers) return DimAlgebra::Invalid();
  std::ranges::sort(members, {}, [](const Dim& member) {
    const std::string key = DimAlgebra::Key(member);
    return std::pair(key.size(), key);
  });
  // A member adds nothing if another is 1 only where it is. Of two such, the shorter stays.
  for (size_t i = members.size(); i-- > 0;) {
    const auto covers = [&](const Dim& other) {
      return &other != &members[i] && OneImplies(other, members[i]);
    };
    if (std::ranges::any_of(members, covers)) members.erase(members.begin() + i);
  }
  return Balanced(members);
}

Dim BroadcastStep(const Dim& from, const Dim& to) {
  if (from == to || to == 1 || IsNeverOne(from) || OneImplies(from, to)) return 1;
  return MinOf(from / 2, 1);
}

bool ZeroImplies(const Dim& a, const Dim& b) {
  if (a == b || b == 0 || IsNonNegative(a - 1) || IsNonNegative(a - b)) return true;
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(a);
  if (terms.size() != 1 || DimAlgebra::Constant(a) != 0) return false;
  // A product is 0 only if a factor is, and a broadcast only if a member is.
  return std::ranges::all_of(terms[0].factors, [&](const DimFactor& factor) {
    if (factor.kind == DimFactor::kSymbol) return Substitute(b, {{factor.symbol, 0}}) == 0;
    const Dim alone = DimAlgebra::FromTerms({{1, {factor}}});
    if (b / alone * alone == b) return true;
    return factor.kind != DimFactor::kQuotient && ZeroImplies(factor.left, b) &&
           ZeroImplies(factor.right, b);
  });
}

}  // namespace stillgraph::internal
