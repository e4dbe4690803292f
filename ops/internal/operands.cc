#include "stillgraph/ops/internal/operands.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

using enum DType;

// Advice names the first of these that will do.
constexpr DType kNarrowestFirst[] = {kU8,  kI8,  kU16, kI16,  kU32, kI32,
                                     kU64, kI64, kF16, kBF16, kF32, kF64};

// How many binary digits a value has, without its sign.
int Digits(DType dtype) {
  if (IsInteger(dtype)) return 8 * ByteSize(dtype) - IsSigned(dtype);
  return dtype == kF64 ? 53 : dtype == kF32 ? 24 : dtype == kF16 ? 11 : dtype == kBF16 ? 8 : 1;
}

// The narrowest dtype that holds all of `dtypes`. If it has to be a float and none does, f64 comes
// nearest. A 16-bit float is advised only where there is one already.
std::optional<DType> WiderDType(absl::Span<const DType> dtypes, bool must_be_float) {
  const bool is_float = must_be_float || std::ranges::any_of(dtypes, IsFloat);
  for (const DType wide : kNarrowestFirst) {
    if (IsFloat(wide) != is_float || (IsHalf(wide) && std::ranges::count(dtypes, wide) == 0))
      continue;
    if (std::ranges::all_of(dtypes, [&](DType narrow) { return Holds(wide, narrow); })) return wide;
  }
  return is_float ? std::optional(kF64) : std::nullopt;
}

// The advice that follows a broken rule about the dtypes of `tensors`, as in "; convert x to f32
// with Cast".
std::string Advice(Lowering& op, absl::Span<const int> tensors, bool must_be_float) {
  std::vector<DType> dtypes;
  for (const int i : tensors) dtypes.push_back(op.input(i).dtype());
  const std::optional<DType> wide = WiderDType(dtypes, must_be_float);
  if (!wide) return "; no dtype holds both u64 and negative integers";
  std::vector<std::string> names;
  for (const int i : tensors) {
    if (op.input(i).dtype() != *wide) names.push_back(op.input_name(i));
  }
  const bool is_exact =
      std::ranges::all_of(dtypes, [&](DType narrow) { return Holds(*wide, narrow); });
  return absl::StrCat("; convert ", names.size() > 2 ? "them all" : absl::StrJoin(names, " and "),
                      " to ", *wide, " with Cast",
                      is_exact ? "" : ", which rounds integers above 2^53");
}

std::vector<int> TensorsAmong(const Lowering& op, absl::Span<const int> inputs) {
  std::vector<int> tensors;
  for (const int i : inputs) {
    if (op.has_input(i) && !op.scalar(i)) tensors.push_back(i);
  }
  return tensors;
}

absl::Status RequireAgreement(Lowering& op, absl::Span<const int> tensors, bool must_be_float) {
  for (const int i : tensors) {
    if (op.input(i).dtype() == op.input(tensors[0]).dtype()) continue;
    return Invalid(op.input_name(tensors[0]), " and ", op.input_name(i),
                   " must have the same dtype", Advice(op, tensors, must_be_float));
  }
  return absl::OkStatus();
}

// The error for a scalar that `dtype` cannot hold. For an integer, it advises only a wider integer
// dtype.
absl::Status Misfit(const Scalar& scalar, DType dtype) {
  const std::string rule = absl::StrCat(scalar.ToString(), " does not fit ", dtype);
  // The op may be one that takes only bools.
  if (dtype == kBool) return Invalid(rule);
  const bool is_float = IsFloat(dtype) || IsFloat(scalar.dtype());
  for (const DType wide : kNarrowestFirst) {
    if (IsFloat(wide) == is_float && !IsHalf(wide) && Holds(wide, dtype) && Fits(scalar, wide)) {
      return Invalid(rule, "; widen the tensor to ", wide, " with Cast");
    }
  }
  return Invalid(rule);
}

}  // namespace

bool Holds(DType wide, DType narrow) {
  // Of two floats of one size, one has more digits and the other more range.
  if (IsFloat(narrow))
    return wide == narrow || (IsFloat(wide) && ByteSize(wide) > ByteSize(narrow));
  return Digits(wide) >= Digits(narrow) && !(IsSigned(narrow) && IsUnsigned(wide));
}

absl::Status RequireOneDType(Lowering& op, absl::Span<const int> inputs) {
  return RequireAgreement(op, TensorsAmong(op, inputs), /*must_be_float=*/false);
}

absl::Status RequireOneDType(Lowering& op) {
  std::vector<int> all(op.input_count());
  std::iota(all.begin(), all.end(), 0);
  return RequireOneDType(op, all);
}

