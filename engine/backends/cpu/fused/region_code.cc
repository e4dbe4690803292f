#include "stillgraph/engine/backends/cpu/fused/region_code.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/fused/chains.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// A cast between integers of one width changes no bit.
MapKernel CopyingKernel(int bytes) {
  return VisitWidth(bytes, []<class T>() {
    return FindCastKernel(DTypeOf<std::make_signed_t<T>>(), DTypeOf<T>());
  });
}

using Instruction = Region::Instruction;
using Code = RegionCode;

class RegionCompiler {
 public:
  explicit RegionCompiler(const Region& region)
      : region_(region),
        body_(region.body),
        code_{.region = &region, .masks = std::vector<size_t>(body_.size(), ~size_t{0})},
        uses_(body_.size()),
        absorbed_(body_.size()),
        chained_(body_.size()) {}

  absl::StatusOr<RegionCode> Compile() && {
    CountUses();
    folds_ = FindFolds(region_, code_.holder, absl::MakeSpan(uses_));
    SG_RETURN_IF_ERROR(ChooseKernels());
    ChooseLoads();
    for (const Region::Store& store : region_.stores) {
      const int value = code_.holder[store.value];
      if (uses_[value] == 1 && body_[value].kind == Instruction::kMap &&
          body_[value].fn != MapFn::kCast && !folds_.contains(value)) {
        code_.streamable = value;
      }
    }
    AssignSlots();
    return std::move(code_);
  }

 private:
  bool Is(int i, MapFn fn) const { return body_[i].kind == Instruction::kMap && body_[i].fn == fn; }

  bool ChangesNoBits(int i) const {
    if (!Is(i, MapFn::kCast)) return false;
    const DType from = body_[body_[i].operands[0]].dtype, to = body_[i].dtype;
    return !IsFloat(from) && IsInteger(to) && ByteSize(from) == ByteSize(to);
  }

  // Visits the registers that stores, reductions and checks read after the body.
  template <class Visitor>
  void ForEachResult(const Visitor& visit) const {
    for (const auto& store : region_.stores) visit(code_.holder[store.value]);
    for (const Code::Terms& terms : code_.terms) visit(terms.value);
    for (const auto& check : region_.checks) visit(code_.holder[check.value]);
  }

  // Walks the body in execution order, calling `read(register, takes_splat)` and `write(register)`.
  // Liveness analysis uses this to reuse slots.
  template <class Read, class Write>
  void ForEachEvent(const Read& read, const Write& write) const {
    for (const Code::Operation& call : code_.calls) {
      if (call.kind == Code::Operation::kChain) {
        for (const Link& link :
             absl::MakeConstSpan(code_.links).subspan(call.first, call.last - call.first)) {
          if (link.keeps()) {
            write(link.x.value);
            continue;
          }
          for (const int value : {link.x.value, link.y.value}) {
            if (value >= 0) read(value, link.takes_splats());
          }
        }
        continue;
      }
      if (call.kind == Code::Operation::kFold) {
        write(call.result);
        for (const FoldTerm& term : code_.folds[call.first].terms) read(term.value, false);
        continue;
      }
      // A result may overwrite an operand of its own width, since each vector is read before it is
      // written. But casts and gathers promise the compiler that they never do.
      const Instruction& instruction = body_[call.result];
      const bool apart = call.kind == Code::Operation::kGather || instruction.fn == MapFn::kCast ||
                         instruction.fn == MapFn::kBitCast;
      if (apart) write(call.result);
      for (size_t k = 0; k < call.operands.size() && !instruction.operands.empty(); ++k) {
        read(call.operands[k], instruction.operands.size() > 1);
      }
      if (!apart) write(call.result);
    }
    ForEachResult([&](int value) { read(value, false); });
  }

  Code::Terms TermsOf(const Region::Reduction& reduction) const {
    const int value = reduction.value;
    if (reduction.fn == ReduceFn::kSum && Is(value, MapFn::kMultiply)) {
      const int factor = body_[value].operands[0];
      if (factor == body_[value].operands[1] && Is(factor, MapFn::kCast)) {
        using enum DType;
        const DType from = body_[body_[factor].operands[0]].dtype, to = body_[factor].dtype;
        if ((from == kU8 && to == kU16) || (from == kF32 && to == kF64))
          return {Operand(factor, 0), true};
      }
    }
    return {code_.holder[value], false};
  }

  void CountUses() {
    code_.holder.reserve(body_.size());
    for (int i = 0; i < body_.size(); ++i) {
      code_.holder.push_back(ChangesNoBits(i) ? code_.holder[body_[i].operands[0]] : i);
    }
    for (const Region::Reduction& reduction : region_.reductions)
      code_.terms.push_back(TermsOf(reduction));
    ForEachResult([&](int value) { ++uses_[value]; });
    for (size_t i = body_.size(); i-- > 0;) {
      if (uses_[i] == 0) continue;
      for (size_t k = 0; k < body_[i].operands.size(); ++k) ++uses_[Operand(i, k)];
    }
  }

