// Attention whose scores stay in registers. A block takes some queries of one head, and goes over
// the keys a tile at a time. Each query has a running maximum, to which its weights so far are
// rescaled (an online softmax). With too few blocks, the keys are cut into parts that a second
// kernel merges.

struct NoMask {};

// The weight of a score, where that of `largest` is 1. Until a key is seen, the largest is -inf.
__forceinline__ f32 WeightOf(f32 score, f32 largest) {
  return exp2f((score - (largest == Lowest<f32>() ? 0 : largest)) * kLog2E);
}

// The power of two that scales the weights before they meet the values, given their total so far.
// It brings the total down to at most 1, so that the sum of values can neither overflow nor lose
// more than a bit to underflow.
__forceinline__ f32 UnitFor(f32 total) {
  constexpr u32 kExponent = 0x7F800000;
  return FromBits<f32>(ToBits(0x1p127F) - ((ToBits(fmaxf(total, 1.0F)) + 0x7FFFFF) & kExponent));
}

template <class T, class Merge>
__forceinline__ T OverQuad(T mine, Merge merge) {
  mine = merge(mine, __shfl_xor_sync(~0U, mine, 1));
  return merge(mine, __shfl_xor_sync(~0U, mine, 2));
}

// Some neighbours in a row of a matrix, with zeros outside `rows` and `columns`.
template <int kLanes, class T>
__forceinline__ Pack<T, kLanes> LoadInside(const Matrix<T>& matrix, i64 row, i64 rows, int column,
                                           int columns) {
  if (row >= rows || column >= columns) return {};
  return LoadRun<T, kLanes>(&matrix(row, column), matrix.column_stride,
                            Minimum(kLanes, columns - column));
}

template <class T>
__forceinline__ Matrix<T> FromColumn(Matrix<T> matrix, int column) {
  matrix.first += column * matrix.column_stride;
  return matrix;
}

// The sum of a column of values by weights that are all 0. It is NaN if one of them is not finite.
template <class T>
__forceinline__ f32 ZeroTimesValues(const AttentionArguments& a, i64 batch, i64 column) {
  const Matrix<const T> value(a.value, batch);
  f32 sum = 0;
#pragma unroll 1
  for (i64 key = 0; key < a.keys; ++key) sum = fmaf(0, Cast<f32>(value(key, column)), sum);
  return sum;
}

// A thread's share of a tile, held in registers so that it loads while the tile before is in use.
template <class T, int kDepth, int kKeys = KeyTile<T, kDepth>::kKeys>
struct NextTile {
  using Tile = KeyTile<T, kDepth>;
  static constexpr int kCount = kKeys * Tile::kPacks / kBlock;
  static_assert(kCount * kBlock == kKeys * Tile::kPacks);

  __forceinline__ void Load(const Matrix<T>& matrix, i64 first, i64 end, int columns) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int at = i * kBlock + threadIdx.x;
      packs[i] = LoadInside<Tile::kLanes>(matrix, first + at / Tile::kPacks, end,
                                          at % Tile::kPacks * Tile::kLanes, columns);
    }
  }

  __forceinline__ void Store(Tile& tile) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int at = i * kBlock + threadIdx.x;
      tile.packs[at / Tile::kPacks][at % Tile::kPacks] = packs[i];
    }
  }

  Pack<T, Tile::kLanes> packs[kCount];
};

// One thread's share of two queries.
template <class T, class Mask, bool kChooses, int kDepth>
struct Queries {
  using Products = WarpProducts<T, kDepth>;
  static constexpr int kScores = Products::kKeys / 4, kQueryRun = Products::kQueryRun;
  static constexpr int kRun = PlainProducts<T, kDepth>::kColumnRun;

  __forceinline__ Queries(const AttentionArguments& a, i64 batch, i64 upper)
      : a(a), mask(a.mask, batch), choice(a.choice, batch), batch(batch), upper(upper) {}

  // Takes kDepth of their columns.
  __forceinline__ void Load(int first) {
    const Matrix<T> query = FromColumn(Matrix<T>(a.query, batch), first);
#pragma unroll
    for (int i = 0; i < 2 * kDepth / 4 / kQueryRun; ++i) {
      products.queries[i % 2][i / 2] =
          LoadInside<kQueryRun>(query, upper + i % 2 * 8, a.queries,
                                PlaceInQuad(i / 2 * kQueryRun, kQueryRun), a.depth - first);
    }
  }

  __forceinline__ static f32 Rounded(bool rounds, f32 score) {
    return kIsHalf<T> && rounds ? Cast<f32>(Cast<T>(score)) : score;
  }

