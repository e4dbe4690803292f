// Prefix sums and products, and NonZero. A long line of integers is cut into parts: one kernel
// totals them, and the next starts each from those before it. Floats must be accumulated in order.

template <class T, bool kMultiplies>
struct Running {
  using Total = If<kIsFloat<T>, f64, u64>;
  // Adding to -0 changes nothing, not even another -0.
  static __forceinline__ Total Nothing() { return kMultiplies ? Total{1} : -Total{}; }
  static __forceinline__ Total Join(Total a, Total b) { return kMultiplies ? a * b : a + b; }

  // Every lane gets the total of all.
  static __forceinline__ Total OverWarp(Total total) {
    for (int bit = 1; bit < kWarp; bit *= 2) total = Join(total, __shfl_xor_sync(~0U, total, bit));
    return total;
  }
  static __forceinline__ Total OfEarlierParts(const ScanArguments& a, i64 id, i64 part) {
    Total total = Nothing();
    for (i64 i = id - part + threadIdx.x % kWarp; i < id; i += kWarp)
      total = Join(total, a.totals[i]);
    return OverWarp(total);
  }
};

__forceinline__ i64 StartOfLine(const ScanArguments& a, i64 line) {
  const i64 column = TakeDigit(line, a.inner);
  return line * a.length * a.inner.by + column;
}

// Calls `visit(id, part, start of the line, begin, end)` for each part of this warp's.
template <class Visitor>
__forceinline__ void ForEachPart(const ScanArguments& a, Visitor visit) {
  for (i64 id = ThreadInGrid() / kWarp; id < a.lines * a.parts.by; id += ThreadsInGrid() / kWarp) {
    i64 line = id;
    const i64 part = TakeDigit(line, a.parts), begin = part * a.part_length;
    visit(id, part, StartOfLine(a, line), begin, Minimum(a.length, begin + a.part_length));
  }
}

template <class T, bool kMultiplies>
void ScanByThreads(const ScanArguments& a) {
  using F = Running<T, kMultiplies>;
  for (i64 line = ThreadInGrid(); line < a.lines; line += ThreadsInGrid()) {
    auto total = F::Nothing();
    for (i64 i = 0, at = StartOfLine(a, line); i < a.length; ++i, at += a.inner.by) {
      total = F::Join(total, static_cast<const T*>(a.from)[at]);
      static_cast<T*>(a.to)[at] = static_cast<T>(total);
    }
  }
}

template <class T, bool kMultiplies = false>
void TotalParts(const ScanArguments& a) {
  using F = Running<T, kMultiplies>;
  ForEachPart(a, [&](i64 id, i64, i64 start, i64 begin, i64 end) {
    auto total = F::Nothing();
    for (i64 i = begin + threadIdx.x % kWarp; i < end; i += kWarp) {
      total = F::Join(total, static_cast<const T*>(a.from)[start + i * a.inner.by]);
    }
    total = F::OverWarp(total);
    if (threadIdx.x % kWarp == 0) a.totals[id] = total;
  });
}

template <class T, bool kMultiplies>
void ScanByWarps(const ScanArguments& a) {
  using F = Running<T, kMultiplies>;
  const int lane = threadIdx.x % kWarp;
  ForEachPart(a, [&](i64 id, i64 part, i64 start, i64 begin, i64 end) {
    auto before = F::Nothing();
    if constexpr (!kIsFloat<T>) before = F::OfEarlierParts(a, id, part);
    const auto term_at = [&](i64 i) -> typename F::Total {
      if (i >= end) return F::Nothing();
      return static_cast<const T*>(a.from)[start + i * a.inner.by];
    };
    // Each round's load is under way during the round before.
    for (auto next = term_at(begin + lane); begin < end; begin += kWarp) {
      const i64 at = start + (begin + lane) * a.inner.by;
      auto mine = next;
      next = term_at(begin + kWarp + lane);
      if constexpr (kIsFloat<T>) {
        const auto term = mine;
#pragma unroll
        for (int turn = 0; turn < kWarp; ++turn) {
          before = F::Join(before, __shfl_sync(~0U, term, turn));
          if (turn == lane) mine = before;
        }
      } else {
        for (int distance = 1; distance < kWarp; distance *= 2) {
          const auto earlier = __shfl_up_sync(~0U, mine, distance);
          if (lane >= distance) mine = F::Join(earlier, mine);
        }
        mine = F::Join(before, mine);
        before = __shfl_sync(~0U, mine, kWarp - 1);
      }
      if (begin + lane < end) static_cast<T*>(a.to)[at] = static_cast<T>(mine);
    }
  });
}

template <class T>
void WritePositions(const ScanArguments& a) {
  const int lane = threadIdx.x % kWarp;
  ForEachPart(a, [&](i64 id, i64 part, i64, i64 begin, i64 end) {
    i64 found = Running<T, false>::OfEarlierParts(a, id, part);
    for (; begin < end; begin += kWarp) {
      const bool mine = begin + lane < end && static_cast<const T*>(a.from)[begin + lane];
      const u32 all = __ballot_sync(~0U, mine);
      const i64 at = found + __popc(all & ((1U << lane) - 1));
      if (mine && at < a.room) static_cast<i64*>(a.to)[at] = begin + lane;
      found += __popc(all);
    }
  });
}
