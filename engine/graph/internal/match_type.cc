#include "stillgraph/engine/graph/internal/match_type.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

bool HasUnbound(const DimTerm& term, const Bindings& bindings) {
  const auto has_unbound = [&](const Dim& dim) {
    return std::ranges::any_of(DimAlgebra::Terms(dim),
                               [&](const DimTerm& inner) { return HasUnbound(inner, bindings); });
  };
  return std::ranges::any_of(term.factors, [&](const DimFactor& factor) {
    if (factor.kind != DimFactor::kSymbol)
      return has_unbound(factor.left) || has_unbound(factor.right);
    const auto found = bindings.find(factor.symbol);
    return found == bindings.end() || found->second == kUnbound;
  });
}

// False if the expression cannot have that size.
bool Solve(const Dim& dim, int64_t size, Bindings& bindings) {
  const DimTerm* open = nullptr;
  for (const DimTerm& term : DimAlgebra::Terms(dim)) {
    if (!HasUnbound(term, bindings)) continue;
    if (open != nullptr || term.factors.size() > 1 || term.factors[0].kind != DimFactor::kSymbol)
      return true;
    open = &term;
  }
  if (open == nullptr) return Evaluate(dim, bindings) == size;
  int64_t& unknown = bindings[open->factors[0].symbol] = 0;
  const std::optional<int64_t> rest = Evaluate(dim, bindings);
  int64_t lack = 0;
  const bool has_lack = rest && !__builtin_sub_overflow(size, *rest, &lack);
  unknown = has_lack ? FloorQuotient(lack, open->coefficient).value_or(kUnbound) : kUnbound;
  if (unknown >= 0 && lack % open->coefficient == 0) return true;
  unknown = kUnbound;
  return false;
}

}  // namespace

absl::Status MatchType(const TensorType& type, const Tensor& tensor, Bindings& bindings) {
  const auto mismatch = [&](const auto&... reason) {
    return Invalid("expected ", type, ", got ", tensor.type(), reason...);
  };
  if (tensor.dtype() != type.dtype || tensor.rank() != type.shape.size()) return mismatch();
  bool has_expressions = false;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = tensor.sizes()[axis];
    if (const std::optional<std::string_view> symbol = type.shape[axis].symbol()) {
      int64_t& bound = bindings.try_emplace(*symbol, size).first->second;
      if (bound == kUnbound) bound = size;
      if (bound != size) return mismatch(": ", *symbol, " cannot be both ", bound, " and ", size);
    } else if (!type.shape[axis].size()) {
      has_expressions = true;
    } else if (type.shape[axis] != size) {
      return mismatch();
    }
  }
  for (int axis = 0; has_expressions && axis < tensor.rank(); ++axis) {
    const Dim& dim = type.shape[axis];
    const int64_t size = tensor.sizes()[axis];
    if (Solve(dim, size, bindings)) continue;
    const bool is_bound = std::ranges::none_of(
        DimAlgebra::Terms(dim), [&](const DimTerm& term) { return HasUnbound(term, bindings); });
    const std::optional<int64_t> own = is_bound ? Evaluate(dim, bindings) : std::nullopt;
    return own ? mismatch(": ", dim, " cannot be both ", *own, " and ", size)
               : mismatch(": ", dim, " cannot be ", size);
  }
  return absl::OkStatus();
}

PlaceholderInfo Sized(PlaceholderInfo placeholder, const Bindings& sizes) {
  placeholder.type.shape = Substitute(placeholder.type.shape, sizes);
  // A default of another size could never be used.
  if (Bindings ignored; !MatchType(placeholder.type, placeholder.default_value, ignored).ok()) {
    placeholder.default_value = {};
  }
  return placeholder;
}

}  // namespace stillgraph::internal
