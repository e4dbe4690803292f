#include "stillgraph/tools/reference/support_text.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::reference {
namespace {

using internal::kAllDTypes;

// A whole class goes by its name.
std::string Listed(const DTypes& dtypes, std::string_view separator) {
  const auto has_all = [&](bool (*is_member)(DType)) {
    return std::ranges::count_if(dtypes, is_member) == std::ranges::count_if(kAllDTypes, is_member);
  };
  std::vector<std::string_view> words;
  for (const DType dtype : dtypes) {
    const std::string_view word = IsInteger(dtype) && has_all(IsInteger) ? "ints"
                                  : IsFloat(dtype) && has_all(IsFloat)   ? "floats"
                                                                         : DTypeName(dtype);
    if (words.empty() || words.back() != word) words.push_back(word);
  }
  return absl::StrJoin(words, separator);
}

// By what `part` has or by what it lacks, whichever is shorter.
std::string Share(const DTypes& part, absl::Span<const DType> whole, std::string_view prefix) {
  if (part.empty()) return "none";
  DTypes rest;
  std::ranges::set_difference(whole, part, std::back_inserter(rest));
  const std::string has = absl::StrCat(prefix, Listed(part, " "));
  const std::string lacks = "not " + Listed(rest, " or ");
  return lacks.size() < has.size() ? lacks : has;
}

}  // namespace

std::string DTypesText(const DTypes& dtypes) {
  return dtypes.size() == std::size(kAllDTypes) ? "any" : Share(dtypes, kAllDTypes, "");
}

std::vector<std::string> CellsOf(const OpSupport& support) {
  std::vector<std::string> cells = {DTypesText(support.accepted)};
  for (const Support& runner : support.runners) {
    cells.push_back(runner.dtypes == support.accepted
                        ? "all"
                        : Share(runner.dtypes, support.accepted, "only "));
  }
  return cells;
}

std::string RefusalText(const Refusal& refusal) {
  return absl::StrCat(Listed(refusal.dtypes, " "), ": ", refusal.reason);
}

}  // namespace stillgraph::reference
