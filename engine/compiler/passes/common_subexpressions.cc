#include "stillgraph/engine/compiler/passes/common_subexpressions.h"

#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace stillgraph::internal {
namespace {

// Small constants are the same if their bytes are, and others if they are the same memory.
std::string_view SmallBytes(const Tensor& tensor) {
  constexpr int64_t kMaxCompared = 512;
  const int64_t bytes = tensor.element_count() * ByteSize(tensor.dtype());
  if (!tensor.is_dense() || bytes > kMaxCompared) return {};
  return {static_cast<const char*>(tensor.data()), static_cast<size_t>(bytes)};
}

bool SameConstant(const Tensor& a, const Tensor& b) {
  if (!SmallBytes(a).empty()) return SmallBytes(a) == SmallBytes(b);
  return a.data() == b.data() && a.strides() == b.strides();
}

// Hashes and compares the ids of a program's primitives by what they compute.
struct SameValue {
  size_t operator()(PrimitiveId id) const {
    const Primitive& primitive = program[id];
    // This hashes the parameters that can tell many primitives of the same inputs and type apart.
    size_t own = 0;
    if (const auto* view = primitive.As<prim::View>()) {
      own = absl::HashOf(view->start, view->source, view->steps);
    } else if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
      own = absl::HashOf(symbolic->elements);
    } else if (const auto* measure = primitive.As<prim::Measure>()) {
      own = absl::HashOf(measure->symbol);
    } else if (const auto* composite = primitive.As<prim::Composite>()) {
      own = absl::HashOf(composite->name);
      for (const auto& attribute : composite->attributes) own = absl::HashOf(own, attribute.value);
    } else if (primitive.As<prim::Constant>()) {
      const std::string_view bytes = SmallBytes(primitive.known);
      own = bytes.empty() ? absl::HashOf(primitive.known.data()) : absl::HashOf(bytes);
    }
    return absl::HashOf(primitive.kind.index(), primitive.inputs, primitive.type.shape, own);
  }
  bool operator()(PrimitiveId first, PrimitiveId second) const {
    const Primitive &a = program[first], &b = program[second];
    return a.inputs == b.inputs && a.kind == b.kind && a.type == b.type &&
           SameConstant(a.known, b.known);
  }

  const Program& program;
};

}  // namespace

void MergeCommonSubexpressions(Program& program) {
  std::optional<absl::flat_hash_set<PrimitiveId, SameValue, SameValue>> distinct;
  Rewrite(program, [&](PrimitiveId, Primitive primitive, Program& result) {
    if (!distinct) distinct.emplace(program.size(), SameValue{result}, SameValue{result});
    const PrimitiveId id = result.Append(std::move(primitive));
    const PrimitiveId first = result[id].As<prim::Input>() ? id : *distinct->insert(id).first;
    if (first != id) result.primitives.pop_back();
    return first;
  });
}

}  // namespace stillgraph::internal
