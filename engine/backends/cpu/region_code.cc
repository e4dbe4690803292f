#include "stillgraph/engine/backends/cpu/region_code.h"

#include <algorithm>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

bool ChangesNoBits(const Region& region, const Region::Instruction& instruction) {
  if (instruction.fn != MapFn::kCast) return false;
  const DType from = region.body[instruction.operands[0]].dtype;
  return !IsFloat(from) && IsInteger(instruction.dtype) &&
         ByteSize(from) == ByteSize(instruction.dtype);
}

}  // namespace

absl::StatusOr<RegionCode> RegionCode::Compile(const Region& region) {
  const int count = static_cast<int>(region.body.size());
  RegionCode code{&region, std::vector<int>(count)};
  std::vector<int> last_use(count), uses(count);
  std::vector<bool> takes_splat(count, true);
  for (int i = 0; i < count; ++i) {
    const Region::Instruction& instruction = region.body[i];
    code.holder[i] = ChangesNoBits(region, instruction) ? code.holder[instruction.operands[0]] : i;
    if (code.holder[i] != i) continue;
    for (const int operand : instruction.operands) {
      last_use[code.holder[operand]] = i;
      ++uses[code.holder[operand]];
      if (instruction.operands.size() == 1) takes_splat[code.holder[operand]] = false;
    }
  }
  const auto use_after_body = [&](const auto& sinks) {
    for (const auto& sink : sinks) {
      last_use[code.holder[sink.value]] = count;
      ++uses[code.holder[sink.value]];
      takes_splat[code.holder[sink.value]] = false;
    }
  };
  use_after_body(region.stores);
  use_after_body(region.reductions);
  use_after_body(region.checks);
  for (const Region::Store& store : region.stores) {
    const int value = code.holder[store.value];
    if (uses[value] == 1 && region.body[value].fn != MapFn::kCast) code.streamable = value;
  }

  std::vector<int> slot_of(count, -1);
  std::vector<int> free_slots[9];  // By width.
  for (int i = 0; i < count; ++i) {
    const Region::Instruction& instruction = region.body[i];
    if (!instruction.fn) code.loads.push_back({i, takes_splat[i]});
    if (!instruction.fn || code.holder[i] != i) continue;

    const DType from = region.body[instruction.operands.back()].dtype;
    const MapKernel kernel = instruction.fn == MapFn::kCast
                                 ? FindCastKernel(from, instruction.dtype)
                                 : FindMapKernel(*instruction.fn, from);
    if (kernel == nullptr) {
      return absl::UnimplementedError(
          absl::StrCat("the CPU has no kernel for element-wise function ",
                       static_cast<int>(*instruction.fn), " on ", from));
    }
    const int width = ByteSize(instruction.dtype);
    code.granule = std::max(code.granule, kMaxVectorBytes / std::min(width, ByteSize(from)));
    if (free_slots[width].empty()) {
      free_slots[width].push_back(static_cast<int>(code.slot_widths.size()));
      code.slot_widths.push_back(width);
    }
    slot_of[i] = free_slots[width].back();
    free_slots[width].pop_back();

    // Operands are freed only now, so that no kernel writes over what it reads.
    Call& call = code.calls.emplace_back(Call{kernel, {}, i, slot_of[i]});
    for (size_t k = 0; k < 3; ++k) {
      const int operand =
          code.holder[instruction.operands[k < instruction.operands.size() ? k : 0]];
      call.operands[k] = operand;
      if (last_use[operand] == i && slot_of[operand] >= 0) {
        free_slots[code.slot_widths[slot_of[operand]]].push_back(slot_of[operand]);
        slot_of[operand] = -1;
      }
    }
  }
  return code;
}

}  // namespace stillgraph::internal
