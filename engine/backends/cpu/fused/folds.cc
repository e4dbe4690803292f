#include "stillgraph/engine/backends/cpu/fused/folds.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

namespace stillgraph::internal {
namespace {

using Instruction = Region::Instruction;

class FoldFinder {
 public:
  FoldFinder(const Region& region, absl::Span<const int> holder, absl::Span<int> uses)
      : region_(region), body_(region.body), holder_(holder), uses_(uses), tried_(body_.size()) {}

  absl::flat_hash_map<int, Fold> Find() && {
    absl::flat_hash_map<int, Fold> folds;
    for (int root = static_cast<int>(body_.size()) - 1; root >= 0; --root) {
      if (uses_[root] > 0 && body_[root].kind == Instruction::kComposite)
        folds.emplace(root, MedianAt(root));
      if (uses_[root] == 0 || tried_[root] || body_[root].kind != Instruction::kMap) continue;
      dtype_ = body_[root].dtype;
      const int shift = ShiftOf(root), top = shift > 0 ? Operand(root, 0) : root;
      fn_ = Is(top, MapFn::kSubtract) ? MapFn::kAdd : body_[top].fn;
      if (fn_ != MapFn::kAdd && fn_ != MapFn::kMinimum && fn_ != MapFn::kMaximum) continue;
      if (FindFoldKernel(fn_, dtype_, dtype_) == nullptr) continue;
      // -0 is what leaves every float as it is.
      Fold fold{.start = IsFloat(dtype_) ? std::bit_cast<uint32_t>(-0.0F) : 0, .shift = shift};
      const int absorbed = IsFloat(dtype_) ? TakeInOrder(root, fold) : TakeInAnyOrder(top, fold);
      // Two instructions of integers already have a kernel, and short runs of floats a chain.
      if (fold.terms.size() < 2 || absorbed < (IsFloat(dtype_) ? 4 : 2)) continue;
      const DType narrow = TakeCasts(fold);
      fold.kernel = FindFoldKernel(fn_, narrow, dtype_);
      for (const FoldTerm& term : fold.terms) ++uses_[term.value];
      Release(root);
      folds.emplace(root, std::move(fold));
    }
    return folds;
  }

 private:
  bool Is(int i, MapFn fn) const { return body_[i].kind == Instruction::kMap && body_[i].fn == fn; }
  int Operand(int i, int k) const { return holder_[body_[i].operands[k]]; }

  // On the CPU, a median is the only composite that a region holds.
  Fold MedianAt(int i) const {
    Fold fold{
        FindMedianKernel(region_.composites[body_[i].entry].Get<int64_t>("side"), body_[i].dtype)};
    for (const int operand : body_[i].operands) fold.terms.push_back({holder_[operand]});
    return fold;
  }

  bool Combines(int i) const {
    return body_[i].dtype == dtype_ &&
           (Is(i, fn_) || (fn_ == MapFn::kAdd && Is(i, MapFn::kSubtract)));
  }

  std::optional<uint32_t> LiteralOf(int i) const {
    if (body_[i].kind != Instruction::kLoad || !region_.loads[body_[i].entry].literal)
      return std::nullopt;
    uint32_t bits = 0;
    std::memcpy(&bits, region_.loads[body_[i].entry].literal, ByteSize(body_[i].dtype));
    return bits;
  }

  // The bits that this takes off an unsigned sum in fixed point, which nothing else reads; or 0.
  int ShiftOf(int i) const {
    if (!Is(i, MapFn::kShiftRight) || !IsUnsigned(dtype_) || ByteSize(dtype_) > sizeof(uint32_t))
      return 0;
    const uint32_t count = LiteralOf(Operand(i, 1)).value_or(0);
    const bool is_of_sum = Is(Operand(i, 0), MapFn::kAdd) && uses_[Operand(i, 0)] == 1;
    return is_of_sum && count < 8 * ByteSize(dtype_) ? static_cast<int>(count) : 0;
  }

  // Takes a product with a literal apart, if nothing else reads it.
  std::optional<FoldTerm> AsProduct(int i) const {
    for (int k = 0; k < 2 && fn_ == MapFn::kAdd && Is(i, MapFn::kMultiply) && uses_[i] == 1; ++k) {
      if (const std::optional<uint32_t> weight = LiteralOf(Operand(i, k)))
        return FoldTerm{Operand(i, 1 - k), *weight};
    }
    return std::nullopt;
  }

