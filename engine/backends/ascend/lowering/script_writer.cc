#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal::ascend {

Array ScriptWriter::Declare(ScriptBuffer::Kind kind, int64_t index, DType dtype,
                            const Sizes& sizes) {
  script_.buffers.push_back({kind, index, CappedProduct(CountOf(sizes), ByteSize(dtype)), node_});
  return {this, static_cast<int>(script_.buffers.size() - 1), dtype, sizes,
          ContiguousStrides(sizes)};
}

Array ScriptWriter::Temporary(DType dtype, const Sizes& sizes) {
  return Declare(ScriptBuffer::kTemporary, 0, dtype, sizes);
}

Array ScriptWriter::Upload(const void* data, DType dtype, const Sizes& sizes) {
  const int64_t at = std::ssize(script_.numbers), bytes = CountOf(sizes) * ByteSize(dtype);
  script_.numbers.resize(at + RoundUp(bytes + kPadding, kAlignment));
  std::memcpy(script_.numbers.data() + at, data, bytes);
  return Declare(ScriptBuffer::kNumbers, at, dtype, sizes);
}

Array ScriptWriter::Number(const Scalar& value, DType dtype) {
  return Number(TensorFrom(value, dtype));
}

Array ScriptWriter::Number(const Tensor& of_one_number) {
  const DType dtype = of_one_number.dtype();
  uint64_t bits = 0;
  std::memcpy(&bits, of_one_number.data(), ByteSize(dtype));
  const auto [number, is_new] = numbers_.try_emplace({dtype, bits});
  if (is_new) {
    number->second = Upload(&bits, dtype, {});
    number->second.known = ScalarAt(of_one_number, 0);
  }
  return number->second;
}

Array ScriptWriter::Numbers(absl::Span<const int64_t> values) {
  return Upload(values.data(), DType::kI64, {std::ssize(values)});
}

void ScriptWriter::Add(OperatorCall call) {
  const Operator& row = OperatorOf(call.op);
  const DType dtype = call.inputs[call.op == Op::kSWhere ? 1 : 0].dtype;
  if (!row.Takes(dtype)) Refuse(absl::StrCat(row.name, " does not serve for ", dtype));
  if (target_.missing[static_cast<int>(call.op)])
    Refuse(absl::StrCat("the installed CANN has no ", row.name));
  const bool only_moves = call.op == Op::kSWhere || call.op == Op::kIndexSelect;
  if (target_.avoids_float_operators() && IsFloat(dtype) && !only_moves &&
      !withstands_saturation_) {
    Refuse(
        "its arithmetic has no infinities or NaN; allow finite numbers in their place with the "
        "option saturate_floats (the device ascend:N+saturate)");
  }
  call.node = node_;
  if (open_loop_ != nullptr) {
    open_loop_->body.push_back(std::move(call));
  } else {
    script_.steps.emplace_back(std::move(call));
  }
}

Array ScriptWriter::DespiteSaturation(absl::FunctionRef<Array()> write) {
  const bool before = std::exchange(withstands_saturation_, true);
  Array result = write();
  withstands_saturation_ = before;
  return result;
}

void ScriptWriter::Repeat(const Array& rounds, absl::FunctionRef<void()> write_body) {
  open_loop_ = &std::get<Loop>(script_.steps.emplace_back(Loop{rounds}));
  write_body();
  open_loop_ = nullptr;
}

Array ScriptWriter::SharedIota(int64_t count, absl::FunctionRef<Array()> write) {
  if (open_loop_ != nullptr) return write();
  const auto [iota, is_new] = iotas_.try_emplace(count);
  if (is_new) iota->second = write();
  return iota->second;
}

bool ScriptWriter::MakeOutput(const Array& value, int output) {
  ScriptBuffer& buffer = script_.buffers[value.buffer];
  if (buffer.kind != ScriptBuffer::kTemporary || value.offset != 0 || !value.is_dense() ||
      buffer.bytes != CappedProduct(value.count(), ByteSize(value.dtype))) {
    return false;
  }
  buffer.kind = ScriptBuffer::kOutput;
  buffer.index = output;
  return true;
}

Script ScriptWriter::Finish() && {
  std::vector<bool> needed(script_.buffers.size());
  const auto is_needed = [&](const Array& array) {
    return needed[array.buffer] || script_.buffers[array.buffer].kind != ScriptBuffer::kTemporary;
  };
  std::vector<ScriptStep> kept;
  for (auto step = script_.steps.rbegin(); step != script_.steps.rend(); ++step) {
    const auto* call = std::get_if<OperatorCall>(&*step);
    if (call != nullptr && std::ranges::none_of(call->outputs, is_needed)) continue;
    ForEachArray(*step, [&](const Array& array) { needed[array.buffer] = true; });
    kept.push_back(std::move(*step));
  }
  std::ranges::reverse(kept);
  script_.steps = std::move(kept);
  return std::move(script_);
}

}  // namespace stillgraph::internal::ascend
