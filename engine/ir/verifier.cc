#include "stillgraph/engine/ir/verifier.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/ir/printer.h"

namespace stillgraph::internal {
namespace {

// Visits one primitive, and says whether its inputs and its type fit its kind.
class Rules {
 public:
  Rules(const Program& program, const Primitive& primitive)
      : program_(program),
        primitive_(primitive),
        dtype_(primitive.type.dtype),
        rank_(primitive.type.shape.size()),
        arity_(primitive.inputs.size() - primitive.epilogue.operands) {}

  bool operator()(const prim::Input&) const { return arity_ == 0; }
  bool operator()(const prim::Constant&) const {
    return arity_ == 0 && !primitive_.known.is_null() && primitive_.known.dtype() == dtype_ &&
           primitive_.known.rank() == rank_;
  }
  bool operator()(const prim::Symbolic&) const { return arity_ == 0 && dtype_ == DType::kI64; }
  bool operator()(const prim::Iota&) const {
    return arity_ == 0 && dtype_ == DType::kI64 && rank_ == 1;
  }
  bool operator()(const prim::Map& map) const {
    const ScalarFunction& function = Lookup(map.fn);
    if (arity_ != function.arity) return false;
    const DType operands = In(arity_ - 1).dtype;
    for (size_t i = 0; i < arity_; ++i) {
      const DType wanted = map.fn == MapFn::kSelect && i == 0 ? DType::kBool : operands;
      if (In(i).dtype != wanted || In(i).shape != primitive_.type.shape) return false;
    }
    const bool converts = map.fn == MapFn::kCast || map.fn == MapFn::kBitCast;
    return function.Accepts(operands) &&
           (converts || dtype_ == (IsPredicate(map.fn) ? DType::kBool : operands));
  }
  bool operator()(const prim::View& view) const {
    return arity_ == 1 && In(0).dtype == dtype_ && view.start.size() == Rank(0) &&
           view.steps.size() == rank_ && LeadInto(view.source, 0);
  }
  bool operator()(const prim::Reshape&) const { return arity_ == 1 && In(0).dtype == dtype_; }
  bool operator()(const prim::Concat& concat) const {
    for (size_t i = 0; i < arity_; ++i) {
      if (In(i).dtype != dtype_ || Rank(i) != rank_) return false;
    }
    return arity_ > 0 && concat.axis < rank_;
  }
  bool operator()(const prim::Gather& gather) const {
    return arity_ == 2 && In(0).dtype == dtype_ && gather.axis < Rank(0) &&
           (In(1).dtype == DType::kI32 || In(1).dtype == DType::kI64) && Rank(1) == rank_ &&
           LeadInto(gather.source, 0);
  }
  bool operator()(const prim::Scatter&) const {
    return HasRanks({3, 1, 3}, 3) && In(0).dtype == dtype_ && In(1).dtype == DType::kI64 &&
           !IsHalf(dtype_);
  }
  bool operator()(const prim::Reduce& reduce) const {
    return arity_ == 1 && !IsHalf(In(0).dtype) && reduce.axes >> Rank(0) == 0 &&
           rank_ + std::popcount(reduce.axes) == Rank(0);
  }
  bool operator()(const prim::Cumulative&) const {
    return HasRanks({3}, 3) && In(0).dtype == dtype_;
  }
  bool operator()(const prim::Sort&) const {
    return HasRanks({2}, 2) && !IsHalf(In(0).dtype) && dtype_ == DType::kI64;
  }
  bool operator()(const prim::Search&) const {
    return HasRanks({2, 2}, 2) && In(0).dtype == In(1).dtype;
  }
  bool operator()(const prim::NonZero&) const {
    return HasRanks({1}, 1) && In(0).dtype == DType::kBool && dtype_ == DType::kI64;
  }
  bool operator()(const prim::MatMul&) const {
    return rank_ >= 2 && HasRanks({rank_, rank_}, rank_) && IsFactor(0) && IsFactor(1);
  }
  bool operator()(const prim::Nms&) const {
    return HasRanks({3, 2, 1, 1}, 2) && dtype_ == DType::kBool;
  }
  bool operator()(const prim::Components&) const {
    return HasRanks({2}, 1) && In(0).dtype == DType::kI64 && dtype_ == DType::kI64;
  }
  bool operator()(const prim::Check&) const { return arity_ == 1 && In(0).dtype == DType::kBool; }
  bool operator()(const prim::Measure&) const {
    return arity_ == 1 && In(0) == TensorType{DType::kI64};
  }
  bool operator()(const prim::Kernel& kernel) const {
    return kernel.results.size() > kernel.rooms.size();
  }
  bool operator()(const prim::KernelResult& result) const {
    const auto* kernel = arity_ == 1 ? program_[primitive_.inputs[0]].As<prim::Kernel>() : nullptr;
    return kernel != nullptr && result.index < kernel->results.size() &&
           kernel->results[result.index] == primitive_.type;
  }
  bool operator()(const prim::Composite& composite) const {
    if (composite.form == prim::Composite::kAttention)
      return arity_ >= 3 && IsFactor(0) && IsFactor(1) && IsFactor(2);
    // Factors of bytes have their zero points beside them.
    if (composite.form == prim::Composite::kChannelsLast && arity_ == 4)
      return Rank(0) == rank_ && Rank(1) == rank_ && ByteSize(In(0).dtype) == 1 &&
             ByteSize(In(1).dtype) == 1;
    if (composite.form == prim::Composite::kProduct)
      return arity_ >= 3 && rank_ >= 2 && Rank(0) == rank_;
    if (composite.form == prim::Composite::kChannelsLast)
      return (arity_ == 2 || (arity_ == 3 && In(2) == primitive_.type)) && Rank(0) == rank_ &&
             Rank(1) == rank_ && IsFactor(0) && IsFactor(1);
    if (composite.form == prim::Composite::kAlongAxis)
      return arity_ >= 1 && Rank(0) == rank_ && (dtype_ == DType::kF32 || dtype_ == In(0).dtype);
    if (composite.form == prim::Composite::kElementWise) {
      return std::ranges::all_of(primitive_.inputs, [&](PrimitiveId input) {
        return program_[input].type == primitive_.type;
      });
    }
    if (composite.form == prim::Composite::kCounting)
      return arity_ == 1 && IsInteger(In(0).dtype) && IsInteger(dtype_);
    if (composite.form == prim::Composite::kForest) {
      const auto is_table = [&](PrimitiveId id) { return program_[id].As<prim::Constant>(); };
      return arity_ > 1 && rank_ == 2 && Rank(0) == 2 &&
             std::all_of(primitive_.inputs.begin() + 1, primitive_.inputs.end(), is_table);
    }
    if (composite.form == prim::Composite::kOpaque) return true;
    return arity_ == 1 && dtype_ == DType::kF32 && In(0) == primitive_.type;
  }

