#include "stillgraph/engine/graph/internal/op_def.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {

std::string_view NameOf(AttrKind kind) {
  constexpr std::string_view kNames[] = {
      "a bool (b)",
      "an integer (i)",
      "a float (f)",
      "a string (s)",
      "a dtype (dtype)",
      "a list of integers (ints)",
      "a list of floats (floats)",
      "a list of sizes (ints or dim)",
      "a size (i or one dim)",
  };
  return kNames[static_cast<int>(kind)];
}

namespace {

bool Accepts(AttrKind kind, const AttrValue& value) {
  const auto given = static_cast<AttrKind>(value.index());
  if (kind == AttrKind::kSize && given == AttrKind::kDims) {
    return std::get<std::vector<Dim>>(value).size() == 1;
  }
  // A file cannot say of which kind an empty list is.
  if (kind == AttrKind::kFloats && given == AttrKind::kInts)
    return std::get<std::vector<int64_t>>(value).empty();
  return given == kind || (given == AttrKind::kInts && kind == AttrKind::kDims) ||
         (given == AttrKind::kInt && (kind == AttrKind::kFloat || kind == AttrKind::kSize));
}

absl::Status CheckValue(const AttrDef& def, const AttrValue& value) {
  const auto kind = static_cast<AttrKind>(value.index());
  const std::string subject = absl::StrCat("attribute ", Quoted(def.name));
  if (!Accepts(def.kind, value)) {
    return Invalid(subject, " must be ", NameOf(def.kind), ", not ", NameOf(kind));
  }
  if (const auto* dtype = std::get_if<DType>(&value); dtype && !IsValid(*dtype)) {
    return Invalid(subject, " is not a valid dtype");
  }
  if (const auto* dims = std::get_if<std::vector<Dim>>(&value);
      dims && !std::ranges::all_of(*dims, DimAlgebra::IsValid)) {
    return Invalid(subject, " has a size that overflows, divides by zero or is too complex");
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text && def.choices.size() > 0 && std::ranges::count(def.choices, *text) == 0) {
    return Invalid(subject, " must be one of \"", absl::StrJoin(def.choices, "\", \""), "\", not ",
                   Quoted(*text));
  }
  return absl::OkStatus();
}

}  // namespace

std::string OpDef::InputName(size_t i) const {
  const NameList names = input_names();
  if (!variadic || i + 1 < names.size()) return std::string(names[i]);
  return absl::StrCat(names.back(), "[", i + 1 - names.size(), "]");
}

std::vector<Attr> Flags(std::initializer_list<std::pair<std::string_view, bool>> flags,
                        std::vector<Attr> others) {
  for (const auto& [name, set] : flags) {
    if (set) others.push_back({std::string(name), true});
  }
  return others;
}

Attr SizeAttr(std::string name, const Dim& size) {
  if (size.size()) return {std::move(name), *size.size()};
  return {std::move(name), std::vector{size}};
}

Attr SizesAttr(std::string name, absl::Span<const Dim> sizes) {
  if (const std::optional<Sizes> numbers = Evaluate(sizes, {})) {
    return {std::move(name), std::vector<int64_t>(numbers->begin(), numbers->end())};
  }
  return {std::move(name), std::vector<Dim>(sizes.begin(), sizes.end())};
}

std::vector<std::string> SymbolsOf(absl::Span<const Attr> attrs) {
  std::vector<std::string> symbols;
  for (const Attr& attr : attrs) {
    const auto* dims = std::get_if<std::vector<Dim>>(&attr.value);
    if (dims == nullptr) continue;
    for (const Dim& dim : *dims) std::ranges::move(SymbolsOf(dim), std::back_inserter(symbols));
  }
  return symbols;
}

absl::Status CheckAttrs(const OpDef& op, absl::Span<const Attr> attrs) {
  for (const Attr& attr : attrs) {
    const absl::Span<const AttrDef> defs = op.attr_defs();
    const auto def = std::ranges::find(defs, attr.name, &AttrDef::name);
    if (def == defs.end()) {
      std::vector<std::string_view> known(op.attr_defs().size());
      std::ranges::transform(op.attr_defs(), known.begin(), &AttrDef::name);
      return Invalid("unknown attribute ", Quoted(attr.name), Suggestion(attr.name, known));
    }
    if (std::ranges::count(attrs, attr.name, &Attr::name) > 1) {
      return Invalid("attribute ", Quoted(attr.name), " is given twice");
    }
    SG_RETURN_IF_ERROR(CheckValue(*def, attr.value));
  }
  for (const AttrDef& def : op.attr_defs()) {
    if (def.required && std::ranges::count(attrs, def.name, &Attr::name) == 0) {
      return Invalid("attribute ", Quoted(def.name), " is required");
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
