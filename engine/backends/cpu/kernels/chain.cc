// Runs a chain of float functions on a few vectors at a time, which never leave the processor's
// registers. A link costs a jump, where a kernel of its own would cost a store and a load for every
// vector; and the loads from memory spread out over all of the chain's work.
#include <algorithm>
#include <array>
#include <cstddef>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/chain.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_EMU128

template <class T>
constexpr size_t kLanesOf = hn::MaxLanes(hn::ScalableTag<T>());

// Without kHasSpares, it ignores the spares that the links offer.
template <class T, int kVectors, bool kHasSpares>
class Machine {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = kLanesOf<T>;
  static_assert(kMaxChainBlockBytes % (kVectors * sizeof(V)) == 0);

 public:
  HWY_INLINE Machine(const ChainCall& call, size_t first) : call_(call), first_(first) {
    Each([](V, int) HWY_ATTR { return hn::Undefined(D()); });
    if constexpr (kHasSpares) spares_.fill(value_);
  }

  HWY_INLINE void RunLinks() {
    Prefetch(*call_.begin);
    // Without the alignment, the speed of short chains varies by a tenth with where the linker puts
    // this loop.
    [[clang::code_align(64)]] for (const Link* link = call_.begin; link != call_.end;) {
      // The switch's jump costs more than most functions do, so loads and keeps go without it.
      if (link->code == Link::kLoad) With(link++->x, [](V, V x) HWY_ATTR { return x; });
      Run(*link++);
      if (link != call_.end && link->code == Link::kKeep) Keep(link++->x);
    }
  }

