// An operator's first phase: it checks the arguments and makes an executor.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "stillgraph/tests/fakes/ascend/operators/descriptors.h"
#include "stillgraph/tests/fakes/ascend/operators/launch.h"
#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/chip.h"

namespace stillgraph::test::ascend {

template <class... Parts>
void Check(bool condition, const Parts&... complaint) {
  Require(condition, kOperatorParamInvalid, complaint...);
}

// The kernel's operands are the tensors in the order in which they were taken.
class Plan {
 public:
  explicit Plan(const char* launcher);

  const Tensor& Input(const char* name, const aclTensor* handle, Dtypes dtypes);
  const Tensor& Output(const char* name, const aclTensor* handle, Dtypes dtypes,
                       const Shape& shape);
  // For an operator whose output sets the shape.
  const Tensor& Output(const char* name, const aclTensor* handle, Dtypes dtypes);

  template <class T>
  const T& Attribute(const void* handle) {
    const auto found =
        Find<T>(handle, handle == nullptr ? kOperatorParamNull : kOperatorParamInvalid);
    executor_->attributes.push_back(found);
    return *found;
  }

  // CANN's documents say what only a few operators do with an empty tensor.
  void AllowEmpty() { allow_empty_ = true; }
  void NeedWorkspace(uint64_t bytes) { executor_->workspace_size += bytes; }
  void ForbidRepeating() { executor_->can_repeat = false; }

  // With no kernel, the call succeeds and leaves no executor.
  void Finish(Kernel kernel, uint64_t& workspace_size, aclOpExecutor*& executor);

  const Chip chip;

 private:
  const Tensor& Take(const char* name, const aclTensor* handle, Dtypes dtypes, bool written);

  std::shared_ptr<Executor> executor_;
  bool allow_empty_ = false;
};

// CANN would promote. The double does not, and says so.
void RequireSameDtype(const Tensor& first, const Tensor& second);

Shape Broadcast(const Shape& first, const Shape& second);
// Also applies the limit on axes that holds for some dtypes.
Shape BroadcastOperands(aclDataType dtype, std::initializer_list<const Tensor*> tensors);

// From 0 up. A scalar counts as having one axis.
int CheckAxis(int64_t axis, const Tensor& tensor);

// Takes `self`, `other` and `out` of an elementwise operator, and gives the inputs' dtype.
inline constexpr Dtypes kAsInput = 0;
aclDataType PlanBinary(Plan& plan, const aclTensor* self, const aclTensor* other,
                       const aclTensor* out, Dtypes inputs, Dtypes outputs = kAsInput);

// `body` takes a Plan and gives a Kernel.
template <class Body>
aclnnStatus FirstPhase(const char* symbol, const char* launcher, uint64_t* workspace_size,
                       aclOpExecutor** executor, const Body& body) {
  return Serve(symbol, kNeedsContext, [&] {
    uint64_t& size = Out(workspace_size, kOperatorParamNull);
    aclOpExecutor*& made = Out(executor, kOperatorParamNull);
    Plan plan(launcher);
    plan.Finish(body(plan), size, made);
  });
}

// Defines both phases. `parameters` is in parentheses. The rest gives a Kernel, and may use `plan`.
#define SG_OPERATOR(name, parameters, ...)                                                    \
  extern "C" aclnnStatus aclnn##name##GetWorkspaceSize(                                       \
      SG_UNWRAP parameters, uint64_t* workspace_size, aclOpExecutor** executor) {             \
    return FirstPhase(__func__, "aclnn" #name, workspace_size, executor,                      \
                      [&](Plan& plan) -> Kernel { return __VA_ARGS__; });                     \
  }                                                                                           \
  extern "C" aclnnStatus aclnn##name(void* workspace, uint64_t size, aclOpExecutor* executor, \
                                     aclrtStream stream) {                                    \
    return SecondPhase(__func__, workspace, size, executor, stream);                          \
  }
#define SG_UNWRAP(...) __VA_ARGS__

#define SG_UNARY(name, ...) SG_OPERATOR(name, (const aclTensor* self, aclTensor* out), __VA_ARGS__)
#define SG_BINARY(name, ...) \
  SG_OPERATOR(name, (const aclTensor* self, const aclTensor* other, aclTensor* out), __VA_ARGS__)

}  // namespace stillgraph::test::ascend
