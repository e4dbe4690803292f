// Operators that move elements. Unless they convert, every bit stays, on any chip.
#include <cstring>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

void Copy(Operands operands, const Quirks& quirks) {
  Cursor source(operands[0].BroadcastTo(operands[1])), out(operands[1]);
  char read[kBatch * 8], converted[kBatch * 8];
  InBatches(operands[1].Count(), [&](int64_t count) {
    source.ReadPacked(read, count);
    Cast(operands[0].dtype, read, operands[1].dtype, converted, count, quirks);
    out.WritePacked(converted, count);
  });
}

Kernel PlanCast(Plan& plan, const aclTensor* self, aclDataType dtype, const aclTensor* out) {
  plan.Output("out", out, Only(dtype) & kAll, plan.Input("self", self, kAll).dims);
  return Copy;
}

Kernel PlanCopy(Plan& plan, const aclTensor* out, const aclTensor* source) {
  const Tensor& from = plan.Input("the source", source, kAll);
  const Tensor& to = plan.Output("the destination", out, kAll);
  Check(from.rank() > 0 && to.rank() > 0, "both tensors must have an axis");
  Check(BroadcastOperands(from.dtype, {&from, &to}) == to.dims, "the source ", from.dims,
        " does not broadcast to ", to.dims);
  // Only some patterns of strides work, and no page says which.
  Check(IsDense(to) || !In(to.dtype, kWideUnsigned), "a strided destination cannot be ",
        Facts(to.dtype).name);
  plan.ForbidRepeating();
  return Copy;
}

void Choose(Operands operands, const Quirks& quirks) {
  const Array& result = operands[3];
  Cursor condition(operands[0].BroadcastTo(result)), self(operands[1].BroadcastTo(result));
  Cursor other(operands[2].BroadcastTo(result)), out(result);
  const int size = Facts(result.dtype).size;
  char chosen[kBatch], x[kBatch * 8], y[kBatch * 8];
  InBatches(result.Count(), [&](int64_t count) {
    condition.ReadPacked(chosen, count);
    self.ReadPacked(x, count);
    other.ReadPacked(y, count);
    for (int64_t i = 0; i < count; ++i) {
      if (chosen[i] != 0) std::memcpy(y + i * size, x + i * size, size);
    }
    // That chip selects only among floats.
    for (int64_t i = 0; quirks.is_310p && result.dtype == ACL_INT32 && i < count; ++i) {
      int32_t value = 0;
      std::memcpy(&value, y + i * size, size);
      value = static_cast<int32_t>(static_cast<int64_t>(static_cast<float>(value)));
      std::memcpy(y + i * size, &value, size);
    }
    out.WritePacked(y, count);
  });
}

Kernel PlanWhere(Plan& plan, const aclTensor* condition, const aclTensor* self,
                 const aclTensor* other, const aclTensor* out) {
  const Tensor& chooser = plan.Input("condition", condition, kBool | Only(ACL_UINT8));
  const Tensor& first = plan.Input("self", self, kAll);
  const Tensor& second = plan.Input("other", other, kAll);
  RequireSameDtype(first, second);
  const Shape shape = BroadcastOperands(first.dtype, {&chooser, &first, &second});
  RequireSameDtype(first, plan.Output("out", out, kAll, shape));
  return Choose;
}

void Select(int axis, Operands operands, const Quirks&) {
  const Array& self = operands[0];
  const int size = Facts(self.dtype).size;
  const int64_t extent = self.rank == 0 ? 1 : self.dims[axis];
  std::vector<int64_t> indices(operands[1].Count());
  Cursor(operands[1]).Read(indices.data(), indices.size());
  for (const int64_t index : indices) {
    Require(index >= 0 && index < extent, kCoreException, "the index ", index,
            " is out of range for an axis of ", extent);
  }
  int64_t slice_count = 1;
  for (int inner = axis + 1; inner < self.rank; ++inner) slice_count *= self.dims[inner];
  std::vector<char> block(extent * slice_count * size);
  Cursor source(self), out(operands[2]);
  for (int64_t left = self.Count(); left > 0; left -= extent * slice_count) {
    source.ReadPacked(block.data(), extent * slice_count);
    for (const int64_t index : indices) {
      out.WritePacked(block.data() + index * slice_count * size, slice_count);
    }
  }
}

Kernel PlanSelect(Plan& plan, const aclTensor* self, int64_t axis, const aclTensor* index,
                  const aclTensor* out) {
  const Tensor& input = plan.Input("self", self, kAll);
  const Tensor& indices = plan.Input("index", index, kIndices);
  Check(indices.rank() <= 1, "index has more than one axis");
  const int along = CheckAxis(axis, input);
  Shape shape = input.dims;
  Check(!shape.empty() || Count(indices.dims) == 1, "a scalar takes only one index");
  if (!shape.empty()) shape[along] = Count(indices.dims);
  const Tensor& result = plan.Output("out", out, Only(input.dtype), shape);
  Check(IsDense(indices) && IsDense(result), "index and out must be contiguous");
  return std::bind_front(Select, along);
}

}  // namespace

SG_OPERATOR(Cast, (const aclTensor* self, aclDataType dtype, aclTensor* out),
            PlanCast(plan, self, dtype, out))
SG_OPERATOR(InplaceCopy, (aclTensor * out, const aclTensor* source), PlanCopy(plan, out, source))
SG_OPERATOR(SWhere,
            (const aclTensor* condition, const aclTensor* self, const aclTensor* other,
             aclTensor* out),
            PlanWhere(plan, condition, self, other, out))
SG_OPERATOR(IndexSelect,
            (const aclTensor* self, int64_t axis, const aclTensor* index, aclTensor* out),
            PlanSelect(plan, self, axis, index, out))

}  // namespace stillgraph::test::ascend
