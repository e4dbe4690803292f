// Reductions. Threads add elements to states, which are merged within a block, and then if need be
// by a second kernel. The order follows from the sizes alone, so every run gives the same bits.
//
// A reducer has a State, and a Partial that is cheaper to add a limited number of elements to.

template <class T>
struct Sum {
  using State = If<kIsFloat<T>, f64, u64>;
  // A Partial can take 2^15 elements without overflow.
  using Partial = If<sizeof(T) <= 2, i32, State>;
  static __forceinline__ State Start() { return 0; }
  template <class Total>
  static __forceinline__ void Take(Total& total, T x, i64) {
    total += x;
  }
  static __forceinline__ State Merge(State a, State b) { return a + b; }
  static __forceinline__ State Result(State total, const Divider&) { return total; }
};

template <class T>
struct Product {
  using State = If<kIsFloat<T>, f64, u64>;
  using Partial = State;
  static __forceinline__ State Start() { return 1; }
  static __forceinline__ void Take(State& total, T x, i64) { total *= x; }
  static __forceinline__ State Merge(State a, State b) { return a * b; }
  static __forceinline__ State Result(State total, const Divider&) { return total; }
};

template <class T, bool kIsMinimum>
struct Extreme {
  using State = T;
  using Partial = State;
  static __forceinline__ T Start() { return kIsMinimum ? Highest<T>() : Lowest<T>(); }
  static __forceinline__ void Take(T& best, T x, i64) { best = Merge(best, x); }
  static __forceinline__ T Merge(T a, T b) { return kIsMinimum ? Minimum(a, b) : Maximum(a, b); }
  static __forceinline__ T Result(T best, const Divider&) { return best; }
};

template <class T, bool kIsMinimum>
struct PlaceOfExtreme {
  struct State {
    T best;
    i64 at;
  };
  using Partial = State;
  static __forceinline__ bool Beats(T x, T best) {
    return best == best && !(kIsMinimum ? x >= best : x <= best);
  }
  // If no element beats this, then all equal it, and the first wins.
  static __forceinline__ State Start() { return {Extreme<T, kIsMinimum>::Start(), 0}; }
  // Elements must come in order.
  static __forceinline__ void Take(State& state, T x, i64 at) {
    if (Beats(x, state.best)) state = {x, at};
  }
  static __forceinline__ State Merge(State a, State b) {
    return Beats(b.best, a.best) || (!Beats(a.best, b.best) && b.at < a.at) ? b : a;
  }
  static __forceinline__ i64 Result(State state, const Divider& columns) {
    return state.at / columns;
  }
};

// Sums of the distances from one of the elements, and of their squares.
template <class T>
struct M2 {
  struct State {
    f64 origin, sum, squares, count;
  };
  using Partial = State;
  static __forceinline__ State Start() { return {}; }
  static __forceinline__ void Take(State& state, T x, i64) {
    if (state.count == 0) state.origin = x;
    const f64 distance = x - state.origin;
    state = {state.origin, state.sum + distance, state.squares + distance * distance,
             state.count + 1};
  }
  static __forceinline__ State Merge(State a, State b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const f64 shift = b.origin - a.origin, moved = b.sum + shift * b.count;
    return {a.origin, a.sum + moved, a.squares + (b.squares + shift * (b.sum + moved)),
            a.count + b.count};
  }
  static __forceinline__ f64 Result(State state, const Divider&) {
    const f64 spread = state.squares - state.sum * state.sum / state.count;
    return state.count == 0 || spread < 0 ? 0 : spread;
  }
};

template <class T>
using Min = Extreme<T, true>;
template <class T>
using Max = Extreme<T, false>;
template <class T>
using ArgMin = PlaceOfExtreme<T, true>;
template <class T>
using ArgMax = PlaceOfExtreme<T, false>;

