#include "stillgraph/engine/backends/cpu/region_step.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "stillgraph/engine/core/memory.h"

namespace stillgraph::internal {
namespace {

// For all the live values of a tile together. The smallest L1 that we expect has 32 KiB.
constexpr int64_t kTileBytes = 24 << 10;
// Accumulators take up to 32 bytes each, and belong in L1 too.
constexpr int64_t kMostKeptPerTile = 512;
// A reduction with few results is cut into about so many units, however many threads there are.
// That fixes the order of a float sum.
constexpr int64_t kReductionUnits = 32;
constexpr int64_t kLeastTilesPerUnit = 8;
// An output this large would push much else out of the cache, and fetching its lines only to
// overwrite them costs as much as writing them.
constexpr int64_t kLeastStreamedBytes = 8 << 20;

}  // namespace

RegionStep::RegionStep(const RegionCode& code, absl::Span<const Buffer> buffers)
    : code_(code),
      region_(*code.region),
      reducers_(Reducer::ForRegion(region_)),
      slots_(region_.body.size()),
      masks_(region_.body.size(), ~size_t{0}) {
  for (const RegionCode::Load& load : code.loads) {
    loads_.push_back({TileAccess(region_.body[load.value].source)});
  }
  for (const Region::Store& store : region_.stores) {
    stores_.push_back({TileAccess(store.target), code.holder[store.value],
                       buffers[store.target.buffer].kind == Buffer::kOutput});
  }
}

template <class Visitor>
void RegionStep::ForEachReducer(const Visitor& visit) const {
  int64_t offset = 0;
  for (const Reducer& reducer : reducers_) {
    visit(reducer, offset);
    offset += reducer.state_bytes();
  }
}

ScratchBytes RegionStep::Bind(Sizer& size_of) {
  Sizes sizes = size_of(region_.shape);
  AxisSet reduced = region_.reduced_axes;
  elements_ = kept_ = 1;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    elements_ *= sizes[axis];
    if (!Contains(reduced, axis)) kept_ *= sizes[axis];
  }
  if (elements_ == 0) {
    for (Reducer& reducer : reducers_) reducer.Bind(kMostKeptPerTile, 0, true);
    int64_t bytes = 0;
    ForEachReducer([&](const Reducer& reducer, int64_t) { bytes += reducer.state_bytes(); });
    return {.shared = bytes};
  }

  absl::InlinedVector<TileAccess*, 16> accesses;
  absl::InlinedVector<Sizes*, 16> strides;
  for (Load& load : loads_) accesses.push_back(&load.access);
  for (Store& store : stores_) accesses.push_back(&store.access);
  for (TileAccess* access : accesses) {
    access->BindStrides(size_of);
    strides.push_back(&access->strides());
  }
  MergeAxes(sizes, reduced, strides);
  aliases_feed_ = region_.only_packs && sizes.size() == 1 && strides[0]->front() == 1;
  tiling_ = Tiling(sizes, reduced, TileLimits());
  for (TileAccess* access : accesses) access->BindTiling(tiling_);
  parts_ = std::max<int64_t>(
      1, std::min(kReductionUnits / tiling_.groups(), tiling_.steps() / kLeastTilesPerUnit));
  ChooseStores();
  return LayOutScratch();
}

Tiling::Limits RegionStep::TileLimits() {
  bytes_per_element_ = std::reduce(code_.slot_widths.begin(), code_.slot_widths.end());
  for (size_t i = 0; i < loads_.size(); ++i) {
    TileAccess& access = loads_[i].access;
    const bool is_scalar = std::ranges::count(access.strides(), 0) == access.strides().size();
    if (!is_scalar || !code_.loads[i].takes_splat) bytes_per_element_ += access.width();
  }
  bytes_per_element_ = std::max<int64_t>(bytes_per_element_, 1);
  Tiling::Limits limits{.elements = std::max(kTileBytes / bytes_per_element_, kMaxVectorBytes),
                        .kept = reducers_.empty() ? INT64_MAX : kMostKeptPerTile,
                        .multiple = kMaxVectorBytes};
  if (!reducers_.empty()) limits.multiple = std::lcm(limits.multiple, reducers_[0].block());
  if (limits.multiple > limits.elements) limits.multiple = kMaxVectorBytes;
  return limits;
}

