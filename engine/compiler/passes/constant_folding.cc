#include "stillgraph/engine/compiler/passes/constant_folding.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kNotConstant = -1;
// A value of at most this many elements is folded whatever it is made from.
constexpr int64_t kAlwaysFolded = 1 << 14;
// Compiling has no deadline and no memory limit, so folding has a budget: it may touch kBudget
// elements, and kBudgetPerStoredElement more for each that the constants hold. The rest is left to
// the runs.
constexpr int64_t kBudget = 1 << 22, kBudgetPerStoredElement = 16;

int64_t StoredElements(const Tensor& tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] != 0) count *= tensor.sizes()[axis];
  }
  return count;
}

int64_t BudgetFor(const Program& program) {
  int64_t stored = 0;
  for (const Primitive& primitive : program.primitives) {
    if (primitive.As<prim::Constant>()) stored = CappedSum(stored, StoredElements(primitive.known));
  }
  return kBudget + CappedProduct(stored, kBudgetPerStoredElement);
}

// About how many stored elements a value is made from, or kNotConstant if it is not to be folded.
int64_t SourceElements(const Program& program, PrimitiveId id, absl::Span<const int64_t> of_earlier,
                       int64_t& budget) {
  const Primitive& primitive = program[id];
  if (primitive.As<prim::Constant>()) return StoredElements(primitive.known);
  if (primitive.As<prim::Input>() || primitive.As<prim::Symbolic>() || primitive.is_effect()) {
    return kNotConstant;
  }
  int64_t sources = 0, touched = 0;
  for (const PrimitiveId input : primitive.inputs) {
    if (of_earlier[input] == kNotConstant) return kNotConstant;
    sources = CappedSum(sources, of_earlier[input]);
    touched = std::max(touched, CountOf(*Evaluate(program[input].type.shape, {})));
  }
  const auto* view = primitive.As<prim::View>();
  const std::optional<Sizes> sizes = Evaluate(primitive.type.shape, {});
  if (!sizes || (view && !Evaluate(view->start, {}))) return kNotConstant;
  const int64_t count = CountOf(*sizes);
  touched = view ? 0 : std::max(touched, count);
  if (touched > std::max(sources, kAlwaysFolded) || touched > budget) return kNotConstant;
  budget -= touched;
  return std::min(sources, count);
}

}  // namespace

absl::Status FoldConstants(Program& program, ConstantEvaluator run) {
  // A program with no feeds is left alone, since its run would only copy what was folded.
  if (program.inputs.empty()) return absl::OkStatus();
  std::vector<int64_t> sources(program.size());
  int64_t budget = BudgetFor(program);
  for (PrimitiveId id = 0; id < program.size(); ++id)
    sources[id] = SourceElements(program, id, sources, budget);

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
