// Softmax, LayerNorm and their like, as an instruction of a region. A group of threads goes over
// its row twice: it computes and keeps the operand, and once it has the row's statistics it
// computes the rest. Sums are kept in f64, as those of a Reduce are.

// One thread's part of each row in turn. All of a block's threads go through as many rows, and one
// beyond the last is empty.
template <int kLanes>
class Row {
 public:
  using Kept = Pack<f32, kLanes>;

  __forceinline__ explicit Row(const Rows& rows)
      : rows_(rows), first_((i64{blockIdx.x} - gridDim.x) * (kBlock / rows.group)) {
    // A thread reads only what it has written itself, so this needs no barrier.
    __shared__ Kept in_block[kKeptByThread / kLanes * kBlock];
    Kept* const spilled = static_cast<Kept*>(rows.spill);
    kept_ = (spilled ? spilled + blockIdx.x * rows.spill_stride : in_block) + threadIdx.x;
  }

  __forceinline__ bool Next() {
    first_ += gridDim.x * i64{kBlock / rows_.group};
    const i64 row = first_ + threadIdx.x / rows_.group;
    start_ = row * rows_.length;
    end_ = row < rows_.count ? rows_.length : 0;
    return first_ < rows_.count;
  }

  template <class Visitor>
  __forceinline__ void ForEachPack(Visitor visit) const {
    Kept* kept = kept_;
#pragma unroll 1
    for (i64 at = threadIdx.x % rows_.group * kLanes; at < end_; at += rows_.group * kLanes) {
      visit(Lanes{start_ + at, int(Minimum<i64>(kLanes, end_ - at))}, *kept);
      kept += kBlock;
    }
  }

  // NaN is passed over, since it makes the row's total NaN in any case.
  __forceinline__ f32 Largest() const {
    f32 largest = Lowest<f32>();
    ForEach([&](f32 x) { largest = fmaxf(largest, x); });
    return OverGroup<true>(largest);
  }

  template <class Term>
  __forceinline__ f64 Total(Term term) const {
    f64 total = 0;
    ForEach([&](f32 x) { total += term(x); });
    return OverGroup<false>(total);
  }

  template <class Term>
  __forceinline__ f64 Mean(Term term) const {
    return Total(term) / rows_.length;
  }

  template <class Function>
  __forceinline__ void Transform(Function function) const {
    ForEachPack([&](Lanes, Kept& kept) {
      const Kept old = kept;
      Kept changed = {};
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) changed.Set(lane, function(old[lane]));
      kept = changed;
    });
  }

 private:
  template <class Visitor>
  __forceinline__ void ForEach(Visitor visit) const {
    ForEachPack([&](Lanes lanes, const Kept pack) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        if (lane < lanes.count) visit(pack[lane]);
      }
    });
  }

  // Every thread of the group gets the same answer.
  template <bool kLargest, class T>
  __forceinline__ T OverGroup(T mine) const {
    const auto merge = [](T a, T b) { return kLargest ? (a > b ? a : b) : a + b; };
    for (int bit = 1; bit < Minimum(rows_.group, kWarp); bit *= 2)
      mine = merge(mine, __shfl_xor_sync(~0U, mine, bit));
    if (rows_.group <= kWarp) return mine;
    __shared__ T of_warps[kBlock / kWarp];
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = mine;
    __syncthreads();  // Every warp has put its share of the row there.
    const T* const shares = of_warps + (threadIdx.x & -rows_.group) / kWarp;
    mine = shares[0];
#pragma unroll 1
    for (int warp = 1; warp < rows_.group / kWarp; ++warp) mine = merge(mine, shares[warp]);
    __syncthreads();  // The shares have been read.
    return mine;
  }

  const Rows& rows_;
  i64 first_;  // The block's first row.
  i64 start_ = 0, end_ = 0;
  Kept* kept_;
};

// Each of these is named after its composite. It gives the function from a kept element to its
// result.

template <class AnyRow>
__forceinline__ auto Softmax(const AnyRow& row) {
  const f32 largest = row.Largest();
  row.Transform([&](f32 x) { return Exp(x - largest); });
  const f32 total = row.Total([](f32 weight) { return weight; });
  return [=](f32 weight) { return weight / total; };
}

template <class AnyRow>
__forceinline__ auto LogSoftmax(const AnyRow& row) {
  const f32 largest = row.Largest();
  // As in the decomposition, one weight of 1 is left for log1p to add.
  const f64 others = row.Total([&](f32 x) { return x - largest == 0 ? 0 : Exp(x - largest); });
  const f64 ties = row.Total([&](f32 x) { return x - largest == 0 ? 1.0F : 0.0F; }) - 1;
  const f32 logarithm = log1p(others + ties);
  return [=](f32 x) { return x - largest - logarithm; };
}

template <class AnyRow>
__forceinline__ auto LayerNorm(const AnyRow& row, f64 epsilon) {
  const f64 mean = row.Mean([](f32 x) { return x; });
  const f64 variance = row.Mean([&](f32 x) { return (x - mean) * (x - mean); });
  const f32 centre = mean, factor = 1 / Sqrt(variance + epsilon);
  return [=](f32 x) { return (x - centre) * factor; };
}

template <class AnyRow>
__forceinline__ auto LayerNormF32(const AnyRow& row, f32 epsilon) {
  const f32 mean = row.Mean([](f32 x) { return x; });
  const f32 variance = row.Mean([&](f32 x) { return (x - mean) * (x - mean); });
  const f32 deviation = Sqrt(variance + epsilon);
  return [=](f32 x) { return (x - mean) / deviation; };
}

template <class AnyRow>
__forceinline__ auto RmsNorm(const AnyRow& row, f64 epsilon) {
  const f32 factor = 1 / Sqrt(row.Mean([](f64 x) { return x * x; }) + epsilon);
  return [=](f32 x) { return x * factor; };
}
