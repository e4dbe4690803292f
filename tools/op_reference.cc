// Prints docs/ops.md from the registry.
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/reference/op_text.h"

namespace stillgraph::internal {
namespace {

constexpr char kIntroduction[] = R"(# Ops

<!-- Generated: tools/bazel run //tools:op_reference > docs/ops.md -->

An op has the same name in a graph file and in C++, where its attributes are arguments or the fields
of an options struct, and its strings are enums. Operands broadcast, and a negative axis counts from
the end. [op-rules.md](op-rules.md) has the longer rules of single ops, and
[numerics.md](numerics.md) those for dtypes and NaN that all share. [support.md](support.md) says
which device runs what.

An input with a `?` may be left out, and an attribute in bold may not. An attribute is followed by
the field that holds it in a file, or by its choices, of which the first is the default. A `size` is
an `i` or one `dim`, and `sizes` are `ints` or `dim`s. Other defaults are in brackets; a `b` is false.
)";

std::string Attributes(const OpDef& op) {
  return absl::StrJoin(op.attrs, "; ", [&](std::string* out, const AttrDef& attr) {
    const std::string_view bold = attr.required ? "**" : "";
    absl::StrAppend(out, bold, attr.name, bold, ": ", reference::ValuesText(attr, "`"));
  });
}

void Print(const OpFamily& family) {
  std::cout << "\n## " << family.title << "\n\nIn `ops/" << family.header << "`. " << family.doc
            << "\n\n| Op | Inputs | Attributes | Outputs | Gives |\n|---|---|---|---|---|\n";
  for (const OpDef* op : family.ops()) {
    std::cout << absl::StrCat("| `", op->name, "` | ", reference::InputsText(*op), " | ",
                              Attributes(*op), " | ", reference::OutputsText(*op), " | ",
                              absl::StrReplaceAll(op->doc, {{"|", "\\|"}}), " |\n");
  }
}

}  // namespace
}  // namespace stillgraph::internal

int main() {
  std::cout << stillgraph::internal::kIntroduction;
  for (const auto& family : stillgraph::internal::OpFamilies()) stillgraph::internal::Print(family);
}
