#include "stillgraph/engine/compiler/passes/raise_attention.h"

#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "stillgraph/engine/compiler/passes/term.h"

namespace stillgraph::internal {
namespace {

using enum MapFn;

// Walks back from the product with the values to that of the queries and the keys.
class Matcher {
 public:
  Matcher(const Program& program, PrimitiveId root)
      : program_(program), root_(root), dtype_(program[program[root].inputs[1]].type.dtype) {}

  // The scores are this operand of the sum with the mask.
  bool Match(int scores_side) {
    at_ = program_[root_].inputs[0];
    if ((dtype_ != DType::kF32 && !IsHalf(dtype_)) || !PassWeights()) return false;
    rounds_masked_ = PassCasts();
    replaces_last_ = PassChoice(rounds_masked_);
    rounds_masked_ |= PassCasts();
    if (Is(kAdd)) {
      mask_ = Input(1 - scores_side);
      Pass(scores_side);
    }
    rounds_scaled_ = PassCasts();
    if (!replaces_last_ && PassChoice(rounds_scaled_)) rounds_scaled_ |= PassCasts();
    PassScale();
    rounds_product_ = PassCasts();
    inside_.insert(at_);
    return program_[at_].As<prim::MatMul>() && program_[Input(0)].type.dtype == dtype_ &&
           program_[Input(1)].type.dtype == dtype_;
  }

  // Whether all that it has passed is read only on the way to the root.
  bool IsSelfContained(absl::Span<const int> uses) const {
    int elsewhere = -1;  // The root reads the weights once.
    for (const PrimitiveId id : inside_) {
      elsewhere += uses[id];
      for (const PrimitiveId input : program_[id].inputs) elsewhere -= inside_.contains(input);
    }
    return elsewhere == 0;
  }

  std::optional<prim::Composite> Composite() const {
    const int64_t depth = program_[Input(0)].type.shape.back().size().value_or(0);
    if (depth == 0) return std::nullopt;
    return prim::Composite{"exported_attention",
                           prim::Composite::kAttention,
                           {{"depth", depth},
                            {"scale", scale_},
                            {"causal", false},
                            {"zeroes_nans", zeroes_nans_},
                            {"filler", filler_},
                            {"replaces_if", replaces_if_},
                            {"replaces_last", replaces_last_},
                            {"rounds_filler", rounds_filler_},
                            {"rounds_product", rounds_product_},
                            {"rounds_scaled", rounds_scaled_},
                            {"rounds_masked", rounds_masked_}}};
  }

  // The query, the key with its last two axes swapped, the value, and any mask and choice.
  std::vector<PrimitiveId> Operands() const {
    std::vector operands = {Input(0), Input(1), program_[root_].inputs[1]};
    if (mask_ >= 0) operands.push_back(IsCast(mask_) ? program_[mask_].inputs[0] : mask_);
    if (choice_ >= 0) operands.push_back(choice_);
    return operands;
  }

 private:
  PrimitiveId Input(int operand) const { return program_[at_].inputs[operand]; }
  bool Is(MapFn fn) const { return Term(program_, at_).Of(fn).id() >= 0; }
  std::optional<double> Number(int operand) const {
    return Term(program_, Input(operand)).Number();
  }

  bool IsCast(PrimitiveId id) const {
    const auto is_ours = [&](PrimitiveId each) {
      return program_[each].type.dtype == dtype_ || program_[each].type.dtype == DType::kF32;
    };
    const PrimitiveId from = Term(program_, id).Of(kCast).id();
    return from >= 0 && is_ours(id) && is_ours(from);
  }

  void Pass(int operand) {
    inside_.insert(at_);
    at_ = Input(operand);
  }

  // Gives whether there were any, which means that the value beneath has been rounded.
  bool PassCasts() {
    constexpr int kMaxCasts = 6;
    int casts = 0;
    for (; casts < kMaxCasts && IsCast(at_); ++casts) Pass(0);
    return casts > 0;
  }