 private:
  HWY_INLINE void Run(const Link& link) {
    const D d;
    const auto mask = [](auto lanes) HWY_ATTR { return hn::VecFromMask(D(), lanes); };
    // clang-format off
    switch (link.code) {
      case Link::kLoad:
      case Link::kKeep:         break;
      case Link::kHold:         return Hold(link.x);
      case Link::kLoadU8:       return Widen<uint8_t>(link.x.value);
      case Link::kLoadI8:       return Widen<int8_t>(link.x.value);
      case Link::kLoadI32:      return Widen<int32_t>(link.x.value);
      case Link::kLoadF16:      return Widen<hwy::float16_t>(link.x.value);
      case Link::kKeepU8:       return Narrow<uint8_t>(link.x.value);
      case Link::kKeepI8:       return Narrow<int8_t>(link.x.value);
      case Link::kKeepF16:      return Narrow<hwy::float16_t>(link.x.value);
      case Link::kLoadF32:      return Widen<float>(link.x.value);
      case Link::kKeepF32:      return Narrow<float>(link.x.value);
      case Link::kAdd:          return With(link.x, [](V v, V x) HWY_ATTR { return hn::Add(v, x); });
      case Link::kSubtract:     return With(link.x, [](V v, V x) HWY_ATTR { return hn::Sub(v, x); });
      case Link::kSubtractFrom: return With(link.x, [](V v, V x) HWY_ATTR { return hn::Sub(x, v); });
      case Link::kMultiply:     return With(link.x, [](V v, V x) HWY_ATTR { return hn::Mul(v, x); });
      case Link::kMultiplyThenAdd: return MultiplyThenAdd(link.x, link.y);
      case Link::kDivide:       return With(link.x, [](V v, V x) HWY_ATTR { return hn::Div(v, x); });
      case Link::kDivideInto:   return With(link.x, [](V v, V x) HWY_ATTR { return hn::Div(x, v); });
      case Link::kMinimum:      return With(link.x, SmallerLanes<V>);
      case Link::kMaximum:      return With(link.x, LargerLanes<V>);
      case Link::kAtMost:       return Each([&](V v, int) HWY_ATTR { return AtMost(v, *LiteralOf(link.x)); });
      case Link::kAtLeast:      return Each([&](V v, int) HWY_ATTR { return AtLeast(v, *LiteralOf(link.x)); });
      case Link::kFiniteOrZero: return Each([&](V v, int) HWY_ATTR { return hn::IfThenElseZero(hn::IsFinite(v), v); });
      case Link::kSquare:       return Each([](V v, int) HWY_ATTR { return hn::Mul(v, v); });
      case Link::kNegate:       return Each([](V v, int) HWY_ATTR { return hn::Neg(v); });
      case Link::kAbs:          return Each([](V v, int) HWY_ATTR { return hn::Abs(v); });
      case Link::kSqrt:         return Each([](V v, int) HWY_ATTR { return hn::Sqrt(v); });
      case Link::kRoundEven:    return Each([](V v, int) HWY_ATTR { return hn::Round(v); });
      case Link::kExp:          return InGroups(ExpLanes<Single, kGroup>);
      case Link::kSigmoid:      return InGroups(SigmoidLanes<Single, kGroup>);
      case Link::kTanh:         return InGroups(TanhLanes<Single, kGroup>);
      case Link::kErf:          return InGroups(ErfLanes<Single, kGroup>);
      case Link::kGelu:         return InGroups(GeluLanes<Single, kGroup>);
      case Link::kIsNan:        return Each([&](V v, int) HWY_ATTR { return mask(hn::IsNaN(v)); });
      case Link::kIsInf:        return Each([&](V v, int) HWY_ATTR { return mask(hn::Eq(hn::Abs(v), hn::Inf(d))); });
      case Link::kIsFinite:     return Each([&](V v, int) HWY_ATTR { return mask(hn::Lt(hn::Abs(v), hn::Inf(d))); });
      case Link::kEqual:        return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Eq(v, x)); });
      case Link::kNotEqual:     return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Not(hn::Eq(v, x))); });
      case Link::kLess:         return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Lt(v, x)); });
      case Link::kLessEqual:    return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Le(v, x)); });
      case Link::kGreater:      return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Gt(v, x)); });
      case Link::kGreaterEqual: return With(link.x, [&](V v, V x) HWY_ATTR { return mask(hn::Ge(v, x)); });
      case Link::kSelect:       return Select(link.x, link.y);
    }
    // clang-format on
    __builtin_unreachable();
  }

  // With more vectors at once, the transcendental functions would spill registers.
  static constexpr int kGroup = std::min(kVectors, 4);

  // Whether this machine has the links that load and keep a narrower type.
  template <class Narrower>
  static constexpr bool kConverts =
      (sizeof(T) == sizeof(double)) == std::is_same_v<Narrower, float>;

  using Single = hn::Vec<hn::ScalableTag<float>>;

  static HWY_INLINE const T* LiteralOf(const Link::Operand& operand) {
    if constexpr (sizeof(T) == sizeof(float)) {
      return &operand.literal;
    } else {
      return &operand.wide_literal;
    }
  }

  HWY_INLINE void InGroups(Vectors<Single, kGroup> (*fn)(const Vectors<Single, kGroup>&)) {
    if constexpr (sizeof(T) == sizeof(float) && kVectors <= 8 && !kHasSpares) {
      Vectors<V, kGroup> groups[kVectors / kGroup];
      Each([&](V v, int k) HWY_ATTR { return groups[k / kGroup][k % kGroup] = v; });
#pragma GCC unroll 4
      for (auto& group : groups) {
        // With 16 registers, the other group has to wait in memory. Left to choose, the compiler
        // would keep it there through every link, and not only through this one.
        if constexpr (HWY_TARGET == HWY_AVX2 && kVectors > kGroup)
          asm("" : "+m"(groups[&group == groups ? 1 : 0]));
        [[clang::always_inline]] group = fn(group);
      }
      Each([&](V, int k) HWY_ATTR { return groups[k / kGroup][k % kGroup]; });
    }
  }

  template <class Fn>
  HWY_INLINE void Each(const Fn& fn) {
#pragma GCC unroll 16
    for (int k = 0; k < kVectors; ++k) {
      [[clang::always_inline]] value_[k] = fn(value_[k], k);
    }
  }

  // Calls `use` with a function that gives the operand's kth vector.
  template <class Use>
  HWY_INLINE void Read(const Link::Operand& operand, const Use& use) {
    const T* data = LiteralOf(operand);
    if (operand.value >= 0) {
      data = reinterpret_cast<const T*>(call_.registers[operand.value]);
      if (const size_t mask = call_.masks[operand.value]; mask != 0) {
        data += first_ & mask;
        [[clang::always_inline]] use([data](int k)
                                         HWY_ATTR { return hn::LoadU(D(), data + k * kLanes); });
        return;
      }
    }
    [[clang::always_inline]] use([x = hn::Set(D(), *data)](int) HWY_ATTR { return x; });
  }

  // Calls `use` with the operand's spare, if it has one. An index that varied would put the spares
  // in memory.
  template <class Use>
  HWY_INLINE bool InSpare(const Link::Operand& operand, const Use& use) {
    if (!kHasSpares || operand.spare < 0) return false;
    static_assert(Link::kSpares == 2);
    if (operand.spare == 0) {
      [[clang::always_inline]] use(spares_[0]);
      asm("");  // This keeps the compiler from merging the two branches.
    } else {
      [[clang::always_inline]] use(spares_[1]);
    }
    return true;
  }

  template <class Fn>
  HWY_INLINE void With(const Link::Operand& operand, const Fn& fn) {
    if (InSpare(operand, [&](const auto& x)
                             HWY_ATTR { Each([&](V v, int k) HWY_ATTR { return fn(v, x[k]); }); }))
      return;
    Read(operand,
         [&](const auto& x) HWY_ATTR { Each([&](V v, int k) HWY_ATTR { return fn(v, x(k)); }); });
  }

  HWY_INLINE void Prefetch(const Link& link) {
    if (kVectors * sizeof(V) > kMaxVectorBytes && call_.goes_on &&
        (link.code == Link::kLoad || link.code == Link::kHold) && link.x.value >= 0)
      PrefetchAhead(call_.registers[link.x.value] + first_ * sizeof(T), kVectors * sizeof(V));
  }

  // As one link, these keep both the multipliers and the adders busy.
  HWY_INLINE void MultiplyThenAdd(const Link::Operand& factor, const Link::Operand& term) {
    Read(term, [&](const auto& y) HWY_ATTR {
      const auto apply = [&](const auto& x) HWY_ATTR {
        Each([&](V v, int k) HWY_ATTR { return hn::Add(hn::Mul(v, x(k)), y(k)); });
      };
      const auto from_spare = [&](const auto& spare) HWY_ATTR {
        [[clang::always_inline]] apply([&](int k) HWY_ATTR { return spare[k]; });
      };
      if (!InSpare(factor, from_spare)) Read(factor, apply);
    });
  }

  HWY_INLINE void Select(const Link::Operand& if_true, const Link::Operand& if_false) {
    Read(if_true, [&](const auto& x) HWY_ATTR {
      Read(if_false, [&](const auto& y) HWY_ATTR {
        Each([&](V v, int k) HWY_ATTR { return hn::IfNegativeThenElse(v, x(k), y(k)); });
      });
    });
  }

  HWY_INLINE void Hold(const Link::Operand& operand) {
    InSpare(operand, [&](auto& spare) HWY_ATTR {
      Read(operand, [&](const auto& x) HWY_ATTR {
        Each([&](V v, int k) HWY_ATTR { return spare[k] = x(k), v; });
      });
    });
  }

  HWY_INLINE void Keep(const Link::Operand& operand) {
    if (InSpare(operand, [&](auto& spare)
                             HWY_ATTR { Each([&](V v, int k) HWY_ATTR { return spare[k] = v; }); }))
      return;
    const int value = operand.value;
    T* const to = reinterpret_cast<T*>(call_.registers[value]) + (first_ & call_.masks[value]);
    if (value == call_.streamed) {
      Each([&](V v, int k) HWY_ATTR { return hn::Stream(v, D(), to + k * kLanes), v; });
    } else {
      Each([&](V v, int k) HWY_ATTR { return hn::StoreU(v, D(), to + k * kLanes), v; });
    }
  }

  template <class From>
  HWY_INLINE void Widen(int value) {
    if constexpr (kConverts<From>) {
      const From* const from = reinterpret_cast<const From*>(call_.registers[value]) + first_;
      Each([&](V, int k) HWY_ATTR {
        if constexpr (std::is_integral_v<From>) {
          return hn::ConvertTo(D(), LoadWidened(hn::RebindToSigned<D>(), from + k * kLanes));
        } else {
          return LoadWidened(D(), from + k * kLanes);
        }
      });
    }
  }

  template <class To>
  HWY_INLINE void Narrow(int value) {
    To* const to = reinterpret_cast<To*>(call_.registers[value]) + first_;
    if constexpr (kConverts<To> && sizeof(To) == 1) {
      [[clang::always_inline]] StoreNarrowed<kVectors>([&](int k) HWY_ATTR { return value_[k]; },
                                                       to);
    } else if constexpr (kConverts<To>) {
      const hn::Rebind<To, D> half;
      Each([&](V v, int k)
               HWY_ATTR { return hn::StoreU(hn::DemoteTo(half, v), half, to + k * kLanes), v; });
    }
  }

  const ChainCall& call_;
  const size_t first_;
  Vectors<V, kVectors> value_;
  std::array<Vectors<V, kVectors>, Link::kSpares> spares_;
};

