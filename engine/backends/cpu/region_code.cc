#include "stillgraph/engine/backends/cpu/region_code.h"

#include <algorithm>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

class RegionCompiler {
 public:
  explicit RegionCompiler(const Region& region)
      : region_(region),
        body_(region.body),
        code_{&region},
        uses_(body_.size()),
        takes_splat_(body_.size(), true),
        absorbed_(body_.size()) {}

  absl::StatusOr<RegionCode> Compile() && {
    CountUses();
    for (int i = 0; i < body_.size(); ++i) {
      if (!body_[i].fn) {
        code_.loads.push_back({i, takes_splat_[i]});
      } else if (code_.holder[i] == i) {
        SG_ASSIGN_OR_RETURN(code_.calls.emplace_back(), CallFor(i));
      }
    }
    std::erase_if(code_.calls,
                  [&](const RegionCode::Call& call) { return absorbed_[call.result]; });
    for (const Region::Store& store : region_.stores) {
      const int value = code_.holder[store.value];
      if (uses_[value] == 1 && body_[value].fn != MapFn::kCast) code_.streamable = value;
    }
    AssignSlots();
    return std::move(code_);
  }

 private:
  bool ChangesNoBits(const Region::Instruction& instruction) const {
    if (instruction.fn != MapFn::kCast) return false;
    const DType from = body_[instruction.operands[0]].dtype;
    return !IsFloat(from) && IsInteger(instruction.dtype) &&
           ByteSize(from) == ByteSize(instruction.dtype);
  }

  // Of the values that are wanted after the body.
  template <class Visitor>
  void ForEachResult(const Visitor& visit) const {
    for (const auto& store : region_.stores) visit(code_.holder[store.value]);
    for (const auto& reduction : region_.reductions) visit(code_.holder[reduction.value]);
    for (const auto& check : region_.checks) visit(code_.holder[check.value]);
  }

  void CountUses() {
    for (int i = 0; i < body_.size(); ++i) {
      const auto& operands = body_[i].operands;
      code_.holder.push_back(ChangesNoBits(body_[i]) ? code_.holder[operands[0]] : i);
      if (code_.holder[i] != i) continue;
      for (const int operand : operands) {
        ++uses_[code_.holder[operand]];
        if (operands.size() == 1) takes_splat_[code_.holder[operand]] = false;
      }
    }
    ForEachResult([&](int value) {
      ++uses_[value];
      takes_splat_[value] = false;
    });
  }

  int Operand(int instruction, size_t k) const {
    const auto& operands = body_[instruction].operands;
    return code_.holder[operands[std::min(k, operands.size() - 1)]];
  }

  absl::StatusOr<RegionCode::Call> CallFor(int i) {
    const MapFn fn = *body_[i].fn;
    const DType to = body_[i].dtype;
    const DType from = body_[body_[i].operands.back()].dtype;
    code_.granule =
        std::max(code_.granule, kMaxVectorBytes / std::min(ByteSize(to), ByteSize(from)));
    // A product that only a sum or difference reads need not pass through a slot.
    for (const int k : {1, 0}) {
      const int product = Operand(i, k);
      const bool pairs = fn == MapFn::kAdd || (fn == MapFn::kSubtract && k == 1);
      if (!pairs || body_[product].fn != MapFn::kMultiply || uses_[product] != 1) continue;
      absorbed_[product] = true;
      return RegionCode::Call{FindMultiplyAddKernel(fn == MapFn::kSubtract, to),
                              {Operand(product, 0), Operand(product, 1), Operand(i, 1 - k)},
                              i};
    }
    const MapKernel kernel =
        fn == MapFn::kCast ? FindCastKernel(from, to) : FindMapKernel(fn, from);
    if (kernel == nullptr) {
      return absl::UnimplementedError(absl::StrCat(
          "the CPU has no kernel for element-wise function ", static_cast<int>(fn), " on ", from));
    }
    return RegionCode::Call{kernel, {Operand(i, 0), Operand(i, 1), Operand(i, 2)}, i};
  }

  void AssignSlots() {
    std::vector<int> last_reader(body_.size()), slot_of(body_.size(), -1);
    for (const RegionCode::Call& call : code_.calls) {
      for (const int operand : call.operands) last_reader[operand] = call.result;
    }
    ForEachResult([&](int value) { last_reader[value] = -1; });

    std::vector<int> free_slots[9];  // By width.
    for (RegionCode::Call& call : code_.calls) {
      // A result may overwrite an operand of its own width: each vector is read before it is
      // written. Casts promise the compiler that they never do, so they take their slot first.
      const auto take = [&] {
        const int width = ByteSize(body_[call.result].dtype);
        if (free_slots[width].empty()) {
          free_slots[width].push_back(static_cast<int>(code_.slot_widths.size()));
          code_.slot_widths.push_back(width);
        }
        call.slot = slot_of[call.result] = free_slots[width].back();
        free_slots[width].pop_back();
      };
      if (body_[call.result].fn == MapFn::kCast) take();
      for (const int operand : call.operands) {
        if (last_reader[operand] != call.result || slot_of[operand] < 0) continue;
        const int slot = std::exchange(slot_of[operand], -1);
        free_slots[code_.slot_widths[slot]].push_back(slot);
      }
      if (call.slot < 0) take();
    }
  }

  const Region& region_;
  const std::vector<Region::Instruction>& body_;
  RegionCode code_;
  std::vector<int> uses_;
  std::vector<bool> takes_splat_;
  std::vector<bool> absorbed_;  // Into the kernel of its one user.
};

}  // namespace

absl::StatusOr<RegionCode> RegionCode::Compile(const Region& region) {
  return RegionCompiler(region).Compile();
}

}  // namespace stillgraph::internal