template <class State>
__forceinline__ State ShuffleDown(State state, int distance) {
  u32 words[(sizeof(State) + 3) / 4] = {};
  memcpy(words, &state, sizeof(State));
#pragma unroll
  for (u32& word : words) word = __shfl_down_sync(~0U, word, distance);
  memcpy(&state, words, sizeof(State));
  return state;
}

// Reduces over groups of neighbouring threads, a power of two in each. The first thread of a group
// gets the result.
template <class F, class State = typename F::State>
__noinline__ State MergeNeighbours(State state, int group) {
  for (int distance = Minimum(group, kWarp) / 2; distance > 0; distance /= 2) {
    state = F::Merge(state, ShuffleDown(state, distance));
  }
  if (group <= kWarp) return state;
  __shared__ State of_warps[kBlock / kWarp];
  const int warp = threadIdx.x / kWarp;
  if (threadIdx.x % kWarp == 0) of_warps[warp] = state;
  __syncthreads();  // Every warp has its result there.
  if (threadIdx.x % group == 0) {
    for (int next = 1; next < group / kWarp; ++next) state = F::Merge(state, of_warps[warp + next]);
  }
  __syncthreads();  // The warps' results have been read.
  return state;
}

// One shared-memory buffer serves all of a kernel's reducers of one size. A buffer for each would
// soon pass a block's limit.
template <int kWordsForThread>
__forceinline__ void* RoomForStates() {
  __shared__ u64 words[kBlock * kWordsForThread];
  return words;
}

// Reduces over `down` threads that are `across` apart. The one in row 0 gets the result.
template <class F, class State = typename F::State>
__noinline__ State MergeDown(State state, int row, int down, int across) {
  State* const of_threads = static_cast<State*>(RoomForStates<(sizeof(State) + 7) / 8>());
  of_threads[threadIdx.x] = state;
  __syncthreads();  // Every thread has its state there.
  for (int left = down; left > 1;) {
    const int half = (left + 1) / 2;
    if (row + half < left) {
      state = F::Merge(state, of_threads[threadIdx.x + half * across]);
      of_threads[threadIdx.x] = state;
    }
    left = half;
    __syncthreads();  // The round is over.
  }
  return state;
}

template <class F>
__forceinline__ void Deliver(const Reduced& to, i64 at, typename F::State state,
                             const Divider& columns) {
  if (to.partial != nullptr) {
    static_cast<typename F::State*>(to.partial)[at] = state;
  } else {
    const auto result = F::Result(state, columns);
    static_cast<decltype(F::Result(state, columns))*>(to.result)[at] = result;
  }
}

// A thread's share of one tile after another. All of a block's threads go through as many tiles.
struct Tile {
  __forceinline__ Tile(const Tiling& tiling, int lanes) : tiling(tiling), lanes(lanes) {
    i64 thread = threadIdx.x;
    i64 in_group = TakeDigit(thread, tiling.group);
    group = thread;
    column_in_band = TakeDigit(in_group, tiling.across);
    row = group < tiling.groups ? in_group : tiling.down;
    next = blockIdx.x * tiling.groups;
  }

  __forceinline__ bool Next() {
    if (next >= tiling.tiles) return false;
    i64 tile = next + group;
    next += gridDim.x * tiling.groups;
    const bool exists = row < tiling.down && tile < tiling.tiles;
    column = (TakeDigit(tile, tiling.bands) * tiling.across.by + column_in_band) * lanes;
    width = exists ? Maximum<i64>(0, Minimum<i64>(lanes, tiling.period - column)) : 0;
    part = tile;
    const i64 start = TakeDigit(tile, tiling.parts) * tiling.part_length;
    run_start = tile * tiling.run_length;
    begin = start + row * tiling.period + column;
    end = width > 0 ? Minimum(tiling.run_length, start + tiling.part_length) : 0;
    return true;
  }

  __forceinline__ i64 step() const { return tiling.down * tiling.period; }
  __forceinline__ Lanes At(i64 position) const {
    return {run_start + position, static_cast<int>(Minimum<i64>(width, end - position))};
  }

