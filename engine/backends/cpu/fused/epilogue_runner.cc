#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The most columns that go through the kernels at once.
constexpr int64_t kMaxColumns = 256;

}  // namespace

EpilogueRunner::EpilogueRunner(const RegionCode* code) : code_(code) {
  masks_.fill(~size_t{0});
  if (code == nullptr) return;
  for (const RegionCode::Literal& literal : code->literals) masks_[literal.value] = 0;
  for (const RegionCode::Load& load : code->loads) {
    const Access& source = code->region->loads[load.value].source;
    if (load.value > 0) operands_.push_back({load.value, &source, ByteSize(source.dtype)});
  }
  for (Operand& operand : operands_) strides_.push_back(&operand.strides);
}

int64_t EpilogueRunner::Bind(Sizer& size_of) {
  if (code_ == nullptr) return 0;
  rows_ = size_of.Block(code_->region->shape);
  columns_ = rows_.back();
  rows_.pop_back();
  for (Operand& operand : operands_) {
    operand.offset = size_of(operand.access->offset);
    operand.strides = size_of(operand.access->strides);
    operand.strides.pop_back();
  }
  AxisSet none = 0;
  MergeAxes(rows_, none, strides_);
  return code_->work;
}

const void* EpilogueRunner::ContiguousOperand(const RunState& state, const Block& block) const {
  for (const Operand& operand : operands_) {
    if (rows_.size() > 1 || operand.strides[0] != columns_ || operand.width != sizeof(float))
      continue;
    return state.buffers[operand.access->buffer] +
           (operand.offset + block.row * columns_ + block.column) * operand.width;
  }
  return nullptr;
}

void EpilogueRunner::RunRows(const RunState& state, const Block& block, float* first,
                             int64_t stride) const {
  alignas(kCacheLine) std::byte slots[Epilogue::kMaxInstructions][kMaxColumns * sizeof(float)];
  Registers registers;
  for (const RegionCode::Literal& literal : code_->literals)
    registers[literal.value] = const_cast<std::byte*>(literal.splat.data());
  for (const auto [value, slot] : code_->slot_uses) registers[value] = slots[slot];

  // The offset of each operand's current row.
  std::array<int64_t, Epilogue::kMaxOperands> offsets;
  int64_t left_on_axis = 0;
  for (int64_t row = 0; row < block.rows; ++row, --left_on_axis) {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      offsets[i] = left_on_axis > 0 ? offsets[i] + operand.strides.back()
                   : rows_.size() == 1
                       ? operand.offset + (block.row + row) * operand.strides[0]
                       : operand.offset + OffsetOf(block.row + row, rows_, operand.strides);
    }
    if (left_on_axis == 0)
      left_on_axis =
          rows_.size() == 1 ? block.rows : rows_.back() - (block.row + row) % rows_.back();
    for (int64_t done = 0; done < block.columns;) {
      for (size_t i = 0; i < operands_.size(); ++i) {
        const Operand& operand = operands_[i];
        registers[operand.value] = state.buffers[operand.access->buffer] +
                                   (offsets[i] + block.column + done) * operand.width;
      }
      float* const result = first + row * stride + done;
      const int64_t count = std::min(block.columns - done, kMaxColumns) & -code_->granule;
      if (count == 0) {
        RunTail(registers, result, block.columns - done);
        break;
      }
      RunCalls(registers, result, count);
      done += count;
    }
  }
}

void EpilogueRunner::RunCalls(Registers& registers, void* result, int64_t count) const {
  registers[0] = registers[code_->region->stores[0].value] = static_cast<std::byte*>(result);
  for (const RegionCode::Operation& call : code_->calls)
    code_->Run(call, registers.data(), masks_.data(), count, -1, /*goes_on=*/false);
}

// The kernels handle only whole vectors, so the remainder of a row is run on padded copies.
void EpilogueRunner::RunTail(Registers& registers, float* result, int64_t count) const {
  alignas(kCacheLine) std::byte copies[1 + Epilogue::kMaxOperands][kMaxVectorBytes * sizeof(float)];
  const auto copy = [&](int value, const void* from, int64_t width) {
    std::memset(copies[value], 0, code_->granule * width);
    return static_cast<std::byte*>(std::memcpy(copies[value], from, count * width));
  };
  for (const Operand& operand : operands_)
    registers[operand.value] = copy(operand.value, registers[operand.value], operand.width);
  RunCalls(registers, copy(0, result, sizeof(float)), code_->granule);
  std::memcpy(result, copies[0], count * sizeof(float));
}

}  // namespace stillgraph::internal
