// Collects a Script. A refusal is remembered, so that formulas need not check each step.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/engine/backends/ascend/lowering/script.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal::ascend {

// What scripts are written for.
struct Target {
  // Whether the chip saturates and the user has not allowed that. Floats are then handled by their
  // bits, and what cannot be is refused.
  bool avoids_float_operators() const {
    return chip.saturates && !options.saturate_floats && !options.f32_matmul_in_f16;
  }

  Chip chip;
  AscendOptions options;
  OpSet missing;  // The operators that the installed libraries lack.
};

class ScriptWriter {
 public:
  explicit ScriptWriter(const Target& target) : target_(target) {}
  ScriptWriter(const ScriptWriter&) = delete;

  const Target& target() const { return target_; }
  const Chip& chip() const { return target_.chip; }

  // The calls that follow are attributed to this node.
  void StartNode(int node) { node_ = node; }
  void Refuse(std::string_view reason) { refusal_.Update(absl::UnimplementedError(reason)); }
  // For sizes whose arithmetic could overflow.
  void RefuseAsTooLarge() {
    refusal_.Update(absl::ResourceExhaustedError("no memory holds so many elements"));
  }
  // The first refusal, or OK.
  const absl::Status& refusal() const { return refusal_; }

  // These three create contiguous arrays.
  Array Declare(ScriptBuffer::Kind kind, int64_t index, DType dtype, const Sizes& sizes);
  Array Temporary(DType dtype, const Sizes& sizes);
  Array Number(const Scalar& value, DType dtype);
  Array Number(const Tensor& of_one_number);
  Array Numbers(absl::Span<const int64_t> values);

  void Add(OperatorCall call);
  // For a formula that uses float operators, but whose result is right even if they saturate.
  Array DespiteSaturation(absl::FunctionRef<Array()> write);
  void Repeat(const Array& rounds, absl::FunctionRef<void()> write_body);
  // Calls `write` only the first time for each count, and reuses its result. It must not be used
  // within a loop.
  Array SharedIota(int64_t count, absl::FunctionRef<Array()> write);

  // If `value` is the whole of a temporary buffer, makes that buffer the output, which saves a
  // copy.
  bool MakeOutput(const Array& value, int output);
  // Returns the script, without the calls whose results nothing needs.
  Script Finish() &&;

 private:
  Array Upload(const void* data, DType dtype, const Sizes& sizes);

  const Target& target_;
  Script script_;
  int node_ = -1;
  absl::Status refusal_;
  bool withstands_saturation_ = false;
  Loop* open_loop_ = nullptr;
  absl::flat_hash_map<std::pair<DType, uint64_t>, Array> numbers_;
  absl::flat_hash_map<int64_t, Array> iotas_;
};

}  // namespace stillgraph::internal::ascend
