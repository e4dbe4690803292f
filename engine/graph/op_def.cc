#include "stillgraph/engine/graph/op_def.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/dim_algebra.h"
#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::internal {
namespace {

std::string_view KindName(AttrKind kind) {
  constexpr std::string_view kNames[] = {
      "a bool (b)",
      "an integer (i)",
      "a float (f)",
      "a string (s)",
      "a dtype (dtype)",
      "a list of integers (ints)",
      "a list of floats (floats)",
      "a list of sizes (ints or dim)",
  };
  return kNames[static_cast<int>(kind)];
}

absl::Status CheckValue(const AttrDef& def, const AttrValue& value) {
  const auto kind = static_cast<AttrKind>(value.index());
  const std::string subject = absl::StrCat("attribute ", Quoted(def.name));
  if (kind != def.kind && !(def.kind == AttrKind::kDims && kind == AttrKind::kInts)) {
    return Invalid(subject, " must be ", KindName(def.kind), ", not ", KindName(kind));
  }
  if (const auto* dtype = std::get_if<DType>(&value); dtype && !IsValid(*dtype)) {
    return Invalid(subject, " is not a valid dtype");
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text && std::ranges::count(def.choices, *text) == 0) {
    return Invalid(subject, " must be one of \"", absl::StrJoin(def.choices, "\", \""), "\", not ",
                   Quoted(*text));
  }
  return absl::OkStatus();
}

}  // namespace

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
    const auto def = std::ranges::find(op.attrs, attr.name, &AttrDef::name);
    if (def == op.attrs.end()) {
      std::vector<std::string_view> known(op.attrs.size());
      std::ranges::transform(op.attrs, known.begin(), &AttrDef::name);
      return Invalid("unknown attribute ", Quoted(attr.name), Suggestion(attr.name, known));
    }
    if (std::ranges::count(attrs, attr.name, &Attr::name) > 1) {
      return Invalid("attribute ", Quoted(attr.name), " is given twice");
    }
    SG_RETURN_IF_ERROR(CheckValue(*def, attr.value));
  }
  for (const AttrDef& def : op.attrs) {
    if (def.required && std::ranges::count(attrs, def.name, &Attr::name) == 0) {
      return Invalid("attribute ", Quoted(def.name), " is required");
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