  // Turns a query's scores for the keys from `first` on into weights.
  __forceinline__ void Weigh(int row, i64 first, i64 end, f32 (&scores)[kScores]) {
    const i64 query = upper + 8 * row;
    end = query < a.queries ? Minimum(end, query + a.reach) : 0;
    const int visible = Maximum<i64>(0, Minimum<i64>(end - first, Products::kKeys));
    const f32 filler = Rounded(a.rounds_filler, a.filler);
    f32 most = largest[row];
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      const int key = PlaceInQuad(i, Products::kKeyRun);
      bool sees = key < visible;
      f32 score = Rounded(a.rounds_scaled, Rounded(a.rounds_product, scores[i]) * a.scale);
      const bool is_replaced = kChooses && sees && choice(query, first + key) == a.replaces_if;
      if (is_replaced) score = filler;
      if (!sees) score = Lowest<f32>();
      if constexpr (!kSame<Mask, NoMask>) {
        const f32 term = sees ? Cast<f32>(mask(query, first + key)) : Lowest<f32>();
        score += term;
        sees = sees && (a.is_exported || term != Lowest<f32>());
      }
      seen[row] |= sees && (a.is_exported || !is_replaced);
      scores[i] = is_replaced && a.replaces_last ? filler : Rounded(a.rounds_masked, score);
      most = fmaxf(most, scores[i]);
    }
    most = OverQuad(most, [](f32 x, f32 y) { return fmaxf(x, y); });
    const f32 decay = WeightOf(largest[row], most), old_unit = UnitFor(totals[row]);
    largest[row] = most;
    f32 total = 0;
#pragma unroll
    for (int i = 0; i < kScores; ++i) total += scores[i] = WeightOf(scores[i], most);
    totals[row] = fmaf(totals[row], decay, OverQuad(total, [](f32 x, f32 y) { return x + y; }));
    const f32 unit = UnitFor(totals[row]), rescale = decay * (unit / old_unit);
#pragma unroll
    for (int i = 0; i < kScores; ++i) scores[i] *= unit;
#pragma unroll
    for (int i = 0; i < kDepth / 4; ++i) sums[row][i] *= rescale;
  }

  // The sums are those of the result's columns from `left` on.
  template <class Result>
  __forceinline__ void Write(int row, i64 part, int left) {
    const f32 unit = UnitFor(totals[row]);
    f32 total = totals[row] * unit;
    const bool any = OverQuad(int{seen[row]}, [](int x, int y) { return x | y; });
    const i64 query = upper + 8 * row;
    if (query >= a.queries) return;
    if (a.parts.by > 1) {
      const i64 state = (batch * a.queries + query) * a.parts.by + part;
      if (threadIdx.x % 4 == 0 && left == 0)
        a.states[state] = {largest[row], totals[row], unit, any};
#pragma unroll
      for (int i = 0; i < kDepth / 4; ++i) {
        const int column = left + PlaceInQuad(i, kRun);
        if (column < a.columns.by) a.sums[state * a.columns.by + column] = sums[row][i];
      }
      return;
    }
    if (a.zeroes_nans && !(total > 0)) {
      // If all the scores were -inf, the weights were 0 already.
      if (total != 0) {
#pragma unroll
        for (int i = 0; i < kDepth / 4; ++i) {
          const int column = Minimum<int>(left + PlaceInQuad(i, kRun), a.columns.by - 1);
          sums[row][i] = ZeroTimesValues<T>(a, batch, column);
        }
      }
      total = 1;
    }
    const Matrix<Result> result(a.result, batch);
#pragma unroll
    for (int i = 0; i < kDepth / 4; i += 2) {
      const int column = left + PlaceInQuad(i, kRun);
      Pack<Result, 2> pair = {};
      pair.Set(0, Cast<Result>(any ? sums[row][i] / total : 0));
      pair.Set(1, Cast<Result>(any ? sums[row][i + 1] / total : 0));
      StoreRun(&result(query, column), 1, Minimum<int>(2, a.columns.by - column), pair);
    }
  }

  const AttentionArguments& a;
  const Matrix<const Mask> mask;
  const Matrix<const bool> choice;
  const i64 batch;
  const i64 upper;  // The first of the two queries.
  Products products;
  f32 largest[2] = {Lowest<f32>(), Lowest<f32>()}, totals[2] = {}, sums[2][kDepth / 4] = {};
  bool seen[2] = {};
};

