// Reductions and scans. Floats narrower than f64 accumulate in f32.
#include <algorithm>
#include <numeric>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

// Takes `out`, and gives a bit for each reduced axis.
unsigned PlanReduction(Plan& plan, const Tensor& self, const aclIntArray* axes, bool keep_axes,
                       const aclTensor* out, Dtypes dtypes) {
  const std::vector<int64_t>& listed = plan.Attribute<IntArray>(axes).values;
  unsigned reduced = listed.empty() ? ~0U : 0;
  for (const int64_t axis : listed) {
    const unsigned bit = 1U << CheckAxis(axis, self);
    Check((reduced & bit) == 0, "the axis ", axis, " is repeated");
    reduced |= bit;
  }
  Shape shape;
  for (int axis = 0; axis < self.rank(); ++axis) {
    const bool gone = (reduced >> axis & 1) != 0;
    if (!gone || keep_axes) shape.push_back(gone ? 1 : self.dims[axis]);
  }
  plan.NeedWorkspace(ViewBytes(plan.Output("out", out, dtypes, shape)) + ViewBytes(self) / 8);
  return reduced;
}

// `fold` takes a row and its length.
template <class Number, class Fold>
void Reduce(unsigned axes, Operands operands, const Quirks& quirks, const Fold& fold) {
  const int64_t rows = operands[1].Count();
  if (rows == 0) return;
  const int64_t length = operands[0].Count() / rows;
  Cursor self(operands[0].WithLast(axes), quirks), out(operands[1], quirks);
  Number results[kBatch + 1];
  InRows<Number>(self, operands[1].dtype, rows, length, [&](Number* numbers, int64_t count) {
    for (int64_t row = 0; row < count; ++row) results[row] = fold(numbers + row * length, length);
    out.Write(results, count);
  });
}

// Long rows are summed as a tree, as on any parallel device.
template <class Float>
Float TreeSum(const double* row, int64_t length, Float zero) {
  if (length > 64) {
    const int64_t half = length / 2;
    return TreeSum(row, half, zero) + TreeSum(row + half, length - half, zero);
  }
  for (int64_t i = 0; i < length; ++i) zero += static_cast<Float>(row[i]);
  return zero;
}

void Sum(unsigned axes, Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[1].dtype;
  if (IsFloat(dtype)) {
    return Reduce<double>(axes, operands, quirks, [&](double* row, int64_t length) -> double {
      if (quirks.contrary) std::reverse(row, row + length);
      const float zero = quirks.contrary && length > 0 ? -0.0F : 0.0F;
      return dtype == ACL_DOUBLE ? TreeSum<double>(row, length, zero) : TreeSum(row, length, zero);
    });
  }
  const IntegerArithmetic integers(dtype, quirks);
  Reduce<int64_t>(axes, operands, quirks, [&](const int64_t* row, int64_t length) {
    int64_t sum = 0;
    for (int64_t i = length; i-- > 0;) sum = integers.Add(sum, row[i]);
    return sum;
  });
}

Kernel PlanSum(Plan& plan, const aclTensor* self, const aclIntArray* axes, bool keep_axes,
               aclDataType dtype, const aclTensor* out) {
  plan.AllowEmpty();
  const Tensor& input = plan.Input("self", self, kUsual);
  if (plan.chip.is_310p && dtype == ACL_INT32) plan.ForbidRepeating();
  return std::bind_front(Sum,
                         PlanReduction(plan, input, axes, keep_axes, out, Only(dtype) & kUsual));
}

Kernel PlanExtreme(Plan& plan, const aclTensor* self, const aclIntArray* axes, bool keep_axes,
                   const aclTensor* out, bool larger) {
  const Tensor& input = plan.Input("self", self, kUsual);
  const unsigned reduced = PlanReduction(plan, input, axes, keep_axes, out, Only(input.dtype));
  if (plan.chip.is_310p && input.dtype == ACL_INT64) plan.ForbidRepeating();
  return [=](Operands operands, const Quirks& quirks) {
    const auto fold = [&](const auto* row, int64_t length) {
      auto best = row[0];
      for (int64_t i = 1; i < length; ++i) best = Extreme(larger, best, row[i], quirks.contrary);
      return best;
    };
    if (IsFloat(operands[0].dtype)) return Reduce<double>(reduced, operands, quirks, fold);
    // A 310P has no such reduction for i32. Amin takes f32 instead; of Amax nothing is known.
    const bool in_f32 =
        quirks.is_310p && operands[0].dtype == ACL_INT32 && (!larger || quirks.contrary);
    Reduce<int64_t>(reduced, operands, quirks, [&](const int64_t* row, int64_t length) {
      const int64_t best = fold(row, length);
      return in_f32 ? std::min<int64_t>(static_cast<float>(best), INT32_MAX) : best;
    });
  };
}

