#include "stillgraph/engine/compiler/constant_folding.h"

#include <algorithm>

#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kNotConstant = -1;
// A value of so few elements is folded whatever it is made from.
constexpr int64_t kAlwaysFolded = 1 << 14;

int64_t StoredElements(const Tensor& tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] != 0) count *= tensor.sizes()[axis];
  }
  return count;
}

// About how many stored elements a value is made from, or kNotConstant if it is not to be folded.
int64_t SourceElements(const Primitive& primitive, absl::Span<const int64_t> of_earlier) {
  if (primitive.As<prim::Constant>()) return StoredElements(primitive.known);
  if (primitive.As<prim::Input>() || primitive.As<prim::Symbolic>() || primitive.is_effect()) {
    return kNotConstant;
  }
  int64_t sources = 0;
  for (const PrimitiveId input : primitive.inputs) {
    if (of_earlier[input] == kNotConstant) return kNotConstant;
    sources = std::min(sources + std::min(of_earlier[input], kMostBytes), kMostBytes);
  }
  const auto* view = primitive.As<prim::View>();
  const std::optional<Sizes> sizes = Evaluate(primitive.type.shape, {});
  if (!sizes || (view && !Evaluate(view->start, {}))) return kNotConstant;
  const int64_t count = CountOf(*sizes);
  return view || count <= std::max(sources, kAlwaysFolded) ? std::min(sources, count)
                                                           : kNotConstant;
}

}  // namespace

absl::Status FoldConstants(Program& program, RunOnce run) {
  // With no feeds, the run would only copy what was folded.
  if (program.inputs.empty()) return absl::OkStatus();
  std::vector<int64_t> sources(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id)
    sources[id] = SourceElements(program[id], sources);

  // Views stay views, so what is folded is the value beneath them.
  std::vector<bool> read_in_run(program.size());
  std::vector<PrimitiveId> folded;
  for (const PrimitiveId id : program.outputs) read_in_run[id] = true;
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& primitive = program[id];
    if (sources[id] == kNotConstant || (read_in_run[id] && primitive.As<prim::View>())) {
      for (const PrimitiveId input : primitive.inputs) read_in_run[input] = true;
    } else if (read_in_run[id] && !primitive.As<prim::Constant>()) {
      folded.push_back(id);
    }
  }
  if (folded.empty()) return absl::OkStatus();

  ProgramCutter cutter(program);
  std::vector<PrimitiveId> no_inputs;
  Program part = cutter.Cut(folded, [](PrimitiveId) { return false; }, no_inputs);
  for (const PrimitiveId id : folded) part.outputs.push_back(cutter.CopyOf(id));
  SG_ASSIGN_OR_RETURN(std::vector<Tensor> values, run(part));
  for (size_t i = 0; i < folded.size(); ++i) {
    Primitive& primitive = program.primitives[folded[i]];
    primitive.kind = prim::Constant{};
    primitive.inputs.clear();
    primitive.known = std::move(values[i]);
  }
  Prune(program);
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
