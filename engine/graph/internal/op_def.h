// What defines an op: its inputs, outputs and attributes, and its lowering to primitives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/short_list.h"
#include "stillgraph/engine/ir/emitter.h"

namespace stillgraph::internal {

class Lowering;

// All but the last are in the order of AttrValue's alternatives.
enum class AttrKind : uint8_t {
  kBool,
  kInt,
  kFloat,  // Takes an int as well.
  kString,
  kDType,
  kInts,
  kFloats,
  kDims,  // Takes ints as well.
  kSize,  // An int, or a list of one Dim.
};

// "a bool (b)".
std::string_view NameOf(AttrKind kind);

using AttrValue = std::variant<bool, int64_t, double, std::string, DType, std::vector<int64_t>,
                               std::vector<double>, std::vector<Dim>>;

struct Attr {
  std::string name;
  AttrValue value;
};

struct AttrDef {
  std::string_view name;
  AttrKind kind;
  bool required = false;
  // What a string may be, if not any. The first is the default; the order is that of the op's enum.
  ShortList<std::string_view, 5> choices;
};

// What a lowering returns: an Expr for each output.
struct Outputs : absl::InlinedVector<Expr, 4> {
  using InlinedVector::InlinedVector;
  Outputs(Expr only) : InlinedVector{only} {}
};

// What a CustomOp has in place of the lists of an OpDef, which cannot be made at run time.
struct CustomSignature : std::enable_shared_from_this<CustomSignature> {
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttrDef> attrs;
};

// Each standard one is a constexpr variable, so ops need no initialisation at start-up.
struct OpDef {
  using NameList = absl::Span<const std::string_view>;

  NameList input_names() const { return custom ? NameList(custom->inputs) : NameList(inputs); }
  NameList output_names() const { return custom ? NameList(custom->outputs) : NameList(outputs); }
  absl::Span<const AttrDef> attr_defs() const {
    return custom ? absl::MakeConstSpan(custom->attrs) : absl::Span<const AttrDef>(attrs);
  }
  // "x", or for one of many "pieces[2]".
  std::string InputName(size_t i) const;
  size_t OutputCount(absl::Span<const Attr> attrs) const {
    return count_outputs ? count_outputs(attrs) : output_names().size();
  }

  std::string_view name;
  ShortList<std::string_view, 7> inputs;
  ShortList<std::string_view, 4> outputs;
  ShortList<AttrDef, 7> attrs;
  // Checks the op's rule and emits its primitives, whose types are those of the outputs. An error
  // states just the rule; the place, the op and the types of the inputs are added to it.
  absl::StatusOr<Outputs> (*lower)(Lowering&);
  std::string_view doc;     // Its entry in the op reference, in Markdown.
  int optional_inputs = 0;  // How many of the last inputs may be omitted.
  // Whether the last input stands for one or more. Any before it may then be omitted.
  bool variadic = false;
  // Set if the one output stands for several, and returns how many. The attributes are not yet
  // checked; the answer is never 0.
  size_t (*count_outputs)(absl::Span<const Attr>) = nullptr;
  // Whether this is a branch: the first input picks one of the next two, and only that one is
  // needed.
  bool chooses = false;
  // A loop is two nodes, between which lie those of its body. See loop_ops.h.
  enum LoopPart : uint8_t { kNoLoop, kLoopBegin, kLoopEnd } loop_part = kNoLoop;
  const CustomSignature* custom = nullptr;
};

// The ops that a graph file may name.
using OpRegistry = absl::Span<const OpDef* const>;

// The attribute that holds `choice`, a member of the enum that goes with the attribute's choices.
template <class Enum>
Attr ChoiceAttr(const AttrDef& def, Enum choice) {
  const auto index = static_cast<size_t>(choice);
  return {std::string(def.name),
          std::string(index < def.choices.size() ? def.choices.begin()[index] : "invalid")};
}

// Bool attributes, of which only the true ones need be written.
std::vector<Attr> Flags(std::initializer_list<std::pair<std::string_view, bool>> flags,
                        std::vector<Attr> others = {});

// The attributes that hold one size, and a list of them.
Attr SizeAttr(std::string name, const Dim& size);
Attr SizesAttr(std::string name, absl::Span<const Dim> sizes);

// Null if it is absent or of another type.
template <class T>
const T* FindAttr(absl::Span<const Attr> attrs, std::string_view name) {
  const auto found = std::ranges::find(attrs, name, &Attr::name);
  return found == attrs.end() ? nullptr : std::get_if<T>(&found->value);
}

std::vector<std::string> SymbolsOf(absl::Span<const Attr> attrs);

// Refuses unknown, repeated, missing and ill-typed attributes.
absl::Status CheckAttrs(const OpDef& op, absl::Span<const Attr> attrs);

}  // namespace stillgraph::internal
