#include "stillgraph/engine/runtime/internal/feeds.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/match_type.h"

namespace stillgraph::internal {

Feeds::Feeds(const Compilation& compilation)
    : compilation_(compilation),
      tensors_(compilation.placeholders.size()),
      layouts_(tensors_.size()) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    for (const Dim& dim : compilation.placeholder(i).type.shape) {
      std::ranges::move(SymbolsOf(dim), std::back_inserter(symbols_));
      has_expressions_ |= !dim.size() && !dim.symbol();
    }
  }
  std::ranges::sort(symbols_);
  symbols_.erase(std::ranges::unique(symbols_).begin(), symbols_.end());
}

absl::Status Feeds::Bind(Bindings& bindings) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = *tensors_[i];
    // A misspelt name must not quietly select a default.
    if (TensorAccess::IsMistake(tensor)) return NullFeed(compilation_.placeholder(i).name, tensor);
    if (tensor.is_null() && !compilation_.optional[i])
      return MissingFeed(compilation_.placeholder(i));
    if (!tensor.is_null() && !compilation_.IsOnDevice(tensor)) {
      return Invalid("feed ", Quoted(compilation_.placeholder(i).name), ": ",
                     compilation_.WrongPlace(tensor),
                     "; ToDevice copies it, and so does an Executor");
    }
    layouts_[i] = {tensor.dtype(), tensor.sizes(), tensor.strides(), tensor.is_null()};
  }
  for (const std::string& symbol : symbols_) bindings[symbol] = kUnbound;
  // An expression may have to wait for a later feed, so the rounds go on until one binds nothing.
  for (ptrdiff_t unbound = std::ssize(symbols_);;) {
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (tensors_[i]->is_null()) continue;
      const absl::Status status =
          MatchType(compilation_.placeholder(i).type, *tensors_[i], bindings);
      if (!status.ok()) return DescribeMismatch(i, status);
    }
    if (!has_expressions_) return absl::OkStatus();
    const ptrdiff_t left = std::ranges::count(
        symbols_, kUnbound, [&](const std::string& symbol) { return bindings.at(symbol); });
    if (std::exchange(unbound, left) == left) return absl::OkStatus();
  }
}

absl::Status Feeds::RequireBound(absl::Span<const std::string> symbols,
                                 const Bindings& bindings) const {
  for (const std::string& symbol : symbols) {
    if (const auto found = bindings.find(symbol); found != bindings.end() && found->second >= 0)
      continue;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const PlaceholderInfo& placeholder = compilation_.placeholder(i);
      const auto has_it = [&](const Dim& dim) {
        return std::ranges::count(SymbolsOf(dim), symbol);
      };
      if (tensors_[i]->is_null() && std::ranges::any_of(placeholder.type.shape, has_it))
        return MissingFeed(placeholder);
    }
    return Invalid("the sizes of the feeds do not tell that of ", Quoted(symbol),
                   "; give a placeholder that symbol alone");
  }
  return absl::OkStatus();
}

absl::Status Feeds::DescribeMismatch(size_t i, const absl::Status& status) const {
  const auto type_of = [&](size_t input) { return compilation_.placeholder(input).type; };
  const auto subject = [&](size_t input) {
    const bool fed = tensors_[input] != &compilation_.defaults[input];
    return (fed ? "feed " : "the default of ") + Quoted(compilation_.placeholder(input).name);
  };
  // If the tensor would do on its own, name the earlier one that it disagrees with.
  Bindings alone;
  for (size_t other = 0; other < i && MatchType(type_of(i), *tensors_[i], alone).ok(); ++other) {
    if (tensors_[other]->is_null() || MatchType(type_of(other), *tensors_[other], alone).ok())
      continue;
    return Invalid(subject(i), ": ", status.message(), "; ", subject(other), " is ",
                   tensors_[other]->type());
  }
  return Within(subject(i), status);
}

absl::StatusOr<std::vector<Tensor>> Feeds::StandIns(
    absl::Span<const std::pair<std::string_view, int64_t>> sizes) const {
  std::vector<std::string_view> known;
  for (const auto& [symbol, source] : compilation_.graph->symbols) {
    if (source.placeholder >= 0) known.push_back(symbol);
  }
  std::ranges::sort(known);
  Bindings bindings;
  for (const auto& [symbol, size] : sizes) {
    if (std::ranges::count(known, symbol) == 0) {
      return absl::NotFoundError(
          absl::StrCat("unknown symbol ", Quoted(symbol), Suggestion(symbol, known)));
    }
    if (!bindings.emplace(symbol, size).second)
      return Invalid("symbol ", Quoted(symbol), " is given twice");
  }
  std::vector<Tensor> feeds(compilation_.feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    const PlaceholderInfo& placeholder = compilation_.placeholder(i);
    const std::string subject = "feed " + Quoted(placeholder.name);
    const std::optional<Sizes> own = Evaluate(placeholder.type.shape, bindings);
    if (!own && !placeholder.default_value.is_null()) continue;
    if (!own) {
      return Invalid(subject, " needs a size for each symbol of ",
                     FormatShape(Substitute(placeholder.type.shape, bindings)));
    }
    static constexpr uint64_t kNothing = 0;
    SG_ASSIGN_OR_RETURN(feeds[i],
                        Within(subject, Tensor::Wrap(placeholder.type.dtype, &kNothing, *own)));
    TensorAccess::SetWhere(feeds[i], compilation_.device.accelerator());
  }
  return feeds;
}

absl::Status NullFeed(std::string_view name, const Tensor& tensor) {
  return Invalid("feed ", Quoted(name), " is the null tensor", TensorAccess::WhyNull(tensor));
}

absl::Status WrongCount(absl::Span<const std::string> names, std::string_view noun, size_t given) {
  return Invalid("expected ", Counted(names.size(), noun), " (", absl::StrJoin(names, ", "),
                 "), got ", given);
}

}  // namespace stillgraph::internal