template <class T, class Result, class Mask, bool kChooses, int kDepth>
void Attention(const AttentionArguments& a) {
  using Tile = KeyTile<T, kDepth>;
  using Products = WarpProducts<T, kDepth>;
  __shared__ Tile keys, values;
  for (i64 id = blockIdx.x; id < a.pieces; id += gridDim.x) {
    i64 batch = id;
    const i64 top = TakeDigit(batch, a.bands) * kQueriesInBlock + threadIdx.x / kWarp * 16;
    const i64 part = TakeDigit(batch, a.parts);
    const i64 begin = part * a.part_length, end = Minimum(begin + a.part_length, a.keys);
    const Matrix<T> key(a.key, batch), value(a.value, batch);
    Queries<T, Mask, kChooses, kDepth> queries(a, batch, top + threadIdx.x % kWarp / 4);
    queries.Load(0);
    NextTile<T, kDepth> next_keys, next_values;
    // Each round works on one tile and loads the next, so the first only loads.
#pragma unroll 1
    for (i64 first = begin - Tile::kKeys; first < end; first += Tile::kKeys) {
      if (first >= begin) {
        __syncthreads();  // The keys before have been read.
        next_keys.Store(keys);
        next_values.Store(values);
        __syncthreads();  // The keys and values are there.
      }
      next_keys.Load(key, first + Tile::kKeys, end, a.depth);
      next_values.Load(value, first + Tile::kKeys, end, a.columns.by);
      if (first < begin || top >= a.queries) continue;
#pragma unroll 1
      for (int step = 0; step < Tile::kKeys && first + step < end; step += Products::kKeys) {
        f32 weights[2][Products::kKeys / 4] = {};
        // Keys that are too late for the whole warp need no scores. Their values still count,
        // since 0 times an infinity is NaN.
        if (first + step < top + 15 + a.reach) {
          queries.products.Score(keys, step, weights);
          queries.Weigh(0, first + step, end, weights[0]);
          queries.Weigh(1, first + step, end, weights[1]);
        }
        PlainProducts<T, kDepth>::template Mix<Products::kKeyRun>(values, step, weights,
                                                                  queries.sums);
      }
    }
    queries.template Write<Result>(0, part, 0);
    queries.template Write<Result>(1, part, 0);
  }
}

// For heads that do not fit the registers. The scores are summed over kDepth columns at a time, and
// each slice of that many columns of the result has a block of its own, which computes them again.
template <class T, class Result, class Mask, bool kChooses, int kDepth>
void DeepAttention(const AttentionArguments& a) {
  using Products = WarpProducts<T, kDepth>;
  __shared__ KeyTile<T, kDepth> tile;
  for (i64 id = blockIdx.x; id < a.pieces; id += gridDim.x) {
    i64 batch = id;
    const int left = TakeDigit(batch, a.slices) * kDepth;
    const i64 top = TakeDigit(batch, a.bands) * kQueriesInBlock + threadIdx.x / kWarp * 16;
    const i64 part = TakeDigit(batch, a.parts);
    const i64 begin = part * a.part_length, end = Minimum(begin + a.part_length, a.keys);
    Queries<T, Mask, kChooses, kDepth> queries(a, batch, top + threadIdx.x % kWarp / 4);
#pragma unroll 1
    for (i64 first = begin; first < end; first += Products::kKeys) {
      const auto stage = [&](const Matrices& all, int from, int columns) {
        NextTile<T, kDepth, Products::kKeys> next;
        next.Load(FromColumn(Matrix<T>(all, batch), from), first, end, columns - from);
        __syncthreads();  // The slice before has been read.
        next.Store(tile);
        __syncthreads();  // The slice is there.
      };
      f32 weights[2][Products::kKeys / 4] = {};
      const bool needs_scores = top < a.queries && first < top + 15 + a.reach;
#pragma unroll 1
      for (int from = 0; from < a.depth; from += kDepth) {
        if (needs_scores) queries.Load(from);
        stage(a.key, from, a.depth);
        if (needs_scores) queries.products.Score(tile, 0, weights);
      }
      stage(a.value, left, a.columns.by);
      if (top >= a.queries) continue;
      if (needs_scores) {
        queries.Weigh(0, first, end, weights[0]);
        queries.Weigh(1, first, end, weights[1]);
      }
      PlainProducts<T, kDepth>::template Mix<Products::kKeyRun>(tile, 0, weights, queries.sums);
    }
    queries.template Write<Result>(0, part, left);
    queries.template Write<Result>(1, part, left);
  }
}

// A thread takes one element of the result, over all the parts.
template <class T, class Result>
void MergeAttention(const AttentionArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.pieces; i += ThreadsInGrid()) {
    i64 row = i;
    const i64 column = TakeDigit(row, a.columns), first = row * a.parts.by;
    f32 largest = Lowest<f32>(), total = 0, sum = 0;
    bool seen = false;
    for (i64 part = first; part < first + a.parts.by; ++part)
      largest = fmaxf(largest, a.states[part].largest);
    for (i64 part = first; part < first + a.parts.by; ++part) {
      total = fmaf(a.states[part].total, WeightOf(a.states[part].largest, largest), total);
      seen |= a.states[part].seen;
    }
    for (i64 part = first; part < first + a.parts.by; ++part) {
      const f32 share = WeightOf(a.states[part].largest, largest) / (a.states[part].unit * total);
      sum = fmaf(a.sums[part * a.columns.by + column], share, sum);
    }
    if (a.zeroes_nans && !(total > 0)) sum = ZeroTimesValues<T>(a, row / a.queries, column);
    Matrix<Result>(a.result, row / a.queries)(row % a.queries, column) =
        Cast<Result>(seen ? sum : 0);
  }
}