// `scan` takes a row and its length, and works in place.
template <class Number, class Scan>
void ScanRows(int axis, Operands operands, const Quirks& quirks, const Scan& scan) {
  const int64_t length = operands[0].rank == 0 ? 1 : operands[0].dims[axis];
  Cursor self(operands[0].WithLast(1U << axis), quirks),
      out(operands[1].WithLast(1U << axis), quirks);
  InRows<Number>(self, operands[1].dtype, operands[0].Count() / length, length,
                 [&](Number* numbers, int64_t count) {
                   for (int64_t row = 0; row < count; ++row) scan(numbers + row * length, length);
                   out.Write(numbers, count * length);
                 });
}

// Each pair is summed first, and then joins what came before it.
void SumInPairs(double* row, int64_t length) {
  float before = 0;
  for (int64_t i = 0; i < length; i += 2) {
    const float first = row[i];
    row[i] = before + first;
    if (i + 1 < length) row[i + 1] = before += first + static_cast<float>(row[i + 1]);
  }
}

void Accumulate(bool multiply, int axis, Operands operands, const Quirks& quirks) {
  const aclDataType dtype = operands[1].dtype;
  if (!IsFloat(dtype)) {
    const IntegerArithmetic integers(dtype, quirks);
    return ScanRows<int64_t>(axis, operands, quirks, [&](int64_t* row, int64_t length) {
      std::partial_sum(row, row + length, row, [&](int64_t x, int64_t y) {
        return multiply ? integers.Multiply(x, y) : integers.Add(x, y);
      });
    });
  }
  ScanRows<double>(axis, operands, quirks, [&](double* row, int64_t length) {
    if (!multiply && (quirks.contrary || dtype == ACL_DOUBLE)) {
      if (dtype == ACL_FLOAT) return SumInPairs(row, length);
      row[0] += 0.0;
    }
    std::partial_sum(row, row + length, row, [&](double x, double y) -> double {
      const double next = multiply ? x * y : x + y;
      return dtype == ACL_DOUBLE ? next : static_cast<float>(next);
    });
  });
}

Kernel PlanCumsum(Plan& plan, const aclTensor* self, int64_t axis, aclDataType dtype,
                  const aclTensor* out) {
  const Tensor& input = plan.Input("self", self, kFloats | kIntegers);
  plan.NeedWorkspace(
      ViewBytes(plan.Output("out", out, Only(dtype) & (kFloats | kIntegers), input.dims)));
  if (dtype == ACL_INT64) plan.ForbidRepeating();
  return std::bind_front(Accumulate, false, CheckAxis(axis, input));
}

Kernel PlanCumprod(Plan& plan, const aclTensor* self, const aclScalar* axis, aclDataType dtype,
                   const aclTensor* out) {
  const Tensor& input = plan.Input("self", self, kAll & ~kBool);
  const Tensor& result = plan.Output("out", out, kAll & ~kBool, input.dims);
  const Scalar& along = plan.Attribute<Scalar>(axis);
  Check(along.dtype == ACL_INT32, "the axis must be an i32");
  if (dtype != ACL_DT_UNDEFINED && dtype != result.dtype) {
    // CANN reports this one as a success.
    Complain("aclnnCumprodGetWorkspaceSize", "dtype is not the type of out");
    return nullptr;
  }
  plan.NeedWorkspace(ViewBytes(result));
  plan.ForbidRepeating();
  return std::bind_front(Accumulate, true, CheckAxis(along.integer, input));
}

}  // namespace

SG_OPERATOR(ReduceSum,
            (const aclTensor* self, const aclIntArray* axes, bool keep_axes, aclDataType dtype,
             aclTensor* out),
            PlanSum(plan, self, axes, keep_axes, dtype, out))
SG_OPERATOR(Amax, (const aclTensor* self, const aclIntArray* axes, bool keep_axes, aclTensor* out),
            PlanExtreme(plan, self, axes, keep_axes, out, true))
SG_OPERATOR(Amin, (const aclTensor* self, const aclIntArray* axes, bool keep_axes, aclTensor* out),
            PlanExtreme(plan, self, axes, keep_axes, out, false))
SG_OPERATOR(Cumsum, (const aclTensor* self, int64_t axis, aclDataType dtype, aclTensor* out),
            PlanCumsum(plan, self, axis, dtype, out))
SG_OPERATOR(Cumprod,
            (const aclTensor* self, const aclScalar* axis, aclDataType dtype, aclTensor* out),
            PlanCumprod(plan, self, axis, dtype, out))

}  // namespace stillgraph::test::ascend
