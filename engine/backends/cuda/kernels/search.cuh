// Binary search without branches. A thread takes several values in step, so that their loads
// overlap.

// Moves each count on past the entries before its value, by at most `span`, and never past `limit`.
template <bool kRight, class Index, class T, int kValues, class Entries>
__forceinline__ void Bisect(Entries entry, Index span, Index limit, const T (&values)[kValues],
                            Index (&counts)[kValues]) {
  while (span > 0) {
    const Index half = (span + 1) / 2;
    span -= half;
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const T probe = entry(Minimum(counts[i] + half, limit) - 1);
      const bool passes = kRight ? !SortsBefore(values[i], probe) : SortsBefore(probe, values[i]);
      if (passes) counts[i] = Minimum(counts[i] + half, limit);
    }
  }
}

// For rows with few values each.
template <class T, class Result, bool kRight>
void SearchDirectly(const SearchArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.rows * a.count.by; i += ThreadsInGrid()) {
    const T* const row = static_cast<const T*>(a.table) + i / a.count * a.length;
    const T value[] = {static_cast<const T*>(a.values)[i]};
    i64 count[] = {0};
    Bisect<kRight>([&](i64 at) { return row[at]; }, a.length, a.length, value, count);
    static_cast<Result*>(a.result)[i] = count[0];
  }
}

// A search's early probes are a large power of two apart, and would all fall in one bank.
constexpr int Skewed(int at) { return at + (at >> 5) + (at >> 10); }

// With every `step`th entry of the row in shared memory: all of a short one.
template <class T, class Result, bool kRight>
void SearchFromSamples(const SearchArguments& a) {
  constexpr int kValues = 4;
  __shared__ T top[Skewed(kMaxSearchSamples)];
  i64 row_number = blockIdx.x;
  const i64 slice = TakeDigit(row_number, a.slices);
  const T* const row = static_cast<const T*>(a.table) + row_number * a.length;
  const T* const all_values = static_cast<const T*>(a.values) + row_number * a.count.by;
  Result* const result = static_cast<Result*>(a.result) + row_number * a.count.by;

  const int samples = a.length / a.step;
  for (int i = threadIdx.x; i < samples; i += kBlock) top[Skewed(i)] = row[(i + 1) * a.step - 1];
  __syncthreads();  // The samples are all there.

  for (i64 first = slice * kBlock * kValues + threadIdx.x; first < a.count.by;
       first += a.slices.by * kBlock * kValues) {
    T values[kValues];
    int passed[kValues] = {};
    i64 counts[kValues];
#pragma unroll
    for (int i = 0; i < kValues; ++i)
      values[i] = all_values[Minimum(first + i * kBlock, a.count.by - 1)];
    Bisect<kRight>([&](int at) { return top[Skewed(at)]; }, samples, samples, values, passed);
#pragma unroll
    for (int i = 0; i < kValues; ++i) counts[i] = passed[i] * a.step;
    Bisect<kRight>([&](i64 at) { return row[at]; }, a.step - 1, a.length, values, counts);
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      if (first + i * kBlock < a.count.by) result[first + i * kBlock] = counts[i];
    }
  }
}