void RegionStep::ChooseStores() {
  streams_ = false;
  for (Store& store : stores_) {
    const bool dense = store.access.is_dense();
    store.streams =
        dense && store.is_output && elements_ * store.access.width() >= kLeastStreamedBytes;
    store.in_place = dense && !store.streams && region_.body[store.value].fn;
    streams_ |= store.streams;
  }
}

ScratchBytes RegionStep::LayOutScratch() {
  Tile largest;
  tiling_.Locate(0, 0, largest);
  int64_t end = 0;
  const auto take = [&](int64_t bytes) {
    return std::exchange(end, end + RoundUp(bytes, kCacheLine));
  };
  const int64_t capacity = RoundUp(largest.elements, code_.granule);
  take(region_.body.size() * sizeof(std::byte*) + loads_.size() * sizeof(Gathered));
  for (size_t i = 0; i < loads_.size(); ++i) {
    Load& load = loads_[i];
    const int value = code_.loads[i].value;
    load.splats = code_.loads[i].takes_splat && load.access.is_uniform();
    masks_[value] = load.splats ? 0 : ~size_t{0};
    slots_[value] = take(load.splats ? kMaxVectorBytes : capacity * load.access.width());
  }
  absl::InlinedVector<int64_t, 16> result_slots;
  for (const int width : code_.slot_widths) result_slots.push_back(take(capacity * width));
  for (const RegionCode::Call& call : code_.calls) slots_[call.result] = result_slots[call.slot];

  reducer_bytes_ = 0;
  for (Reducer& reducer : reducers_) {
    reducer.Bind(largest.kept, largest.reduced, tiling_.ends_reduced());
    reducer_bytes_ += reducer.state_bytes();
  }
  reducer_offset_ = take(reducer_bytes_);
  return {.per_worker = end, .shared = parts_ > 1 ? tiling_.groups() * parts_ * reducer_bytes_ : 0};
}

void RegionStep::Run(RunState& state) const {
  if (elements_ == 0) return WriteEmptyReductions(state);
  if (aliases_feed_) {
    state.buffers[stores_[0].access.buffer()] = loads_[0].access.Locate(state, Tile{});
    return;
  }
  const int64_t units = tiling_.groups() * parts_;
  const int64_t work = std::min(elements_, int64_t{1} << 32) *
                       (bytes_per_element_ + static_cast<int64_t>(code_.calls.size()));
  const int tasks = state.pool.TasksFor(work, units);
  state.pool.Run(tasks, [&](int task, int worker) {
    RunUnits(Cut(units, task, tasks), Cut(units, task + 1, tasks), state, worker);
  });
  if (parts_ > 1) MergeParts(state);
}

void RegionStep::RunUnits(int64_t begin, int64_t end, const RunState& state, int worker) const {
  std::byte* const base = state.ScratchOf(worker);
  auto** const registers = reinterpret_cast<std::byte**>(base);
  const Frame frame{base, registers, reinterpret_cast<Gathered*>(registers + region_.body.size()),
                    state.faults[worker]};
  std::fill_n(frame.gathered, loads_.size(), Gathered{});

  Tile tile;
  for (int64_t unit = begin; unit < end; ++unit) {
    if (reducers_.empty()) {
      tiling_.Locate(unit, 0, tile);
      RunTile(tile, state, frame);
      continue;
    }
    std::byte* const results =
        parts_ > 1 ? state.shared_scratch + unit * reducer_bytes_ : base + reducer_offset_;
    ForEachReducer([&](const Reducer& reducer, int64_t at) { reducer.Reset(results + at); });
    int64_t step = Cut(tiling_.steps(), unit % parts_, parts_);
    const int64_t last = Cut(tiling_.steps(), unit % parts_ + 1, parts_);
    do {
      tiling_.Locate(unit / parts_, step, tile);
      RunTile(tile, state, frame);
      ForEachReducer([&](const Reducer& reducer, int64_t at) {
        reducer.Add(tile, registers[code_.holder[reducer.value()]], results + at);
      });
    } while (++step < last);
    ForEachReducer([&](const Reducer& reducer, int64_t at) {
      reducer.Settle(tile.kept, results + at);
      if (parts_ == 1) reducer.Write(tile.first_kept, tile.kept, results + at, state);
    });
  }
  if (streams_) FlushStreams();
}

