// One operator call of a script, as CANN holds it: its tensor descriptors, and the aclOpExecutor
// that links its two phases.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "stillgraph/engine/backends/ascend/cann.h"
#include "stillgraph/engine/backends/ascend/lowering/script.h"

namespace stillgraph::internal::ascend {

// What a run hands its launches.
struct Launcher {
  const Script& script;
  absl::Span<std::byte* const> buffers;
  StreamHandle stream;
  // At least this many bytes, which last until the stream has run the operator.
  absl::FunctionRef<absl::StatusOr<void*>(int64_t bytes)> workspace;
};

// If CANN allows, the first phase is done once and kept for as long as the addresses stay the same.
// The device's context must be current for all of this.
class Launch {
 public:
  Launch(const Cann& cann, const OperatorCall& call) : cann_(cann), call_(call) {}
  Launch(const Launch&) = delete;
  ~Launch() { Release(); }

  const OperatorCall& call() const { return call_; }
  absl::Status Queue(const Launcher& launcher);

 private:
  // The addresses of the inputs, followed by those of the outputs.
  using Addresses = absl::InlinedVector<std::byte*, 4>;

  absl::Status Prepare(const Launcher& launcher);
  absl::Status Describe(const Array& array, const Launcher& launcher);
  absl::Status CreateAttributes();
  int FirstPhase();
  void Release();

  const Cann& cann_;
  const OperatorCall& call_;
  Addresses addresses_;
  absl::InlinedVector<AclTensor*, 4> tensors_;  // The descriptors, in the order of Addresses.
  AclScalar* one_ = nullptr;
  AclIntArray* axes_ = nullptr;
  AclExecutor* executor_ = nullptr;
  uint64_t workspace_bytes_ = 0;
  // This stays true until CANN refuses to make the executor repeatable.
  bool is_repeatable_ = true;
};

}  // namespace stillgraph::internal::ascend
