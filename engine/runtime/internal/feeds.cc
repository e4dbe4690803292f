#include "stillgraph/engine/runtime/internal/feeds.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::internal {

Feeds::Feeds(const Compilation& compilation)
    : compilation_(compilation),
      tensors_(compilation.placeholders.size()),
      layouts_(tensors_.size()) {}

absl::Status Feeds::Bind(Bindings& bindings) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = *tensors_[i];
    if (tensor.is_null()) return MissingFeed(compilation_.placeholder(i));
    if (!compilation_.IsOnDevice(tensor)) {
      return Invalid("feed ", Quoted(compilation_.placeholder(i).name), ": ",
                     compilation_.WrongPlace(tensor),
                     "; ToDevice copies it, and so does an Executor");
    }
    const TensorType& type = compilation_.placeholder(i).type;
    for (size_t axis = 0; axis < std::min<size_t>(tensor.rank(), type.shape.size()); ++axis) {
      if (const auto symbol = type.shape[axis].symbol()) bindings[*symbol] = tensor.sizes()[axis];
    }
  }
  // A symbol that was given two sizes now has the last, which the first does not match.
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = *tensors_[i];
    if (!MatchType(compilation_.placeholder(i).type, tensor, bindings).ok())
      return DescribeMismatch();
    layouts_[i] = {tensor.dtype(), tensor.sizes(), tensor.strides()};
  }
  return absl::OkStatus();
}

absl::Status Feeds::DescribeMismatch() const {
  const auto type_of = [&](size_t input) { return compilation_.placeholder(input).type; };
  const auto subject = [&](size_t input) {
    const bool fed = tensors_[input] != &compilation_.defaults[input];
    return (fed ? "feed " : "the default of ") + Quoted(compilation_.placeholder(input).name);
  };
  Bindings bindings;
  size_t i = 0;
  absl::Status status;
  while ((status = MatchType(type_of(i), *tensors_[i], bindings)).ok()) ++i;
  // If the tensor would do on its own, name the earlier one that it disagrees with.
  Bindings alone;
  for (size_t other = 0; other < i && MatchType(type_of(i), *tensors_[i], alone).ok(); ++other) {
    if (MatchType(type_of(other), *tensors_[other], alone).ok()) continue;
    return Invalid(subject(i), ": ", status.message(), "; ", subject(other), " is ",
                   tensors_[other]->type());
  }
  return Within(subject(i), status);
}

absl::StatusOr<std::vector<Tensor>> Feeds::StandIns(
    absl::Span<const std::pair<std::string_view, int64_t>> sizes) const {
  std::vector<std::string_view> known;
  for (const PlaceholderInfo& placeholder : compilation_.graph->placeholders) {
    for (const Dim& dim : placeholder.type.shape) {
      if (dim.symbol() && std::ranges::count(known, *dim.symbol()) == 0)
        known.push_back(*dim.symbol());
    }
  }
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

absl::Status WrongCount(absl::Span<const std::string> names, std::string_view noun, size_t given) {
  return Invalid("expected ", Counted(names.size(), noun), " (", absl::StrJoin(names, ", "),
                 "), got ", given);
}

}  // namespace stillgraph::internal
