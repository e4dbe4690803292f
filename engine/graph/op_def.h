// What defines an op: its inputs, outputs and attributes, and its lowering to primitives.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/emitter.h"

namespace stillgraph::internal {

class Lowering;

// In the order of AttrValue's alternatives.
enum class AttrKind : uint8_t { kBool, kInt, kFloat, kString, kDType, kInts, kFloats, kDims };

using AttrValue = std::variant<bool, int64_t, double, std::string, DType, std::vector<int64_t>,
                               std::vector<double>, std::vector<Dim>>;

struct Attr {
  std::string name;
  AttrValue value;
};

struct AttrDef {
  std::string_view name;
  AttrKind kind;  // kDims takes ints as well.
  bool required = false;
  // What a string may be. The first is the default, and the order is that of the op's enum.
  std::initializer_list<std::string_view> choices;
};

// What a lowering returns: an Expr for each output.
struct Outputs : absl::InlinedVector<Expr, 4> {
  using InlinedVector::InlinedVector;
  Outputs(Expr only) : InlinedVector{only} {}
};

// Each is a constexpr variable, so ops need no initialisation at start-up.
struct OpDef {
  std::string_view input(size_t i) const { return inputs.begin()[i]; }

  std::string_view name;
  std::initializer_list<std::string_view> inputs;
  std::initializer_list<std::string_view> outputs;
  std::initializer_list<AttrDef> attrs;
  // Checks the op's rule and emits its primitives, whose types are those of the outputs. An error
  // states just the rule; the place, the op and the types of the inputs are added to it.
  absl::StatusOr<Outputs> (*lower)(Lowering&);
  int optional_inputs = 0;  // So many of the last inputs may be omitted.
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

std::vector<std::string> SymbolsOf(absl::Span<const Attr> attrs);

// Refuses unknown, repeated, missing and ill-typed attributes.
absl::Status CheckAttrs(const OpDef& op, absl::Span<const Attr> attrs);

}  // namespace stillgraph::internal