  // A Softmax, perhaps within Select(IsNan(weights), 0, weights).
  bool PassWeights() {
    PassCasts();
    if (Is(kSelect) && Number(1) == 0) {
      const PrimitiveId kept = Input(2);
      Pass(0);
      if (!Is(kIsNan)) return false;
      Pass(0);
      PassCasts();
      const PrimitiveId tested = std::exchange(at_, kept);
      PassCasts();
      if (at_ != tested) return false;
      zeroes_nans_ = true;
    }
    const auto* composite = program_[at_].As<prim::Composite>();
    if (composite == nullptr || composite->name != "softmax") return false;
    Pass(0);
    return true;
  }

  // A Select between the scores and a number. `is_rounded` says whether its result is.
  bool PassChoice(bool is_rounded) {
    if (!Is(kSelect) || (!Number(1) && !Number(2))) return false;
    replaces_if_ = Number(1).has_value();
    filler_ = Number(replaces_if_ ? 1 : 2).value_or(0);
    rounds_filler_ = is_rounded;
    choice_ = Input(0);
    Pass(replaces_if_ ? 2 : 1);
    return true;
  }

  void PassScale() {
    if (!Is(kMultiply) && !Is(kDivide)) return;
    const int side = Is(kMultiply) && Number(0) ? 1 : 0;
    const double number = Number(1 - side).value_or(0);
    const double scale = Is(kDivide) && number != 0 ? 1 / number : number;
    if (!(std::abs(scale) > 0x1p-126 && std::abs(scale) < 0x1p127)) return;
    scale_ = scale;
    Pass(side);
  }

  const Program& program_;
  const PrimitiveId root_;
  const DType dtype_;  // Of the values.
  PrimitiveId at_ = -1, mask_ = -1, choice_ = -1;
  std::set<PrimitiveId> inside_;
  double scale_ = 1, filler_ = 0;
  bool zeroes_nans_ = false, replaces_if_ = false, replaces_last_ = false;
  bool rounds_product_ = false, rounds_scaled_ = false, rounds_masked_ = false,
       rounds_filler_ = false;
};

PrimitiveId AppendTransposed(Program& program, PrimitiveId id) {
  Primitive view{.type = program[id].type, .inputs = {id}, .node = program[id].node};
  const size_t rank = view.type.shape.size();
  prim::SourceAxes source(rank);
  std::iota(source.begin(), source.end(), 0);
  std::swap(source[rank - 2], source[rank - 1]);
  std::swap(view.type.shape[rank - 2], view.type.shape[rank - 1]);
  view.kind = prim::View{Shape(rank), source, Shape(rank, 1)};
  return program.Append(std::move(view));
}

}  // namespace

void RaiseAttention(Program& program, const TargetDescription& target) {
  const std::vector<int> uses = UseCounts(program);
  // These are rewritten in place, so that a later match cannot take one for its first product.
  std::vector<bool> is_raised(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    Primitive& product = program.primitives[id];
    for (int side = 0; side < 2 && product.As<prim::MatMul>(); ++side) {
      Matcher matcher(program, id);
      if (!matcher.Match(side) || !matcher.IsSelfContained(uses)) continue;
      std::optional<prim::Composite> composite = matcher.Composite();
      if (!composite || !target.has_kernel(*composite, product.type.shape)) continue;
      const std::vector<PrimitiveId> operands = matcher.Operands();
      product.inputs.assign(operands.begin(), operands.end());
      product.kind = *std::move(composite);
      is_raised[id] = true;
    }
  }
  if (std::ranges::count(is_raised, true) == 0) return;
  Rewrite(program, [&](PrimitiveId id, Primitive primitive, Program& result) {
    if (is_raised[id]) primitive.inputs[1] = AppendTransposed(result, primitive.inputs[1]);
    return result.Append(std::move(primitive));
  });
  Prune(program);
}

}  // namespace stillgraph::internal
