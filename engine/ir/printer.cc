#include "stillgraph/engine/ir/printer.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

std::string Format(const prim::Composite::Attribute& attribute) {
  const absl::Overload format{[](const Sizes& list) { return FormatList(list); },
                              [](auto number) { return FormatElement(number); }};
  return absl::StrCat(" ", attribute.name, "=", std::visit(format, attribute.value));
}

// The primitive's name, and those of its parameters that its type does not show.
std::string Operation(const Primitive& primitive) {
  if (const auto* map = primitive.As<prim::Map>()) return std::string(NameOf(map->fn));
  std::string text(primitive.name());
  if (const auto* reduce = primitive.As<prim::Reduce>()) {
    Sizes axes;
    for (int axis = 0; reduce->axes >> axis != 0; ++axis) {
      if (Contains(reduce->axes, axis)) axes.push_back(axis);
    }
    absl::StrAppend(&text, " ", NameOf(reduce->fn), " axes=", FormatList(axes));
  } else if (const auto* view = primitive.As<prim::View>()) {
    absl::StrAppend(&text, " start=", FormatShape(view->start),
                    " source=", FormatList(Sizes(view->source.begin(), view->source.end())),
                    " steps=", FormatShape(view->steps));
  } else if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
    absl::StrAppend(&text, " ",
                    FormatShape(Shape(symbolic->elements.begin(), symbolic->elements.end())));
  } else if (const auto* composite = primitive.As<prim::Composite>()) {
    for (const auto& attribute : composite->attributes) text += Format(attribute);
  }
  return text;
}

}  // namespace

std::string Print(const Program& program, PrimitiveId id) {
  const Primitive& primitive = program[id];
  std::string line = absl::StrCat("%", id, ": ", primitive.type, " = ", Operation(primitive));
  for (const PrimitiveId input : primitive.inputs) absl::StrAppend(&line, " %", input);
  for (const Epilogue::Instruction& step : primitive.epilogue.instructions)
    absl::StrAppend(&line, ", then ", NameOf(step.fn));
  return line;
}

std::string Print(const Program& program) {
  std::string text;
  for (PrimitiveId id = 0; id < program.size(); ++id)
    absl::StrAppend(&text, Print(program, id), "\n");
  text += "return";
  for (const PrimitiveId id : program.outputs) absl::StrAppend(&text, " %", id);
  return text + "\n";
}

}  // namespace stillgraph::internal
