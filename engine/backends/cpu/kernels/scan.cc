// Running sums and products. They are plain loops, which the compiler vectorises across columns.
#include <functional>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/scan.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

template <class T, class Combine>
void Scan(const ScanCall& given) {
  const ScanCall call = given;
  Total<T>* HWY_RESTRICT totals = static_cast<Total<T>*>(call.totals);
  for (int64_t matrix = 0; matrix < call.matrices; ++matrix) {
    const int64_t first = matrix * call.rows * call.stride;
    const T* HWY_RESTRICT terms = static_cast<const T*>(call.terms) + first;
    T* HWY_RESTRICT result = static_cast<T*>(call.result) + first;
    const int64_t begin = call.continues ? 0 : 1;
    if (call.columns == 1) {  // One total alone can stay in a register.
      Total<T> total = call.continues ? totals[0] : result[0] = terms[0];
      for (int64_t at = begin * call.stride; at < call.rows * call.stride; at += call.stride)
        result[at] = static_cast<T>(total = Combine()(total, Total<T>{terms[at]}));
      totals[0] = total;
      continue;
    }
    for (int64_t j = 0; j < call.columns && !call.continues; ++j) totals[j] = result[j] = terms[j];
    for (int64_t at = begin * call.stride; at < call.rows * call.stride; at += call.stride) {
      for (int64_t j = 0; j < call.columns; ++j)
        result[at + j] = static_cast<T>(totals[j] = Combine()(totals[j], Total<T>{terms[at + j]}));
    }
  }
}

template <class Combine>
ScanKernel KernelFor(DType dtype) {
  if (!IsFloat(dtype)) return Scan<uint64_t, Combine>;
  return dtype == DType::kF32 ? Scan<float, Combine> : Scan<double, Combine>;
}

ScanKernel Find(DType dtype, bool multiplies) {
  return multiplies ? KernelFor<std::multiplies<>>(dtype) : KernelFor<std::plus<>>(dtype);
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

ScanKernel FindScanKernel(DType dtype, bool multiplies) {
  return HWY_DYNAMIC_DISPATCH(Find)(dtype, multiplies);
}

}  // namespace stillgraph::internal
#endif
