#include "stillgraph/engine/core/named_tensors.h"

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph {

Tensor NamedTensors::operator[](std::string_view name) const {
  for (const auto& [own, tensor] : entries_) {
    if (own == name) return tensor;
  }
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const auto& [own, tensor] : entries_) names.push_back(own);
  return internal::TensorAccess::Null(absl::StrCat("no tensor is named ", internal::Quoted(name),
                                                   internal::Suggestion(name, names)));
}

}  // namespace stillgraph
