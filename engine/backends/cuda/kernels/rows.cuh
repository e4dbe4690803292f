// Softmax and LayerNorm. A group of threads goes over its row three times, the last two from the
// cache. Sums are kept in f64, as those of a Reduce are.

// One thread's part of a row.
struct RowShare {
  template <class Visitor>
  __forceinline__ void ForEach(Visitor visit) const {
    for (i64 i = threadIdx.x % group; i < length; i += group) visit(x[i * stride], result[i]);
  }

  // Every thread of the group gets the same answer.
  template <bool kLargest, class T>
  __forceinline__ T OverGroup(T mine) const {
    const auto merge = [](T a, T b) { return kLargest ? Maximum(a, b) : a + b; };
    for (int bit = 1; bit < Minimum(group, kWarp); bit *= 2)
      mine = merge(mine, __shfl_xor_sync(~0U, mine, bit));
    if (group < kBlock) return mine;
    __shared__ T of_warps[kBlock / kWarp];
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = mine;
    __syncthreads();  // Every warp has put its share of the row there.
    mine = of_warps[0];
    for (int warp = 1; warp < kBlock / kWarp; ++warp) mine = merge(mine, of_warps[warp]);
    __syncthreads();  // The shares have been read.
    return mine;
  }

  template <class Term>
  __forceinline__ f64 Total(Term term) const {
    f64 total = 0;
    ForEach([&](f32 element, f32& kept) { total += term(element, kept); });
    return OverGroup<false>(total);
  }

  const f32* x;
  f32* result;
  i64 stride, length;
  int group;
};

// All of a block's threads go through as many rows. One beyond the last is empty.
template <class Visitor>
__forceinline__ void ForEachRow(const RowArguments& a, Visitor visit) {
  const i64 together = kBlock / a.group;
  for (i64 first = blockIdx.x * together; first < a.rows; first += gridDim.x * together) {
    const i64 row = Minimum(first + threadIdx.x / a.group, a.rows - 1);
    visit(RowShare{static_cast<const f32*>(a.starts.first) + Locate(a.starts, row).offset,
                   static_cast<f32*>(a.result) + row * a.length, a.stride,
                   first + threadIdx.x / a.group < a.rows ? a.length : 0, a.group});
  }
}

__forceinline__ void Softmax(const RowArguments& a) {
  ForEachRow(a, [](const RowShare& row) {
    f32 largest = Lowest<f32>();
    row.ForEach([&](f32 x, f32&) { largest = Maximum(largest, x); });
    largest = row.OverGroup<true>(largest);
    const f32 total = row.Total([&](f32 x, f32& weight) { return weight = Exp(x - largest); });
    row.ForEach([&](f32, f32& weight) { weight /= total; });
  });
}

template <bool kInF32>
__forceinline__ void LayerNorm(const RowArguments& a) {
  ForEachRow(a, [&](const RowShare& row) {
    const f64 mean = row.Total([](f32 x, f32&) { return x; }) / a.length;
    using Distance = If<kInF32, f32, f64>;
    const Distance variance = row.Total([&](f32 x, f32&) {
      const Distance distance = x - static_cast<Distance>(mean);
      return distance * distance;
    }) / a.length;
    const Distance deviation = Sqrt(variance + static_cast<Distance>(a.epsilon));
    const f32 centre = mean, factor = kInF32 ? deviation : 1 / deviation;
    row.ForEach([&](f32 x, f32& y) { y = kInF32 ? (x - centre) / factor : (x - centre) * factor; });
  });
}