  // A gather takes indices that are bytes as they are, and not their cast.
  int Source(int instruction, size_t k) const {
    const auto& operands = body_[instruction].operands;
    if (operands.empty()) return instruction;
    const int operand = operands[std::min(k, operands.size() - 1)];
    const bool are_bytes = body_[instruction].kind == Instruction::kGather &&
                           Is(operand, MapFn::kCast) &&
                           body_[body_[operand].operands[0]].dtype == DType::kU8;
    return are_bytes ? body_[operand].operands[0] : operand;
  }
  int Operand(int instruction, size_t k) const { return code_.holder[Source(instruction, k)]; }

  absl::Status ChooseKernels() {
    const ChainWriter chains(region_, uses_, code_.holder);
    std::vector<int> computed;
    for (int i = 0; i < body_.size(); ++i) {
      if (body_[i].kind == Instruction::kGather) {
        const std::optional<Access>& stored = region_.gathers[body_[i].entry].indices;
        code_.index_dtypes.push_back(stored ? stored->dtype : body_[Source(i, 0)].dtype);
      }
      if (body_[i].kind == Instruction::kLoad || uses_[i] == 0) continue;
      computed.push_back(i);
      code_.work += body_[i].kind == Instruction::kGather ? 2 * ByteSize(body_[i].dtype)
                    : Lookup(body_[i].fn).has_formula()   ? 16
                                                          : 1;
      if (chains.CanLink(i) && Is(i, MapFn::kSelect)) absorbed_[Operand(i, 0)] = true;
    }
    std::erase_if(computed, [&](int i) { return absorbed_[i]; });

    for (auto next = computed.begin(); next != computed.end();) {
      const DType dtype = chains.DTypeOf(*next);
      const auto end = std::find_if_not(next, computed.end(), [&](int i) {
        return chains.DTypeOf(i) == dtype && chains.CanLink(i) && !folds_.contains(i);
      });
      // A lone simple function is faster in its own kernel than as a chain.
      if (end == next || (end == next + 1 && !Is(*next, MapFn::kSelect) &&
                          !Lookup(body_[*next].fn).has_formula())) {
        SG_ASSIGN_OR_RETURN(code_.calls.emplace_back(), CallFor(*next++));
        continue;
      }
      const int first = static_cast<int>(code_.links.size());
      const auto instructions = absl::MakeConstSpan(&*next, end - next);
      chains.Write(instructions, code_.links);
      const absl::Span<Link> links = absl::MakeSpan(code_.links).subspan(first);
      for (const int value : chains.PlaceTemporaries(instructions, links))
        code_.masks[value] = kMaxChainBlockBytes / ByteSize(dtype) - 1;
      code_.calls.push_back({.kind = Code::Operation::kChain,
                             .first = first,
                             .last = static_cast<int>(code_.links.size()),
                             .chain = FindChainKernel(dtype, links)});
      NeedVectorsOf(dtype);
      while (next != end) chained_[*next++] = true;
    }
    std::erase_if(code_.calls, [&](const Code::Operation& call) {
      return call.result >= 0 && absorbed_[call.result];
    });
    return absl::OkStatus();
  }

  void NeedVectorsOf(DType dtype) {
    code_.granule = std::max(code_.granule, kMaxVectorBytes / ByteSize(dtype));
  }

  // Whether instruction `i` is `fn`, has one reader, and can become part of that reader's kernel.
  bool Absorbable(int i, MapFn fn) const {
    return Is(i, fn) && uses_[i] == 1 && !chained_[i] && !folds_.contains(i);
  }

  // Common pairs of instructions have one kernel, which saves a pass through a slot.
  std::optional<Code::Operation> PairedCall(int i) {
    const bool subtracts = Is(i, MapFn::kSubtract);
    const int x = Operand(i, 0), y = Operand(i, 1);
    if (subtracts && IsInteger(body_[i].dtype) && Absorbable(x, MapFn::kMaximum) &&
        Absorbable(y, MapFn::kMinimum) && body_[x].dtype == body_[y].dtype &&
        std::ranges::is_permutation(body_[x].operands, body_[y].operands)) {
      absorbed_[x] = absorbed_[y] = true;
      return Code::Operation{Code::Operation::kKernel,
                             FindDistanceKernel(body_[x].dtype),
                             {Operand(x, 0), Operand(x, 1), Operand(x, 1)},
                             i};
    }
    for (const auto& [product, other] : {std::pair(y, x), {x, y}}) {
      if (!(Is(i, MapFn::kAdd) || (subtracts && product == y)) ||
          !Absorbable(product, MapFn::kMultiply))
        continue;
      absorbed_[product] = true;
      return Code::Operation{Code::Operation::kKernel,
                             FindMultiplyAddKernel(subtracts, body_[i].dtype),
                             {Operand(product, 0), Operand(product, 1), other},
                             i};
    }
    return std::nullopt;
  }