  // Both of these fill in the terms, and return how many instructions those stand for.
  int TakeInAnyOrder(int root, Fold& fold) {
    int absorbed = 0;
    for (std::vector<FoldTerm> pending = {{root, 1}}; !pending.empty();) {
      const auto [i, weight] = pending.back();
      pending.pop_back();
      const std::optional<uint32_t> literal = fn_ == MapFn::kAdd ? LiteralOf(i) : std::nullopt;
      if (literal) {
        fold.start += *literal * weight;
      } else if (Combines(i) && (i == root || uses_[i] == 1)) {
        pending.push_back({Operand(i, 1), Is(i, MapFn::kSubtract) ? 0 - weight : weight});
        pending.push_back({Operand(i, 0), weight});
        tried_[i] = true;
        ++absorbed;
      } else if (const std::optional<FoldTerm> product = AsProduct(i)) {
        pending.push_back({product->value, product->weight * weight});
        ++absorbed;
      } else {
        fold.terms.push_back({i, weight});
        absorbed += Widens(i);
      }
    }
    return absorbed;
  }

  // Floats must be added from left to right. A sum of computed values stays in their chain.
  int TakeInOrder(int root, Fold& fold) {
    int absorbed = 0;
    const auto take = [&](int i, bool negated) {
      const std::optional<FoldTerm> product = AsProduct(i);
      FoldTerm term = product.value_or(FoldTerm{i, std::bit_cast<uint32_t>(1.0F)});
      const int source = Widens(term.value) ? Operand(term.value, 0) : term.value;
      if (body_[source].kind != Instruction::kLoad || LiteralOf(source)) return false;
      term.weight ^= negated ? std::bit_cast<uint32_t>(-0.0F) : 0;
      fold.terms.push_back(term);
      absorbed += 1 + product.has_value();
      return true;
    };
    int i = root;
    for (; Combines(i) && (i == root || uses_[i] == 1); i = Operand(i, 0)) {
      tried_[i] = true;
      if (!take(Operand(i, 1), Is(i, MapFn::kSubtract))) return 0;
    }
    if (!take(i, false)) return 0;
    std::ranges::reverse(fold.terms);
    return absorbed - 1;
  }

  bool Widens(int i) const {
    if (!Is(i, MapFn::kCast)) return false;
    const DType from = body_[body_[i].operands[0]].dtype;
    return ByteSize(from) < ByteSize(dtype_) && FindFoldKernel(fn_, from, dtype_) != nullptr;
  }

  // If all the terms are widened from one dtype, the kernel does that. Returns what it then reads.
  DType TakeCasts(Fold& fold) const {
    const auto source = [&](const FoldTerm& term) {
      return Widens(term.value) ? body_[body_[term.value].operands[0]].dtype : dtype_;
    };
    const DType narrow = source(fold.terms[0]);
    if (narrow == dtype_ || std::ranges::count(fold.terms, narrow, source) < std::ssize(fold.terms))
      return dtype_;
    for (FoldTerm& term : fold.terms) term.value = Operand(term.value, 0);
    return narrow;
  }

  // The root no longer reads its operands, nor does what is then left without a reader.
  void Release(int root) {
    for (std::vector<int> pending = {root}; !pending.empty();) {
      const int i = pending.back();
      pending.pop_back();
      for (const int operand : body_[i].operands) {
        if (--uses_[holder_[operand]] == 0) pending.push_back(holder_[operand]);
      }
    }
  }

  const Region& region_;
  const std::vector<Instruction>& body_;
  absl::Span<const int> holder_;
  absl::Span<int> uses_;
  std::vector<bool> tried_;  // What has been part of one candidate is not the root of another.
  MapFn fn_ = MapFn::kAdd;   // These two are those of the current candidate.
  DType dtype_ = DType::kF32;
};

}  // namespace

absl::flat_hash_map<int, Fold> FindFolds(const Region& region, absl::Span<const int> holder,
                                         absl::Span<int> uses) {
  return FoldFinder(region, holder, uses).Find();
}

}  // namespace stillgraph::internal