 private:
  const TensorType& In(size_t input) const { return program_[primitive_.inputs[input]].type; }
  size_t Rank(size_t input) const { return In(input).shape.size(); }

  // An operand of a product has the dtype of the result, or has been narrowed.
  bool IsFactor(size_t input) const {
    const DType own = In(input).dtype;
    return own == dtype_ || (IsHalf(own) && dtype_ == DType::kF32) ||
           (own == DType::kI8 && dtype_ == DType::kI32);
  }

  bool HasRanks(absl::Span<const size_t> of_inputs, size_t of_result) const {
    if (arity_ != of_inputs.size() || rank_ != of_result) return false;
    for (size_t i = 0; i < arity_; ++i) {
      if (Rank(i) != of_inputs[i]) return false;
    }
    return true;
  }

  // Whether `source` maps each axis of the result to an axis of that input, or to none.
  bool LeadInto(const prim::SourceAxes& source, size_t input) const {
    return source.size() == rank_ && std::ranges::all_of(source, [&](int axis) {
             return axis >= prim::kNoAxis && axis < static_cast<int>(Rank(input));
           });
  }

  const Program& program_;
  const Primitive& primitive_;
  const DType dtype_;
  const size_t rank_, arity_;
};

// Returns what is wrong, or null.
const char* Flaw(const Program& program, PrimitiveId id) {
  const Primitive& primitive = program[id];
  for (const PrimitiveId input : primitive.inputs) {
    if (input < 0 || input >= id) return "an input does not come before it";
    if (program[input].is_effect() && !primitive.As<prim::KernelResult>())
      return "an input has no value";
  }
  const Epilogue& epilogue = primitive.epilogue;
  if (epilogue.operands > primitive.inputs.size()) return "its epilogue lacks operands";
  for (int defined = 1 + epilogue.operands;
       const Epilogue::Instruction& step : epilogue.instructions) {
    if (step.values.size() != Lookup(step.fn).arity || std::ranges::max(step.values) >= defined++)
      return "its epilogue reads a value that is not defined";
  }
  return std::visit(Rules(program, primitive), primitive.kind)
             ? nullptr
             : "its inputs or its type break the rule of its kind";
}

}  // namespace

absl::Status Verify(const Program& program) {
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (const char* const flaw = Flaw(program, id))
      return absl::InternalError(absl::StrCat(Print(program, id), ": ", flaw));
  }
  const auto exists = [&](PrimitiveId id) { return id >= 0 && id < program.size(); };
  const auto is_input = [&](PrimitiveId id) { return exists(id) && program[id].As<prim::Input>(); };
  if (!std::ranges::all_of(program.inputs, is_input) ||
      !std::ranges::all_of(program.outputs, exists))
    return absl::InternalError("an input or an output of the program is not there");
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
