// The two products of attention, as one warp does them for sixteen queries. Each four threads, a
// quad, hold two queries eight apart: each thread has a quarter of their columns, and of their
// scores. Both products add to what is there.

// The threads of a quad take turns, each with `run` neighbours. This gives a thread's i-th place.
__forceinline__ int PlaceInQuad(int i, int run) {
  return (i / run * 4 + threadIdx.x % 4) * run + i % run;
}

// Keys or values in shared memory. The extra pack puts a column's packs in different banks.
template <class T, int kDepth>
struct KeyTile {
  static constexpr int kLanes = 16 / sizeof(T), kPacks = kDepth / kLanes;
  static constexpr int kKeys = kTileColumnBytes / sizeof(T);

  Pack<T, kLanes> packs[kKeys][kPacks + 1];
};

// With multiply-adds in f32.
template <class T, int kDepth>
struct PlainProducts {
  using Tile = KeyTile<T, kDepth>;
  static constexpr int kKeys = 16, kKeyRun = 1, kColumnRun = Tile::kLanes, kQueryRun = kColumnRun;

  __forceinline__ void Score(const Tile& keys, int first, f32 (&scores)[2][kKeys / 4]) const {
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      f32 sums[2][4] = {};
#pragma unroll
      for (int key = 0; key < 4; ++key) {
        ForEachColumn(keys, first + 4 * i + key, [&](int row, int column, f32 x) {
          f32& sum = sums[row][key];
          sum = fmaf(Cast<f32>(queries[row][column / kColumnRun][column % kColumnRun]), x, sum);
        });
      }
      // Each thread has a quarter of four sums, and ends up with the whole of one.
      const auto trade = [](int bit, f32 low, f32 high) {
        const bool is_high = threadIdx.x & bit;
        return (is_high ? high : low) + __shfl_xor_sync(~0U, is_high ? low : high, bit);
      };
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const f32 early = trade(1, sums[row][0], sums[row][1]);
        scores[row][i] += trade(2, early, trade(1, sums[row][2], sums[row][3]));
      }
    }
  }

  // `weights` lie as the scores did, in runs of kRun keys.
  template <int kRun>
  __forceinline__ static void Mix(const Tile& values, int first, const f32 (&weights)[2][kKeys / 4],
                                  f32 (&sums)[2][kDepth / 4]) {
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const int owner = threadIdx.x % kWarp / 4 * 4 + key / kRun % 4;
      const int i = key / (4 * kRun) * kRun + key % kRun;
      const f32 of_key[2] = {__shfl_sync(~0U, weights[0][i], owner),
                             __shfl_sync(~0U, weights[1][i], owner)};
      ForEachColumn(values, first + key, [&](int row, int column, f32 x) {
        sums[row][column] = fmaf(of_key[row], x, sums[row][column]);
      });
    }
  }

  template <class Visitor>
  __forceinline__ static void ForEachColumn(const Tile& tile, int key, Visitor visit) {
#pragma unroll
    for (int i = 0; i < Tile::kPacks / 4; ++i) {
      const Pack<T, kColumnRun> pack = tile.packs[key][PlaceInQuad(i, 1)];
#pragma unroll
      for (int lane = 0; lane < kColumnRun; ++lane) {
        visit(0, i * kColumnRun + lane, Cast<f32>(pack[lane]));
        visit(1, i * kColumnRun + lane, Cast<f32>(pack[lane]));
      }
    }
  }

  Pack<T, kColumnRun> queries[2][kDepth / 4 / kColumnRun];
};

#if __CUDA_ARCH__ >= 800
// mma.m16n8k16: adds a product to the sums of two rows.
template <bool kBrain>
__forceinline__ void Mma(f32* upper, f32* lower, uint4 a, uint2 b) {
#define SG_MMA(type)                                                            \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type           \
               ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"     \
               : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1]) \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (kBrain)
    SG_MMA("bf16");
  else
    SG_MMA("f16");
}

// ldmatrix.x4: loads four matrices of 8 by 8. Each thread gives the address of one row.
__forceinline__ uint4 LoadMatrices(const void* row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(u32(__cvta_generic_to_shared(row)))
               : "memory");
  return m;
}
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
// For 16-bit floats, the scores come from tensor cores. The weights do not go through them: in 16
// bits a small one would underflow, which shows beside a large value.
template <class T, int kDepth>
struct TensorProducts {
  using Tile = KeyTile<T, kDepth>;
  static constexpr int kKeys = 16, kKeyRun = 2, kQueryRun = 2;

  __forceinline__ void Score(const Tile& keys, int first, f32 (&scores)[2][kKeys / 4]) const {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int c = 0; c < kDepth / 8; c += 2) {
      const uint4 a = {queries[0][c].words[0], queries[1][c].words[0], queries[0][c + 1].words[0],
                       queries[1][c + 1].words[0]};
      const uint4 b = LoadMatrices(&keys.packs[first + lane / 16 * 8 + lane % 8][c + lane / 8 % 2]);
      Mma<kSame<T, bf16>>(scores[0], scores[1], a, {b.x, b.y});
      Mma<kSame<T, bf16>>(scores[0] + 2, scores[1] + 2, a, {b.z, b.w});
    }
  }

  Pack<T, kQueryRun> queries[2][kDepth / 8];
};

template <class T, int kDepth>
using WarpProducts = If<kIsHalf<T>, TensorProducts<T, kDepth>, PlainProducts<T, kDepth>>;
#else
template <class T, int kDepth>
using WarpProducts = PlainProducts<T, kDepth>;
#endif
