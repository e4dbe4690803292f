#include "stillgraph/engine/compiler/plan/split_region.h"

#include <optional>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

using Instruction = Region::Instruction;

class Splitter {
 public:
  Splitter(const Region& whole, RegionLimits limits, std::vector<Buffer>& buffers)
      : whole_(whole), limits_(limits), buffers_(buffers), values_(whole.body.size()) {}

  std::vector<Region> Split() && {
    for (const Instruction& instruction : whole_.body) {
      for (const int operand : instruction.operands) ++values_[operand].uses_left;
    }
    for (const auto& store : whole_.stores) values_[store.value].stores.push_back(&store);
    for (const auto& each : whole_.reductions) values_[each.value].reductions.push_back(&each);
    for (const auto& check : whole_.checks) values_[check.value].checks.push_back(&check);

    for (int id = 0; id < values_.size(); ++id) {
      if (whole_.body[id].kind != Instruction::kLoad) Compute(id);
      Sink(id, values_[id].stores, &Region::stores);
      if (!values_[id].reductions.empty() && !parts_.empty() && !parts_.back().composites.empty())
        MakeRoom(true);
      Sink(id, values_[id].reductions, &Region::reductions);
      Sink(id, values_[id].checks, &Region::checks);
    }
    return std::move(parts_);
  }

 private:
  struct Value {
    int uses_left = 0;  // How many instructions have yet to read it.
    std::vector<const Region::Store*> stores;
    std::vector<const Region::Reduction*> reductions;
    std::vector<const Region::Check*> checks;
    int computed_in = -1;
    int part = -1, index = 0;  // The part and the register that last held it.
    std::optional<Access> spilled;
  };

  int current() const { return static_cast<int>(parts_.size()) - 1; }

  // A row instruction shares its part with no other, and with no reduction, since each of them
  // decides how the elements are shared out.
  void MakeRoom(bool clashes = false) {
    if (!clashes && !parts_.empty() && parts_.back().body.size() < limits_.instructions &&
        accesses_ + waiting_ < limits_.accesses) {
      return;
    }
    parts_.push_back({.shape = whole_.shape, .reduced_axes = whole_.reduced_axes});
    accesses_ = waiting_ = 0;
  }

  int Define(Value& value, Instruction instruction) {
    value.part = current();
    value.index = static_cast<int>(parts_.back().body.size());
    parts_.back().body.push_back(std::move(instruction));
    return value.index;
  }

  int RegisterOf(int id) {
    Value& value = values_[id];
    if (value.part == current()) return value.index;
    const Instruction& source = whole_.body[id];
    if (source.kind != Instruction::kLoad && !value.spilled) {
      buffers_.push_back({Buffer::kArena, -1, source.value});
      value.spilled = {static_cast<int>(buffers_.size() - 1), source.dtype, 0,
                       ContiguousStrides(whole_.shape)};
      parts_[value.part].stores.push_back({value.index, *value.spilled});
    }
    std::vector<Region::Load>& loads = parts_.back().loads;
    loads.push_back(value.spilled ? Region::Load{*value.spilled} : whole_.loads[source.entry]);
    accesses_ += loads.back().literal == nullptr;
    return Define(value, {.kind = Instruction::kLoad,
                          .dtype = source.dtype,
                          .entry = static_cast<int>(loads.size() - 1),
                          .value = source.value});
  }

  void Compute(int id) {
    Instruction instruction = whole_.body[id];
    const bool is_row = instruction.kind == Instruction::kComposite;
    MakeRoom(is_row && !parts_.empty() &&
             !(parts_.back().composites.empty() && parts_.back().reductions.empty()));
    if (is_row) parts_.back().composites = {whole_.composites[std::exchange(instruction.entry, 0)]};
    for (int& operand : instruction.operands) {
      Value& used = values_[operand];
      operand = RegisterOf(operand);
      if (--used.uses_left == 0 && used.computed_in == current()) --waiting_;
    }
    if (instruction.kind == Instruction::kGather) {
      std::vector<Region::Gather>& gathers = parts_.back().gathers;
      gathers.push_back(whole_.gathers[instruction.entry]);
      instruction.entry = static_cast<int>(gathers.size() - 1);
      accesses_ += gathers.back().indices ? 2 : 1;
    }
    Define(values_[id], std::move(instruction));
    values_[id].computed_in = current();
    waiting_ += values_[id].uses_left > 0;
  }

  template <class Entry>
  void Sink(int id, const std::vector<const Entry*>& entries, std::vector<Entry> Region::* list) {
    for (const Entry* entry : entries) {
      // The first stays with its value, which could otherwise be spilled for it alone.
      if (entry != entries.front() || values_[id].part != current() || parts_.empty()) MakeRoom();
      const int value = RegisterOf(id);
      (parts_.back().*list).emplace_back(*entry).value = value;
      ++accesses_;
    }
  }

  const Region& whole_;
  const RegionLimits limits_;
  std::vector<Buffer>& buffers_;
  std::vector<Value> values_;
  std::vector<Region> parts_;
  int accesses_ = 0;
  // The number of this part's values that are still live. Each may yet need a store.
  int waiting_ = 0;
};

}  // namespace

std::vector<Region> SplitRegion(const Region& region, RegionLimits limits,
                                std::vector<Buffer>& buffers) {
  return Splitter(region, limits, buffers).Split();
}

}  // namespace stillgraph::internal
