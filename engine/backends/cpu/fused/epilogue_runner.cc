#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The slots share one buffer on the stack, and so do the copies of the result and the operands.
// Even the longest epilogue has room for a block of a chain in each.
constexpr int64_t kBufferBytes =
    std::max(1 + Epilogue::kMaxInstructions, 2 + Epilogue::kMaxOperands) * kMaxChainBlockBytes;

// Repeating a bias costs about as much as the calls for this many rows.
constexpr int64_t kMinJoinedRows = 8;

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
  result_width_ = ByteSize(code->region->body.back().dtype);
  result_moves_ = FindMoveKernels(result_width_);
  const int64_t parts = std::max(code->slot_widths.size(), 2 + operands_.size());
  part_bytes_ = kBufferBytes / parts / kMaxChainBlockBytes * kMaxChainBlockBytes;
}

int64_t EpilogueRunner::Bind(Sizer& size_of) {
  if (code_ == nullptr) return 0;
  rows_ = size_of.Block(code_->region->shape);
  columns_ = rows_.back();
  rows_.pop_back();
  for (Operand& operand : operands_) {
    operand.offset = size_of(operand.access->offset);
    operand.strides = size_of(operand.access->strides);
    operand.column_stride = operand.strides.back();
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

void EpilogueRunner::Run(const RunState& state, const Block& block, Rows from, Rows to) const {
  alignas(kCacheLine) std::byte slots[kBufferBytes];
  Registers registers;
  for (const RegionCode::Literal& literal : code_->literals)
    registers[literal.value] = const_cast<std::byte*>(literal.splat.data());
  for (const auto [value, slot] : code_->slot_uses) registers[value] = slots + slot * part_bytes_;

  // Whether a strip can run as one long row, as a plane of an NCHW result can beside its bias.
  const int64_t columns = block.columns;
  const bool has_no_gaps = from.stride == columns && to.stride == columns;
  const bool is_flat = has_no_gaps && std::ranges::all_of(operands_, [&](const Operand& operand) {
                         return operand.strides.back() == columns * operand.column_stride;
                       });
  const int64_t joined_rows = has_no_gaps ? RowsToJoin(columns) : INT64_MAX;
  const Strip whole{block.rows, from, to};
  Strip strip = whole;
  for (int64_t done = 0; done < block.rows; done += strip.rows) {
    const int64_t row = block.row + done;
    strip.from.first = SourceAt(whole, done, 0);
    strip.to.first = ResultAt(whole, done, 0);
    strip.rows = block.rows - done;
    if (rows_.size() > 1) strip.rows = std::min(strip.rows, rows_.back() - row % rows_.back());
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      const int64_t offset =
          rows_.size() == 1 ? row * operand.strides[0] : OffsetOf(row, rows_, operand.strides);
      strip.operands[i] = state.buffers[operand.access->buffer] +
                          (operand.offset + offset) * operand.width +
                          operand.BytesTo(0, block.column);
    }
    if (is_flat) {
      RunRows({1, strip.from, strip.to, strip.operands}, strip.rows * columns, registers);
    } else if (strip.rows >= std::max(joined_rows, kMinJoinedRows)) {
      strip.rows -= strip.rows % joined_rows;
      RunJoined(strip, registers);
    } else {
      RunRows(strip, block.columns, registers);
    }
  }
}

void EpilogueRunner::RunRows(const Strip& strip, int64_t columns, Registers& registers) const {
  // The kernels handle only whole vectors, so the ragged end of each row is packed. So is all of a
  // short row that has one.
  constexpr int64_t kShortRow = 64;
  const int64_t whole = columns & -code_->granule;
  const int64_t in_place = whole == columns || whole >= kShortRow ? whole : 0;
  if (in_place > 0) RunInPlace(strip, in_place, registers);
  if (in_place < columns) RunPacked(strip, in_place, columns - in_place, registers);
}

int64_t EpilogueRunner::RowsToJoin(int64_t columns) const {
  // A longer row fills a block of a chain by itself.
  constexpr int64_t kLongRow = kMaxChainBlockBytes / sizeof(float);
  const bool follow_on = std::ranges::all_of(operands_, [&](const Operand& operand) {
    return operand.strides.back() == 0 ||
           (operand.strides.back() == columns && operand.column_stride == 1);
  });
  if (!follow_on || columns >= kLongRow || 4 * columns > MaxElements()) return INT64_MAX;
  return code_->granule / std::gcd(code_->granule, columns);
}

void EpilogueRunner::RunJoined(const Strip& strip, Registers& registers) const {
  alignas(kCacheLine) std::byte copies[kBufferBytes];
  const int64_t columns = strip.from.stride, elements = strip.rows * columns;
  // A call may begin anywhere in a row, so the copies go on for one row more than it takes.
  constexpr int64_t kMaxPerCall = 512;
  const int64_t most = std::min(kMaxPerCall, (MaxElements() - 2 * columns) & -kMaxVectorBytes);
  const int64_t repeats = std::min(strip.rows, DivideUp(most, columns) + 1);
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i].strides.back() != 0) continue;
    operands_[i].moves.copy_plane(
        strip.operands[i], copies + i * part_bytes_,
        {repeats, columns, {0, operands_[i].column_stride}, {columns, 1}});
  }
  for (int64_t at = 0; at < elements; at += most) {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      registers[operand.value] = operand.strides.back() == 0
                                     ? copies + i * part_bytes_ + at % columns * operand.width
                                     : strip.operands[i] + at * operand.width;
    }
    RunCalls(registers, SourceAt(strip, 0, at), ResultAt(strip, 0, at),
             std::min(most, elements - at));
  }
}

