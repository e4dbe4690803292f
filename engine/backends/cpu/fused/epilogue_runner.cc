#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The most elements that go through the kernels at once.
constexpr int64_t kMaxElements = 256;
constexpr int64_t kSlotBytes = kMaxElements * sizeof(float);
static_assert(kSlotBytes >= kMaxChainBlockBytes);

}  // namespace

EpilogueRunner::EpilogueRunner(const RegionCode* code) : code_(code) {
  if (code == nullptr) return;
  for (const RegionCode::Load& load : code->loads) {
    const Access& source = code->region->loads[load.value].source;
    if (load.value > 0)
      operands_.push_back(
          {load.value, &source, ByteSize(source.dtype), FindMoveKernels(ByteSize(source.dtype))});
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

void EpilogueRunner::RunBlock(const RunState& state, const Block& block, float* first,
                              int64_t stride) const {
  alignas(kCacheLine) std::byte slots[Epilogue::kMaxInstructions][kSlotBytes];
  Registers registers;
  for (const RegionCode::Literal& literal : code_->literals)
    registers[literal.value] = const_cast<std::byte*>(literal.splat.data());
  for (const auto [value, slot] : code_->slot_uses) registers[value] = slots[slot];

  // The kernels handle only whole vectors, so the ragged end of each row is packed. So is all of a
  // short row that has one.
  constexpr int64_t kShortRow = 64;
  const int64_t whole = block.columns & -code_->granule;
  const int64_t in_place = whole == block.columns || whole >= kShortRow ? whole : 0;
  Strip strip{.stride = stride};
  for (int64_t done = 0; done < block.rows; done += strip.rows) {
    const int64_t row = block.row + done;
    strip.result = first + done * stride;
    strip.rows = block.rows - done;
    if (rows_.size() > 1) strip.rows = std::min(strip.rows, rows_.back() - row % rows_.back());
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      const int64_t offset =
          rows_.size() == 1 ? row * operand.strides[0] : OffsetOf(row, rows_, operand.strides);
      strip.operands[i] = state.buffers[operand.access->buffer] +
                          (operand.offset + offset + block.column) * operand.width;
    }
    if (in_place > 0) RunInPlace(strip, in_place, registers);
    if (in_place < block.columns) RunPacked(strip, in_place, block.columns - in_place, registers);
  }
}

void EpilogueRunner::RunInPlace(const Strip& strip, int64_t columns, Registers& registers) const {
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < columns; column += kMaxElements) {
      for (size_t i = 0; i < operands_.size(); ++i)
        registers[operands_[i].value] = strip.operands[i] + operands_[i].BytesTo(row, column);
      RunCalls(registers, strip.result + row * strip.stride + column,
               std::min(columns - column, kMaxElements));
    }
  }
}

void EpilogueRunner::RunPacked(const Strip& strip, int64_t column, int64_t columns,
                               Registers& registers) const {
  alignas(kCacheLine) std::byte copies[1 + Epilogue::kMaxOperands][kSlotBytes];
  const int64_t most = std::min(kMaxElements / columns, strip.rows);
  // Stale bytes after the last element could be subnormal numbers, which are slow.
  const int64_t padded = RoundUp(most * columns, code_->granule);
  const auto clear = [&](int value, int64_t width) {
    std::memset(copies[value] + most * columns * width, 0, (padded - most * columns) * width);
  };
  clear(0, sizeof(float));
  for (const Operand& operand : operands_) {
    clear(operand.value, operand.width);
    registers[operand.value] = copies[operand.value];
  }
  for (int64_t row = 0; row < strip.rows; row += most) {
    const int64_t rows = std::min(most, strip.rows - row);
    const Plane::Strides packed = {columns, 1}, spread = {strip.stride, 1};
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      if (row > 0 && operand.strides.back() == 0)
        continue;  // Such as a bias, which is still there.
      operand.moves.copy_plane(strip.operands[i] + operand.BytesTo(row, column),
                               copies[operand.value],
                               {rows, columns, {operand.strides.back(), 1}, packed});
    }
    float* const result = strip.result + row * strip.stride + column;
    moves_.copy_plane(result, copies[0], {rows, columns, spread, packed});
    RunCalls(registers, copies[0], RoundUp(rows * columns, code_->granule));
    moves_.copy_plane(copies[0], result, {rows, columns, packed, spread});
  }
}

void EpilogueRunner::RunCalls(Registers& registers, void* result, int64_t count) const {
  registers[0] = registers[code_->region->stores[0].value] = static_cast<std::byte*>(result);
  for (const RegionCode::Operation& call : code_->calls)
    code_->Run(call, registers.data(), code_->masks.data(), count, -1, /*goes_on=*/false);
}

}  // namespace stillgraph::internal
