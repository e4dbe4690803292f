#include <algorithm>

#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The updates from `begin` to `end`, for one position on the outer axis.
struct Updates {
  const int64_t* indices;
  int64_t begin, end;
  const void* values;
  int64_t stride, inner_stride;
  void* base;
  int64_t size, inner;
};

template <ScatterFn kFn, class T>
T Combine(T old, T update) {
  if constexpr (kFn == ScatterFn::kAdd) return old + update;
  // At least as wide as an unsigned int, or narrow integers would be multiplied as signed ones.
  if constexpr (kFn == ScatterFn::kMultiply) return 1U * old * update;
  if constexpr (kFn == ScatterFn::kMin) return Smaller(old, update);
  if constexpr (kFn == ScatterFn::kMax) return Larger(old, update);
  return update;
}

template <ScatterFn kFn, class T, class Update = T>
void ApplyElements(const Updates updates) {
  T* const base = static_cast<T*>(updates.base);
  const auto* const values = static_cast<const Update*>(updates.values);
  // An update waits for the ones before it, which might have the same index, so their cache misses
  // overlap only if they are prefetched.
  constexpr int64_t kAhead = 32;
  for (int64_t i = updates.begin; i < updates.end; ++i) {
    const auto later =
        static_cast<uint64_t>(updates.indices[std::min(i + kAhead, updates.end - 1)]);
    if (later < updates.size) hwy::Prefetch(base + later);
    int64_t position = updates.indices[i];
    if (static_cast<uint64_t>(position) >= updates.size) [[unlikely]] {
      position = FromStart(position, updates.size);
      if (position < 0 || position >= updates.size) continue;
    }
    base[position] = Combine<kFn, T>(base[position], values[i * updates.stride]);
  }
}

template <ScatterFn kFn, class T, class Update = T>
void Apply(const Updates updates) {
  if (updates.inner == 1) return ApplyElements<kFn, T, Update>(updates);
  for (int64_t i = updates.begin; i < updates.end; ++i) {
    const int64_t position = FromStart(updates.indices[i], updates.size);
    if (position < 0 || position >= updates.size) continue;
    T* __restrict to = static_cast<T*>(updates.base) + position * updates.inner;
    const Update* __restrict from = static_cast<const Update*>(updates.values) + i * updates.stride;
    if (updates.inner_stride == 1) {
      for (int64_t j = 0; j < updates.inner; ++j) to[j] = Combine<kFn, T>(to[j], from[j]);
    } else {
      for (int64_t j = 0; j < updates.inner; ++j)
        to[j] = Combine<kFn, T>(to[j], from[j * updates.inner_stride]);
    }
  }
}

using Kernel = void (*)(Updates);

Kernel KernelFor(ScatterFn fn, DType dtype, DType update_dtype) {
  using enum ScatterFn;
  if (dtype != update_dtype) return Apply<kAdd, double, float>;
  // Unsigned integers wrap, and have the same bits.
  if (!IsFloat(dtype) && fn != kMin && fn != kMax) {
    return VisitWidth(ByteSize(dtype), [&]<class T>() {
      return fn == kAdd        ? Apply<kAdd, T>
             : fn == kMultiply ? Apply<kMultiply, T>
                               : Apply<kReplace, T>;
    });
  }
  return VisitDType(dtype, [&]<class T>() -> Kernel {
    if constexpr (std::is_floating_point_v<T>) {
      if (fn == kAdd) return Apply<kAdd, T>;
      if (fn == kMultiply) return Apply<kMultiply, T>;
      if (fn == kReplace) return Apply<kReplace, T>;
    }
    if constexpr (!Half<T>) return fn == kMin ? Apply<kMin, T> : Apply<kMax, T>;
    return nullptr;
  });
}

class ScatterStep : public Step {
 public:
  ScatterStep(const KernelCall& call, const prim::Scatter& scatter)
      : indices_(call.inputs[0]),
        updates_(call.inputs[1]),
        result_(call.result),
        kernel_(KernelFor(scatter.fn, result_.dtype, updates_.dtype)) {}

  ResourceUsage Bind(Sizer& size_of) override {
    for (BoundOperand* operand : {&indices_, &updates_, &result_}) operand->Bind(size_of);
    work_ = CappedProduct(CountOf(updates_.sizes), 16);
    return {.work = work_};
  }

  void Run(const RunState& state) const override {
    if (work_ == 0) return;
    const int64_t count = updates_.sizes[1], size = result_.sizes[1], inner = result_.sizes[2];
    const int64_t between_polls = DivideUp(kElementsBetweenPolls, inner);
    state.Share(work_, updates_.sizes[0], [&](int64_t begin, int64_t end, int) {
      for (int64_t outer = begin; outer < end; ++outer) {
        for (int64_t i = 0; i < count && (i == 0 || !state.interruption.Poll());
             i += between_polls) {
          kernel_({indices_.At<int64_t>(state), i, std::min(count, i + between_polls),
                   updates_.At(state, outer * updates_.strides[0]), updates_.strides[1],
                   updates_.strides[2], result_.At(state, outer * size * inner), size, inner});
        }
      }
    });
  }

 private:
  BoundOperand indices_, updates_, result_;
  const Kernel kernel_;
  int64_t work_ = 0;
};

}  // namespace

std::unique_ptr<Step> NewScatterStep(const KernelCall& call, const prim::Scatter& scatter) {
  return std::make_unique<ScatterStep>(call, scatter);
}

}  // namespace stillgraph::internal