  const Tiling& tiling;
  const int lanes;
  int group, row, column_in_band, width;
  i64 next, part, column, run_start;
  i64 begin, end;  // The part's range within its run.
};

// Nearly every pack is full, and then no lane needs a test.
template <int kLanes, class Visitor>
__forceinline__ void ForEachLane(int count, Visitor visit) {
  if (count == kLanes) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) visit(lane);
  } else {
#pragma unroll
    for (int lane = 0; lane < kLanes - 1; ++lane) {
      if (lane < count) visit(lane);
    }
  }
}

// For a pack whose lanes all go to one result.
template <class F>
struct Together {
  template <class T, int kLanes>
  __forceinline__ void Take(const T (&terms)[kLanes], int count, i64 at) {
    constexpr bool kNarrow = !kSame<typename F::Partial, typename F::State>;
    typename F::Partial partial = {};
    if constexpr (!kNarrow) partial = state;
    ForEachLane<kLanes>(count, [&](int lane) { F::Take(partial, terms[lane], at + lane); });
    if constexpr (kNarrow)
      state += partial;
    else
      state = partial;
  }

  // For positions, where a thread meets the packs out of their order. A pack's lanes are in order.
  template <class T, int kLanes, int kRank>
  __forceinline__ void Take(const T (&terms)[kLanes], Lanes lanes, const Walk<kRank>& order) {
    Together pack;
    pack.Take(terms, lanes.count, 0);
    if (F::Beats(state.best, pack.state.best)) return;
    state = F::Merge(state, {pack.state.best, Locate(order, lanes.first + pack.state.at).offset});
  }

  __forceinline__ void Write(const Reduced& to, const Tile& tile) {
    state = MergeNeighbours<F>(state, tile.tiling.down);
    if (tile.row == 0 && tile.width > 0) Deliver<F>(to, tile.part, state, tile.tiling.columns);
  }

  // Writes the block's state for a reduction over all axes.
  __forceinline__ void Write(const Reduced& to) {
    state = MergeNeighbours<F>(state, kBlock);
    if (threadIdx.x == 0) Deliver<F>(to, blockIdx.x, state, Divider{1, 1, 0});
  }

  typename F::State state = F::Start();
};

// For a pack whose lanes each go to a result of their own.
template <class F, int kLanes>
struct Apart {
  __forceinline__ Apart() {
#pragma unroll
    for (auto& partial : partials) partial = F::Start();
  }

  template <class T>
  __forceinline__ void Take(const T (&terms)[kLanes], int count, i64 at) {
    ForEachLane<kLanes>(count, [&](int lane) { F::Take(partials[lane], terms[lane], at + lane); });
  }

  __forceinline__ void Write(const Reduced& to, const Tile& tile) {
    const Tiling& tiling = tile.tiling;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      typename F::State state = partials[lane];
      if (tiling.down > 1) state = MergeDown<F>(state, tile.row, tiling.down, tiling.across.by);
      if (tile.row == 0 && lane < tile.width) {
        Deliver<F>(to, tile.part * tiling.period + tile.column + lane, state, tiling.columns);
      }
    }
  }

  typename F::Partial partials[kLanes];
};

// The second stage, which merges the states that the first left.
template <class F>
void Finish(const FinishArguments& a) {
  const i64 output = ThreadInGrid() / a.group;
  i64 run = output;
  const i64 column = TakeDigit(run, a.columns);
  const auto* const states = static_cast<const typename F::State*>(a.reduced.partial);
  typename F::State state = F::Start();
  for (i64 i = threadIdx.x % a.group; output < a.outputs && i < a.count; i += a.group) {
    state = F::Merge(state, states[(run * a.count + i) * a.columns.by + column]);
  }
  state = MergeNeighbours<F>(state, a.group);
  if (output < a.outputs && threadIdx.x % a.group == 0) {
    Deliver<F>({a.reduced.result, nullptr}, output, state, a.columns);
  }
}
