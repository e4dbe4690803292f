#include "stillgraph/engine/graph/internal/loop_ops.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {
namespace {

// With this many, a saved graph stays within the limit on the nesting of messages.
constexpr size_t kMaxDepth = 8;

// Checks the condition, and lists the inputs as the node's operands.
absl::Status TakeOperands(Lowering& op) {
  if (op.has_input(kLoopCondition)) {
    const Expr condition = op.input(kLoopCondition);
    if (condition.dtype() != DType::kBool || ElementCount(condition.shape()) != 1)
      return Invalid("condition must be one bool");
  }
  for (int i = 0; i < op.input_count(); ++i)
    op.node().operands.push_back(op.has_input(i) ? op.input(i).id : kOmitted);
  return absl::OkStatus();
}

absl::StatusOr<Dim> NewSymbol(Lowering& op, const std::string& symbol) {
  if (op.graph().symbols.contains(symbol) || op.graph().derived.contains(symbol))
    return Invalid("the symbol ", Quoted(symbol), " is already taken");
  op.new_symbols.push_back(symbol);
  return Dim(symbol);
}

absl::StatusOr<Outputs> LowerBegin(Lowering& op) {
  if (op.Iterations().size() == kMaxDepth)
    return Invalid("loops cannot be nested more than ", kMaxDepth, " deep");
  SG_RETURN_IF_ERROR(TakeOperands(op));
  if (op.has_input(0)) {
    const Expr count = op.input(0);
    if (!IsInteger(count.dtype()) || ElementCount(count.shape()) != 1)
      return Invalid("count must be one integer");
    if (count.dtype() == DType::kU64) return Invalid("count cannot be u64; cast it to i64");
    op.node().operands[0] = count.Cast(DType::kI64).id;
  }
  const int64_t values = op.input_count() - kLoopValues,
                states = op.attr<int64_t>("states").value_or(0);
  if (states < 0 || states > values) return Invalid("states must be from 0 to ", values);
  std::vector<TensorType> types = {{DType::kI64}};
  for (int i = 0; i < values; ++i) {
    TensorType& type = types.emplace_back(op.input(kLoopValues + i).type());
    if (i < states) continue;
    if (type.shape.empty()) return Invalid("a value that is sliced cannot have rank 0");
    SG_RETURN_IF_ERROR(op.Require(type.shape[0], Guard::kEqual,
                                  op.input(kLoopValues + states).shape()[0],
                                  "the values that are sliced must have first axes of one size"));
    type.shape.erase(type.shape.begin());
  }

  // The stem is declared too, so that no other loop takes it before this one has ended.
  SG_ASSIGN_OR_RETURN(const std::string stem, op.NewSymbolName("loop", {".begin"}));
  op.new_symbols.push_back(stem + ".begin");
  const auto varying = op.attr<std::vector<int64_t>>("varying").value_or(std::vector<int64_t>());
  if (varying.size() % 2 != 0) return Invalid("varying must list pairs of a state and an axis");
  for (size_t i = 0; i < varying.size(); i += 2) {
    const int64_t state = varying[i];
    if (state < 0 || state >= states) return Invalid("varying: there is no state ", state);
    Shape& shape = types[1 + state].shape;
    const int64_t axis = FromStart(varying[i + 1], std::ssize(shape));
    if (axis < 0 || axis >= std::ssize(shape))
      return Invalid("varying: state ", state, " has no axis ", varying[i + 1]);
    SG_ASSIGN_OR_RETURN(shape[axis],
                        NewSymbol(op, absl::StrCat(stem, ".begin.", state, ".", axis)));
  }
  Outputs outputs;
  for (TensorType& type : types) outputs.push_back(op.StandIn(std::move(type)));
  return outputs;
}

// How many iterations there are, or an invalid Dim if only the run will tell.
Dim IterationCount(Lowering& op, const Node& begin) {
  const GraphData& graph = op.graph();
  const auto may_stop = [&](PrimitiveId condition) {
    if (condition == kOmitted) return false;
    const Tensor& known = graph.primitives[condition].known;
    return known.is_null() || !ElementAt<bool>(known, 0);
  };
  if (may_stop(begin.operands[kLoopCondition]) || may_stop(op.node().operands[kLoopCondition]))
    return DimAlgebra::Invalid();
  Dim count = INT64_MAX;
  if (begin.operands[0] != kOmitted) {
    const Expr given{&op, begin.operands[0]};
    count = given.is_known() ? MaxOf(given.AsDims()->front(), 0) : DimAlgebra::Invalid();
  }
  const size_t sliced = kLoopValues + CountAttr(begin, "states");
  if (sliced < begin.inputs.size())
    return MinOf(count, graph.TypeOf(begin.inputs[sliced]).shape[0]);
  return begin.operands[0] != kOmitted ? count : DimAlgebra::Invalid();
}

absl::Status CheckNextState(const TensorType& next, const TensorType& now, const TensorType& first,
                            int state) {
  const auto changes = [&](const auto&... advice) {
    return Invalid("the body changes state ", state, " from ", now, " to ", next, advice...);
  };
  if (next.dtype != now.dtype || next.shape.size() != now.shape.size()) return changes();
  for (size_t axis = 0; axis < now.shape.size(); ++axis) {
    const bool varies = now.shape[axis] != first.shape[axis];
    if (!varies && (next.shape[axis] - now.shape[axis]).size().value_or(0) != 0)
      return changes(", but its axis ", axis, " is not listed as varying");
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> LowerEnd(Lowering& op) {
  SG_RETURN_IF_ERROR(TakeOperands(op));
  const GraphData& graph = op.graph();
  const ValueId loop = op.node().inputs[0];
  const Node& begin = graph.nodes[graph.values[loop].node];
  const int values = op.input_count() - kLoopValues, states = CountAttr(begin, "states");
  const int64_t joined = op.attr<int64_t>("joined").value_or(0);
  if (values < std::max(states, 1))
    return Invalid("the body must give at least ", Counted(std::max(states, 1), "value"));
  if (joined < 0 || joined > values - states)
    return Invalid("joined must be from 0 to ", values - states);
  if (begin.inputs[0] == kOmitted && !op.has_input(kLoopCondition) &&
      begin.inputs.size() == kLoopValues + states)
    return Invalid(
        "it would never end: give it a count, a value to slice, or a condition in its "
        "body");

  const std::string stem = *FindAttr<std::string>(begin.attrs, "symbol") + ".end";
  const auto is_inside = [&](const std::string& symbol) {
    const int source = graph.symbols.at(symbol).node;
    return source >= 0 && graph.IsWithin(graph.LoopOf(graph.nodes[source].outputs[0]), loop);
  };
  Dim count = IterationCount(op, begin);
  Outputs outputs;
  for (int i = 0; i < values; ++i) {
    TensorType type = op.input(kLoopValues + i).type();
    if (i < states) {
      const TensorType& now = graph.TypeOf(begin.outputs[1 + i]);
      SG_RETURN_IF_ERROR(CheckNextState(type, now, graph.TypeOf(begin.inputs[kLoopValues + i]), i));
      type = now;
    } else if (i < values - joined) {
      if (!DimAlgebra::IsValid(count)) {
        SG_ASSIGN_OR_RETURN(count, NewSymbol(op, stem));
      }
      type.shape.insert(type.shape.begin(), count);
    } else {
      if (type.shape.empty()) return Invalid("a value that is joined cannot have rank 0");
      type.shape[0] = DimAlgebra::Invalid();
    }
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      Dim& size = type.shape[axis];
      if (size == Dim(stem)) continue;
      const std::vector<std::string> roots = graph.RootsOf(size);
      if (DimAlgebra::IsValid(size) && std::ranges::none_of(roots, is_inside)) {
        // The size must be known even if the body never runs.
        op.node().symbols.insert(op.node().symbols.end(), roots.begin(), roots.end());
      } else {
        SG_ASSIGN_OR_RETURN(size, NewSymbol(op, absl::StrCat(stem, ".", i, ".", axis)));
      }
    }
    outputs.push_back(op.StandIn(std::move(type)));
  }
  return outputs;
}

constexpr OpDef kBegin{.name = "Loop",
                       .inputs = {"count", "condition", "values"},
                       .outputs = {"parameters"},
                       .attrs = {{"states", AttrKind::kInt},
                                 {"varying", AttrKind::kInts},
                                 {"symbol", AttrKind::kString}},
                       .lower = LowerBegin,
                       .variadic = true,
                       .loop_part = OpDef::kLoopBegin};
constexpr OpDef kEnd{.name = "Loop",
                     .inputs = {"iteration", "condition", "results"},
                     .outputs = {"results"},
                     .attrs = {{"joined", AttrKind::kInt}},
                     .lower = LowerEnd,
                     .variadic = true,
                     .loop_part = OpDef::kLoopEnd};

}  // namespace

const OpDef& LoopBeginOp() { return kBegin; }
const OpDef& LoopEndOp() { return kEnd; }

}  // namespace stillgraph::internal
