#include "stillgraph/tests/fakes/ascend/operators/plan.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "stillgraph/tests/fakes/ascend/operators/views.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

constexpr std::string_view kPagesThatDeny310p[] = {
    "aclnnAdd",      "aclnnSub",      "aclnnDiv",          "aclnnDivMod",
    "aclnnExp",      "aclnnLog",      "aclnnLog2",         "aclnnLog10",
    "aclnnSqrt",     "aclnnTanh",     "aclnnErf",          "aclnnEqTensor",
    "aclnnNeTensor", "aclnnIsFinite", "aclnnSearchSorted", "aclnnCumprod"};

// These have no kernels for the AI Core, and an executor with an AI CPU step cannot be repeated.
constexpr Dtypes kOnAiCpu = kF64 | Only(ACL_INT16);

}  // namespace

Plan::Plan(const char* launcher)
    : chip(TheState().settings.soc), executor_(std::make_shared<Executor>()) {
  NoteOperatorLibrary(launcher);
  ThisThread().fresh_executor = 0;
  executor_->launcher = launcher;
  executor_->device = CurrentContext().device;
  if (chip.is_310p && TheState().settings.believe_pages &&
      std::ranges::count(kPagesThatDeny310p, std::string_view(launcher)) > 0) {
    Decline(kOperatorParamInvalid, "this chip does not have the operator");
  }
}

const Tensor& Plan::Take(const char* name, const aclTensor* handle, Dtypes dtypes, bool written) {
  Require(handle != nullptr, kOperatorParamNull, name, " is null");
  const auto tensor = Find<Tensor>(handle, kOperatorParamInvalid);
  Check(In(tensor->dtype, dtypes), name, " cannot be ", Facts(tensor->dtype).name);
  Check(!chip.is_old || tensor->dtype != ACL_BF16, name, " cannot be bf16 on this chip");
  RequireValidView(*tensor, name);
  Check(allow_empty_ || Count(tensor->dims) > 0, name, " is empty");
  if (In(tensor->dtype, kOnAiCpu)) ForbidRepeating();
  // CANN's kernels work on dense copies.
  if (!IsDense(*tensor)) NeedWorkspace(ViewBytes(*tensor));
  executor_->operands.push_back({tensor, name, written});
  return *tensor;
}

const Tensor& Plan::Input(const char* name, const aclTensor* handle, Dtypes dtypes) {
  return Take(name, handle, dtypes, false);
}

const Tensor& Plan::Output(const char* name, const aclTensor* handle, Dtypes dtypes) {
  const Tensor& tensor = Take(name, handle, dtypes, true);
  Check(!OverlapsItself(tensor), name, " overlaps itself");
  return tensor;
}

const Tensor& Plan::Output(const char* name, const aclTensor* handle, Dtypes dtypes,
                           const Shape& shape) {
  const Tensor& tensor = Output(name, handle, dtypes);
  Check(tensor.dims == shape, name, " has the shape ", tensor.dims, " and not ", shape);
  return tensor;
}

void Plan::Finish(Kernel kernel, uint64_t& workspace_size, aclOpExecutor*& executor) {
  if (!kernel) return;
  for (const Operand& output : executor_->operands) {
    // A caller that only asks whether the operator exists may give no addresses.
    if (!output.written || output.tensor->data == 0) continue;
    for (const Operand& other : executor_->operands) {
      Check(&other == &output || !Overlaps(*output.tensor, *other.tensor), output.name,
            " overlaps ", other.name);
    }
  }
  executor_->kernel = std::move(kernel);
  workspace_size = executor_->workspace_size;
  executor = static_cast<aclOpExecutor*>(Register(executor_));
  ThisThread().fresh_executor = executor_->handle;
}

void RequireSameDtype(const Tensor& first, const Tensor& second) {
  Check(first.dtype == second.dtype, "mixing ", Facts(first.dtype).name, " with ",
        Facts(second.dtype).name, " is beyond the double's limit");
}

Shape Broadcast(const Shape& first, const Shape& second) {
  if (first.size() < second.size()) return Broadcast(second, first);
  Shape result = first;
  for (size_t axis = 0; axis < second.size(); ++axis) {
    int64_t& dim = result[axis + first.size() - second.size()];
    Check(dim == second[axis] || dim == 1 || second[axis] == 1, "the shapes ", first, " and ",
          second, " do not broadcast");
    if (dim == 1) dim = second[axis];
  }
  return result;
}

Shape BroadcastOperands(aclDataType dtype, std::initializer_list<const Tensor*> tensors) {
  Shape shape;
  for (const Tensor* tensor : tensors) shape = Broadcast(shape, tensor->dims);
  if (!In(dtype, kF64 | Only(ACL_INT16) | Only(ACL_UINT16) | Only(ACL_UINT64))) return shape;
  // Neighbouring axes merge if the same operands are stretched along both.
  int merged_axes = 0, previous = -1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    if (shape[shape.size() - back] == 1) continue;
    int stretched = 0;
    for (const Tensor* tensor : tensors) {
      stretched =
          stretched * 2 + (back > tensor->rank() || tensor->dims[tensor->rank() - back] == 1);
    }
    merged_axes += stretched != std::exchange(previous, stretched);
  }
  Check(merged_axes < 6, "a broadcast of ", Facts(dtype).name, " must merge to fewer than 6 axes");
  return shape;
}

int CheckAxis(int64_t axis, const Tensor& tensor) {
  const int rank = std::max(tensor.rank(), 1);
  Check(axis >= -rank && axis < rank, "there is no axis ", axis, " in ", tensor.dims);
  return axis < 0 ? axis + rank : axis;
}

aclDataType PlanBinary(Plan& plan, const aclTensor* self, const aclTensor* other,
                       const aclTensor* out, Dtypes inputs, Dtypes outputs) {
  const Tensor& first = plan.Input("self", self, inputs);
  const Tensor& second = plan.Input("other", other, inputs);
  RequireSameDtype(first, second);
  const Tensor& result = plan.Output("out", out, outputs == kAsInput ? kAll : outputs,
                                     BroadcastOperands(first.dtype, {&first, &second}));
  if (outputs == kAsInput || (IsFloat(first.dtype) && !In(ACL_BOOL, outputs))) {
    RequireSameDtype(first, result);
  }
  return first.dtype;
}

}  // namespace stillgraph::test::ascend