template <class T, int kVectors, bool kHasSpares = false>
HWY_INLINE size_t RunBlocks(const ChainCall& call, size_t first) {
  for (; first + kVectors * kLanesOf<T> <= call.count; first += kVectors * kLanesOf<T>) {
    Machine<T, kVectors, kHasSpares>(call, first).RunLinks();
  }
  return first;
}

// Copies the call, so that the compiler knows that no store to a tile can change it. It is copied
// field by field, because a wide load of what the caller has only just stored would stall on store
// forwarding.
HWY_INLINE ChainCall CopyOf(const volatile ChainCall& call) {
  return {call.begin, call.end,      call.registers, call.masks,
          call.count, call.streamed, call.goes_on};
}

// Eight vectors hide the latency of each function, and leave AVX2 eight registers to work in. A row
// of a GEMM's narrowest block has only 64 elements, which may be fewer vectors.
template <class T>
constexpr size_t kMinLongBlock = std::min<size_t>(8 * kLanesOf<T>, 64);

template <class T>
HWY_NOINLINE size_t RunLongBlocks(const ChainCall& call, size_t done) {
  done = RunBlocks<T, 8>(CopyOf(call), done);
  if constexpr (kMinLongBlock<T> == 8 * kLanesOf<T>) return done;
  return RunBlocks<T, kMinLongBlock<T> / kLanesOf<T>>(CopyOf(call), done);
}

