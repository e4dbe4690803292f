// Matrix products, accumulated in f32 from factors that may have been lowered first.
#include <algorithm>
#include <bit>
#include <cmath>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

enum CubeMathType { kKeepDtype = 0, kAllowLowering = 1, kUseF16 = 2, kUseHf32 = 3 };
enum class Lowering { kNone, kToF16, kToHf32 };

// HF32 has the range of f32 and the precision of f16.
float RoundToHf32(float value) {
  if (std::isnan(value)) return value;
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFU);
}

void ReadFactor(Cursor& from, Lowering lowering, bool saturate, std::vector<float>& matrix) {
  double numbers[kBatch];
  float* next = matrix.data();
  InBatches(matrix.size(), [&](int64_t count) {
    from.Read(numbers, count);
    for (int64_t i = 0; i < count; ++i) {
      *next++ = lowering == Lowering::kToF16    ? RoundTo(ACL_FLOAT16, numbers[i], saturate)
                : lowering == Lowering::kToHf32 ? RoundToHf32(numbers[i])
                                                : numbers[i];
    }
  });
}

// A vector becomes a matrix whose other axis, of one element, is at `new_axis`.
Array AsMatrix(Array array, int new_axis) {
  if (array.rank > 1) return array;
  Array matrix{array.data, array.dtype, 2, {1, 1}};
  matrix.dims[1 - new_axis] = array.dims[0];
  matrix.strides[1 - new_axis] = array.strides[0];
  return matrix;
}

void Multiply(const Shape& batch, Lowering lowering, Operands operands, const Quirks& quirks) {
  Array batched{.rank = static_cast<int>(batch.size()) + 2};
  std::ranges::copy(batch, batched.dims.begin());
  const Array first = AsMatrix(operands[0], 0).BroadcastTo(batched, 2);
  const Array second = AsMatrix(operands[1], 1).BroadcastTo(batched, 2);
  const int64_t rows = first.dims[batch.size()], depth = second.dims[batch.size()];
  const int64_t columns = second.dims[batch.size() + 1];
  Cursor self(first), other(second), out(operands[2], quirks);
  std::vector<float> left(depth), right(depth * columns), sums(columns);
  std::vector<double> results(columns);
  for (int64_t matrix = Count(batch); matrix > 0; --matrix) {
    ReadFactor(other, lowering, quirks.saturates, right);
    for (int64_t row = 0; row < rows; ++row) {
      ReadFactor(self, lowering, quirks.saturates, left);
      std::ranges::fill(sums, 0);
      for (int64_t k = 0; k < depth; ++k) {
        const float factor = left[k];
        for (int64_t j = 0; j < columns; ++j) sums[j] += factor * right[k * columns + j];
      }
      const bool in_f16 = lowering == Lowering::kToF16 && quirks.saturates;
      for (int64_t j = 0; j < columns; ++j) {
        results[j] = in_f16 ? RoundTo(ACL_FLOAT16, sums[j], true) : sums[j];
      }
      out.Write(results.data(), columns);
    }
  }
}

Lowering ChooseLowering(aclDataType dtype, int cube_math_type, const Chip& chip) {
  Check(cube_math_type >= kKeepDtype && cube_math_type <= kUseHf32,
        "cubeMathType must be from 0 to 3");
  Check(cube_math_type != kUseHf32 || dtype == ACL_FLOAT, "cubeMathType 3 is only for f32");
  Check(cube_math_type != kUseF16 || dtype != ACL_BF16, "cubeMathType 2 is not for bf16");
  if (dtype != ACL_FLOAT) return Lowering::kNone;
  Check(!chip.is_old || cube_math_type == kAllowLowering || cube_math_type == kUseF16,
        "on this chip f32 needs cubeMathType 1 or 2");
  if (chip.is_old || cube_math_type == kUseF16) return Lowering::kToF16;
  return cube_math_type == kKeepDtype ? Lowering::kNone : Lowering::kToHf32;
}

Shape BatchOf(const Tensor& factor) {
  return {factor.dims.begin(), factor.dims.end() - std::min(factor.rank(), 2)};
}

Kernel PlanMatmul(Plan& plan, const aclTensor* self, const aclTensor* other, const aclTensor* out,
                  int cube_math_type) {
  const Tensor& first = plan.Input("self", self, kCoreFloats);
  const Tensor& second = plan.Input("mat2", other, kCoreFloats);
  RequireSameDtype(first, second);
  Check(std::min(first.rank(), second.rank()) >= 1 && std::max(first.rank(), second.rank()) <= 6,
        "a factor must have from 1 to 6 axes");
  Check(first.dims.back() == second.dims[std::max(second.rank() - 2, 0)], "the shapes ", first.dims,
        " and ", second.dims, " do not multiply");
  const Shape batch = Broadcast(BatchOf(first), BatchOf(second));
  Shape shape = batch;
  if (first.rank() > 1) shape.push_back(first.dims[first.rank() - 2]);
  if (second.rank() > 1) shape.push_back(second.dims.back());
  const Tensor& result = plan.Output("out", out, kCoreFloats, shape);
  RequireSameDtype(first, result);
  Check(IsDense(result), "out must be contiguous");
  plan.NeedWorkspace(ViewBytes(second));
  return std::bind_front(Multiply, batch, ChooseLowering(first.dtype, cube_math_type, plan.chip));
}

}  // namespace

SG_OPERATOR(Matmul,
            (const aclTensor* self, const aclTensor* other, aclTensor* out, int8_t cube_math_type),
            PlanMatmul(plan, self, other, out, cube_math_type))

}  // namespace stillgraph::test::ascend