absl::Status RequireOneFloat(Lowering& op, absl::Span<const int> inputs) {
  const std::vector<int> tensors = TensorsAmong(op, inputs);
  for (const int i : tensors) {
    if (IsFloat(op.input(i).dtype())) continue;
    return Invalid(op.input_name(i), " must be a float",
                   Advice(op, tensors, /*must_be_float=*/true));
  }
  return RequireAgreement(op, tensors, /*must_be_float=*/true);
}

DType QuotientDType(DType dtype) {
  if (IsFloat(dtype)) return dtype;
  return ByteSize(dtype) <= 2 ? DType::kF32 : DType::kF64;
}

absl::StatusOr<DType> CommonDType(Lowering& op, int first, int second) {
  const DType a = op.input(first).dtype();
  const DType b = op.input(second).dtype();
  // Scalars are bool, i64, u64 or f64, in that order.
  if (op.scalar(first) && op.scalar(second)) return std::max(a, b);
  if (op.scalar(first)) return IsFloat(a) ? QuotientDType(b) : b;
  if (op.scalar(second)) return IsFloat(b) ? QuotientDType(a) : a;
  SG_RETURN_IF_ERROR(RequireAgreement(op, {first, second}, /*must_be_float=*/false));
  return a;
}

absl::StatusOr<Expr> InputAs(Lowering& op, int index, DType dtype) {
  const std::optional<Scalar>& scalar = op.scalar(index);
  if (!scalar) return op.input(index).Cast(dtype);
  if (IsInteger(scalar->dtype()) && !Fits(*scalar, dtype)) return Misfit(*scalar, dtype);
  return op.Constant(*scalar, dtype);
}

absl::StatusOr<Expr> InputInto(Lowering& op, int index, DType dtype) {
  if (const std::optional<Scalar>& scalar = op.scalar(index)) {
    if (Fits(*scalar, dtype)) return op.Constant(*scalar, dtype);
    return Misfit(*scalar, dtype);
  }
  if (op.input(index).dtype() == dtype) return op.input(index);
  return Invalid(op.input_name(index), " does not have the dtype of the result, ", dtype);
}

absl::Status RequireNumeric(DType dtype) {
  if (dtype != DType::kBool) return absl::OkStatus();
  return Invalid("there is no arithmetic on bool; convert it to i32 with Cast");
}

absl::Status RequireFloat(Lowering& op, int index) {
  if (IsFloat(op.input(index).dtype())) return absl::OkStatus();
  return Invalid(op.input_name(index), " must be a float",
                 Advice(op, {index}, /*must_be_float=*/true));
}

absl::StatusOr<DType> ArithmeticDType(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  for (const int i : {0, 1}) {
    if (!op.scalar(i)) SG_RETURN_IF_ERROR(RequireNumeric(op.input(i).dtype()));
  }
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  return dtype;
}

absl::StatusOr<Expr> MapInputs(Lowering& op, MapFn fn, DType dtype) {
  absl::InlinedVector<Expr, 2> operands;
  for (int i = 0; i < op.input_count(); ++i) {
    SG_ASSIGN_OR_RETURN(operands.emplace_back(), InputAs(op, i, ComputeDType(dtype)));
  }
  return Map(fn, operands).Cast(dtype);
}

std::string PlaceIn(std::string_view name, const Tensor& tensor, int64_t element) {
  if (tensor.rank() == 0) return "";
  return absl::StrCat(" at ", name, FormatList(Unravel(element, tensor.sizes())));
}

absl::Status CheckEach(Lowering& op, Expr x, std::string_view name, Expr failed,
                       bool (*fails)(double), std::string_view problem) {
  const auto describe = [=](int64_t element, absl::Span<const Tensor> details) {
    return absl::StrCat(problem, PlaceIn(name, details[0], element));
  };
  SG_ASSIGN_OR_RETURN(const Tensor known, InMemory(x.primitive().known));
  if (known.is_null()) return op.Check(failed, {x}, describe);
  return VisitDType(known.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < known.element_count(); ++i) {
      if (fails(Convert<double>(ElementAt<T>(known, i)))) return Invalid(describe(i, {known}));
    }
    return absl::OkStatus();
  });
}

Expr CastClampingIntegers(Expr x, DType to) {
  if (!IsInteger(x.dtype()) || !IsInteger(to)) return x.Cast(to);
  VisitDType(to, [&]<class T>() {
    if constexpr (Integer<T>) {
      // A bound needs clamping only if the source dtype can hold a number beyond it.
      const bool goes_lower =
          IsSigned(x.dtype()) && (!IsSigned(to) || sizeof(T) < ByteSize(x.dtype()));
      const bool goes_higher =
          to != DType::kU64 && Fits(static_cast<uint64_t>(Highest<T>()) + 1, x.dtype());
      if (goes_lower) x = Map(MapFn::kMaximum, {x, x.Like(Lowest<T>())});
      if (goes_higher) x = Map(MapFn::kMinimum, {x, x.Like(Highest<T>())});
    }
  });
  return x.Cast(to);
}

}  // namespace stillgraph::internal