template <class T>
HWY_NOINLINE void RunShortBlocks(const ChainCall& call, size_t done) {
  RunBlocks<T, kMaxVectorBytes / sizeof(T) / kLanesOf<T>>(CopyOf(call), done);
}

template <class T>
void ChainFrom(const ChainCall& call, size_t done) {
  if (call.count - done >= kMinLongBlock<T>) done = RunLongBlocks<T>(call, done);
  if (done < call.count) RunShortBlocks<T>(call, done);
}

template <class T>
void Chain(const ChainCall& call) {
  ChainFrom<T>(call, 0);
}

// For processors with 32 registers, and chains with no transcendental function to need them. The
// registers hold the spares, or else twice the vectors, which halves the jumps.
template <class T, bool kHasSpares>
void RoomyChain(const ChainCall& call) {
  ChainFrom<T>(call, RunBlocks<T, kHasSpares ? 8 : 16, kHasSpares>(CopyOf(call), 0));
}

template <class T>
ChainKernel KernelFor([[maybe_unused]] absl::Span<const Link> links) {
#if HWY_TARGET != HWY_AVX2
  if (std::ranges::none_of(links, &Link::is_transcendental)) {
    const bool has_spares =
        std::ranges::any_of(links, [](const Link& link) { return link.x.spare >= 0; });
    return has_spares ? RoomyChain<T, true> : RoomyChain<T, false>;
  }
#endif
  return Chain<T>;
}

ChainKernel Find(DType dtype, absl::Span<const Link> links) {
  if (dtype == DType::kF32) return KernelFor<float>(links);
  return dtype == DType::kF64 ? KernelFor<double>(links) : nullptr;
}

#else

ChainKernel Find(DType, absl::Span<const Link>) { return nullptr; }

#endif

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

ChainKernel FindChainKernel(DType dtype, absl::Span<const Link> links) {
  return HWY_DYNAMIC_DISPATCH(Find)(dtype, links);
}

}  // namespace stillgraph::internal
#endif