void RegionStep::RunTile(const Tile& tile, const RunState& state, const Frame& frame) const {
  // Kernels run past the end of a ragged tile, so such a tile goes through the slots.
  const int64_t count = (tile.elements + code_.granule - 1) & -code_.granule;
  const bool whole = count == tile.elements;
  std::byte** const registers = frame.registers;
  LoadTile(tile, whole, state, frame);

  for (const RegionCode::Call& call : code_.calls) {
    registers[call.result] = frame.base + slots_[call.result];
  }
  for (const Store& store : stores_) {
    if (whole && store.in_place) registers[store.value] = store.access.Locate(state, tile);
  }
  for (const RegionCode::Call& call : code_.calls) {
    const auto [a, b, c] = call.operands;
    call.kernel({{registers[a], registers[b], registers[c]}, {masks_[a], masks_[b], masks_[c]}},
                registers[call.result], count);
  }

  for (const Store& store : stores_) {
    std::byte* const memory = store.access.Locate(state, tile);
    if (store.streams) {
      store.access.Stream(tile, registers[store.value], memory);
    } else if (memory != registers[store.value]) {
      store.access.Scatter(tile, registers[store.value], memory);
    }
  }
  for (const Region::Check& check : region_.checks) {
    const std::byte* const failed = registers[code_.holder[check.value]];
    if (const void* first = std::memchr(failed, true, tile.elements)) {
      const int64_t element = tile.first_element + (static_cast<const std::byte*>(first) - failed);
      frame.fault = std::min(frame.fault, Fault{check.id, element});
    }
  }
}

void RegionStep::LoadTile(const Tile& tile, bool whole, const RunState& state,
                          const Frame& frame) const {
  for (size_t i = 0; i < loads_.size(); ++i) {
    const auto& [access, splats] = loads_[i];
    const int value = code_.loads[i].value;
    std::byte* const memory = access.Locate(state, tile);
    if (whole && access.is_dense() && !splats) {
      frame.registers[value] = memory;
      continue;
    }
    std::byte* const slot = frame.registers[value] = frame.base + slots_[value];
    Gathered& gathered = frame.gathered[i];
    if (gathered.memory == memory && gathered.length >= tile.length) continue;
    splats ? access.Splat(memory, slot) : access.Gather(tile, memory, slot);
    gathered = {memory, tile.length};
  }
}

void RegionStep::MergeParts(const RunState& state) const {
  Tile tile;
  for (int64_t group = 0; group < tiling_.groups(); ++group) {
    tiling_.Locate(group, 0, tile);
    ForEachReducer([&](const Reducer& reducer, int64_t at) {
      std::byte* const first = state.shared_scratch + group * parts_ * reducer_bytes_ + at;
      for (int64_t part = 1; part < parts_; ++part) {
        reducer.Merge(tile.kept, first + part * reducer_bytes_, first);
      }
      reducer.Write(tile.first_kept, tile.kept, first, state);
    });
  }
}

void RegionStep::WriteEmptyReductions(const RunState& state) const {
  ForEachReducer([&](const Reducer& reducer, int64_t at) {
    reducer.Reset(state.shared_scratch + at);
    for (int64_t first = 0; first < kept_; first += kMostKeptPerTile) {
      reducer.Write(first, std::min(kMostKeptPerTile, kept_ - first), state.shared_scratch + at,
                    state);
    }
  });
}

}  // namespace stillgraph::internal
