// Updates at indices. Duplicates must apply in order, so one thread applies all that go to one
// element, unless they are integers that are added.

template <class T>
__forceinline__ T Replace(T, T update) {
  return update;
}

// Negative if it is out of range.
__forceinline__ i64 TargetOf(const ScatterArguments& a, i64 update) {
  const i64 index = a.indices[update];
  return index < 0 ? index + a.size : index < a.size ? index : -1;
}

// The elements that share their places on the outer and inner axes.
template <class T, class Update>
struct Line {
  __forceinline__ Line(const ScatterArguments& a, i64 outer, i64 inner)
      : a(a),
        start(outer * a.size * a.inner.by + inner),
        updates(static_cast<const Update*>(a.updates) + outer * a.strides[0] +
                inner * a.strides[2]) {}

  __forceinline__ i64 offset(i64 target) const { return start + target * a.inner.by; }
  __forceinline__ T& base(i64 target) const { return static_cast<T*>(a.base)[offset(target)]; }
  __forceinline__ T update(i64 i) const { return updates[i * a.strides[1]]; }

  const ScatterArguments& a;
  const i64 start;
  const Update* const updates;
};

// Calls `visit(line, i)` for each of this thread's updates.
template <class T, class Update, class Visitor>
__forceinline__ void ForEachUpdate(const ScatterArguments& a, Visitor visit) {
  for (i64 id = ThreadInGrid(); id < a.outer * a.count.by * a.inner.by; id += ThreadsInGrid()) {
    i64 outer = id;
    const i64 inner = TakeDigit(outer, a.inner), i = TakeDigit(outer, a.count);
    visit(Line<T, Update>(a, outer, inner), i);
  }
}

template <class T, class Update, T (*kApply)(T, T)>
void ScatterByLines(const ScatterArguments& a) {
  for (i64 id = ThreadInGrid(); id < a.outer * a.inner.by; id += ThreadsInGrid()) {
    i64 outer = id;
    const i64 inner = TakeDigit(outer, a.inner);
    const Line<T, Update> line(a, outer, inner);
    for (i64 i = 0; i < a.count.by; ++i) {
      const i64 target = TargetOf(a, i);
      if (target >= 0) line.base(target) = kApply(line.base(target), line.update(i));
    }
  }
}

// In sorted order, the first update of each target takes those that follow.
template <class T, class Update, T (*kApply)(T, T)>
void ScatterSorted(const ScatterArguments& a) {
  ForEachUpdate<T, Update>(a, [&](const Line<T, Update>& line, i64 i) {
    const i64 target = TargetOf(a, a.order[i]);
    if (target < 0 || (i > 0 && TargetOf(a, a.order[i - 1]) == target)) return;
    T value = line.base(target);
    for (; i < a.count.by && TargetOf(a, a.order[i]) == target; ++i) {
      value = kApply(value, line.update(a.order[i]));
    }
    line.base(target) = value;
  });
}

// T is u32 or u64. A small base, such as a histogram, is first totalled within each block.
template <class T>
void ScatterAtomically(const ScatterArguments& a) {
  constexpr int kMaxShared = 2048;
  __shared__ T totals[kMaxShared];
  T* const base = static_cast<T*>(a.base);
  const i64 elements = a.outer * a.size * a.inner.by;
  const int shared = elements <= kMaxShared ? elements : 0;
  for (int i = threadIdx.x; i < shared; i += kBlock) totals[i] = 0;
  __syncthreads();  // The totals are all zero.
  ForEachUpdate<T, T>(a, [&](const Line<T, T>& line, i64 i) {
    const i64 target = TargetOf(a, i);
    if (target < 0) return;
    // These are two statements, so that each gets the atomic instruction for its kind of memory.
    if (shared > 0) atomicAdd(&totals[line.offset(target)], line.update(i));
    if (shared == 0) atomicAdd(&line.base(target), line.update(i));
  });
  __syncthreads();  // The totals are complete.
  for (int i = threadIdx.x; i < shared; i += kBlock) {
    if (totals[i] != 0) atomicAdd(base + i, totals[i]);
  }
}