void EpilogueRunner::RunInPlace(const Strip& strip, int64_t columns, Registers& registers) const {
  alignas(kCacheLine) std::byte copies[kBufferBytes];
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < columns; column += MaxElements()) {
      for (size_t i = 0; i < operands_.size(); ++i) {
        const Operand& operand = operands_[i];
        std::byte* const own = strip.operands[i] + operand.BytesTo(row, column);
        registers[operand.value] = operand.column_stride == 1 ? own : copies + i * part_bytes_;
        if (operand.column_stride == 0 && column == 0 && (row == 0 || operand.strides.back() != 0))
          operand.moves.copy_line(own, 0, registers[operand.value], 1,
                                  std::min(columns, MaxElements()));
      }
      RunCalls(registers, SourceAt(strip, row, column), ResultAt(strip, row, column),
               std::min(columns - column, MaxElements()));
    }
  }
}

void EpilogueRunner::RunPacked(const Strip& strip, int64_t column, int64_t columns,
                               Registers& registers) const {
  alignas(kCacheLine) std::byte copies[kBufferBytes];
  const int64_t most = std::min(MaxElements() / columns, strip.rows);
  // Stale bytes after the last element could be subnormal numbers, which are slow.
  const int64_t padded = RoundUp(most * columns, code_->granule);
  const auto clear = [&](std::byte* copy, int64_t width) {
    std::memset(copy + most * columns * width, 0, (padded - most * columns) * width);
    return copy;
  };
  clear(copies, sizeof(float));
  std::byte* const results =
      strip.from.first == strip.to.first ? copies : copies + (1 + operands_.size()) * part_bytes_;
  for (size_t i = 0; i < operands_.size(); ++i)
    registers[operands_[i].value] = clear(copies + (1 + i) * part_bytes_, operands_[i].width);
  for (int64_t row = 0; row < strip.rows; row += most) {
    const int64_t rows = std::min(most, strip.rows - row);
    const Plane::Strides packed = {columns, 1};
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      if (row > 0 && operand.strides.back() == 0)
        continue;  // Such as a bias, which is still there.
      operand.moves.copy_plane(
          strip.operands[i] + operand.BytesTo(row, column), registers[operand.value],
          {rows, columns, {operand.strides.back(), operand.column_stride}, packed});
    }
    moves_.copy_plane(SourceAt(strip, row, column), copies,
                      {rows, columns, {strip.from.stride, 1}, packed});
    RunCalls(registers, copies, results, RoundUp(rows * columns, code_->granule));
    result_moves_.copy_plane(results, ResultAt(strip, row, column),
                             {rows, columns, packed, {strip.to.stride, 1}});
  }
}

void EpilogueRunner::RunCalls(Registers& registers, std::byte* source, std::byte* result,
                              int64_t count) const {
  registers[0] = source;
  registers[code_->region->stores[0].value] = result;
  for (const RegionCode::Operation& call : code_->calls)
    code_->Run(call, registers.data(), code_->masks.data(), count, -1, /*goes_on=*/false);
}

}  // namespace stillgraph::internal
