#include "stillgraph/tools/reference/op_text.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace stillgraph::reference {

std::string InputsText(const internal::OpDef& op) {
  std::vector<std::string> names(op.inputs.begin(), op.inputs.end());
  for (size_t i = names.size() - op.optional_inputs; i < names.size(); ++i) names[i] += "?";
  return absl::StrCat(absl::StrJoin(names, ", "), op.variadic ? "..." : "");
}

std::string OutputsText(const internal::OpDef& op) {
  return absl::StrCat(absl::StrJoin(op.outputs, ", "), op.count_outputs ? "..." : "");
}

std::string_view FieldOf(const internal::AttrDef& attr) {
  constexpr std::string_view kFields[] = {"b",    "i",      "f",     "s",   "dtype",
                                          "ints", "floats", "sizes", "size"};
  return kFields[static_cast<int>(attr.kind)];
}

std::string ValuesText(const internal::AttrDef& attr, std::string_view quote) {
  const std::string values = attr.choices.size() > 0
                                 ? absl::StrJoin(attr.choices, absl::StrCat(quote, ", ", quote))
                                 : std::string(FieldOf(attr));
  return absl::StrCat(quote, values, quote);
}

std::string WithoutLinks(std::string_view markdown) {
  const size_t middle = markdown.find("](");
  const size_t begin = markdown.rfind('[', middle), end = markdown.find(')', middle);
  if (begin == markdown.npos || end == markdown.npos) return std::string(markdown);
  return absl::StrCat(markdown.substr(0, begin), markdown.substr(begin + 1, middle - begin - 1),
                      " (docs/", markdown.substr(middle + 2, end - middle - 1),
                      WithoutLinks(markdown.substr(end + 1)));
}

}  // namespace stillgraph::reference