  absl::StatusOr<Code::Operation> CallFor(int i) {
    Code::Operation call{.kind = Code::Operation::kKernel,
                         .operands = {Operand(i, 0), Operand(i, 1), Operand(i, 2)},
                         .result = i};
    if (body_[i].kind == Instruction::kGather) {
      call.kind = Code::Operation::kGather;
      call.first = body_[i].entry;
      return call;
    }
    if (const auto fold = folds_.find(i); fold != folds_.end()) {
      const DType terms = body_[fold->second.terms[0].value].dtype;
      NeedVectorsOf(body_[i].dtype);
      code_.work += std::ssize(fold->second.terms);
      code_.folded_bytes += std::ssize(fold->second.terms) * ByteSize(terms);
      call.kind = Code::Operation::kFold;
      call.first = static_cast<int>(code_.folds.size());
      code_.folds.push_back(fold->second);
      return call;
    }
    const MapFn fn = body_[i].fn;
    const DType to = body_[i].dtype, from = body_[body_[i].operands.back()].dtype;
    NeedVectorsOf(to);
    NeedVectorsOf(from);
    if (const std::optional<Code::Operation> paired = PairedCall(i)) return *paired;
    call.kernel = fn == MapFn::kCast         ? FindCastKernel(from, to)
                  : fn == MapFn::kBitCast    ? CopyingKernel(ByteSize(to))
                  : Lookup(fn).has_formula() ? FindMathKernel(fn, from)
                                             : FindMapKernel(fn, from);
    if (call.kernel != nullptr) return call;
    return absl::UnimplementedError(
        absl::StrCat("the CPU has no kernel for ", NameOf(fn), " on ", from));
  }

  void ChooseLoads() {
    std::vector<bool> read(body_.size()), takes_splat(body_.size(), true);
    const auto note = [&](int value, bool splat_will_do) {
      read[value] = true;
      if (!splat_will_do) takes_splat[value] = false;
    };
    ForEachEvent(note, [](int) {});
    for (int i = 0; i < body_.size(); ++i) {
      if (body_[i].kind != Instruction::kLoad || !read[i]) continue;
      const void* const literal = region_.loads[body_[i].entry].literal;
      if (literal == nullptr || !takes_splat[i]) {
        code_.loads.push_back({i, takes_splat[i], uses_[i] == 1});
        continue;
      }
      const int width = ByteSize(body_[i].dtype);
      code_.masks[i] = 0;
      Code::Literal& entry = code_.literals.emplace_back(Code::Literal{.value = i});
      for (int at = 0; at < kMaxVectorBytes; at += width)
        std::memcpy(&entry.splat[at], literal, width);
    }
  }

  void AssignSlots() {
    std::vector<int> reads_left(body_.size()), slot_of(body_.size(), -1);
    ForEachEvent([&](int value, bool) { ++reads_left[value]; }, [](int) {});
    std::vector<int> free_slots[9];  // The free slots, indexed by element width in bytes.
    const auto read = [&](int value, bool) {
      if (--reads_left[value] > 0 || slot_of[value] < 0) return;
      free_slots[code_.slot_widths[slot_of[value]]].push_back(slot_of[value]);
    };
    const auto write = [&](int value) {
      const int width = code_.masks[value] == ~size_t{0} ? ByteSize(body_[value].dtype) : 0;
      if (free_slots[width].empty()) {
        free_slots[width].push_back(static_cast<int>(code_.slot_widths.size()));
        code_.slot_widths.push_back(width);
      }
      code_.slot_uses.push_back({value, slot_of[value] = free_slots[width].back()});
      free_slots[width].pop_back();
    };
    ForEachEvent(read, write);

    std::vector<bool> stored(body_.size());
    for (const Region::Store& store : region_.stores) stored[code_.holder[store.value]] = true;
    const auto others = std::ranges::partition(
        code_.slot_uses, [&](const Code::SlotUse& home) { return stored[home.value]; });
    code_.stored_uses = code_.slot_uses.size() - others.size();
  }

  const Region& region_;
  const std::vector<Instruction>& body_;
  RegionCode code_;
  std::vector<int> uses_;
  absl::flat_hash_map<int, Fold> folds_;
  // For each instruction, whether it has been merged into the kernel of its only user.
  std::vector<bool> absorbed_;
  std::vector<bool> chained_;
};

}  // namespace

absl::StatusOr<RegionCode> RegionCode::Compile(const Region& region) {
  return RegionCompiler(region).Compile();
}

}  // namespace stillgraph::internal
