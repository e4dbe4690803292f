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
// A reduction with few results is cut into about so many units. For a float sum the number is
// fixed, and with it the order of the additions.
constexpr int64_t kUnitsOfFloatSum = 32;
constexpr int64_t kUnitsPerThread = 12;
constexpr int64_t kLeastTilesPerUnit = 3;

}  // namespace

RegionStep::RegionStep(const RegionCode& code, absl::Span<const Buffer> buffers, int threads)
    : code_(code),
      region_(*code.region),
      loads_(code),
      stores_(code, buffers),
      reducers_(Reducer::ForRegion(region_)),
      reduction_units_(std::ranges::any_of(reducers_, &Reducer::rounds)
                           ? kUnitsOfFloatSum
                           : kUnitsPerThread * threads),
      slots_(code.slot_widths.size()),
      masks_(region_.body.size(), ~size_t{0}) {}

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
  for (TileAccess& access : loads_.accesses()) accesses.push_back(&access);
  for (TileAccess& access : stores_.accesses()) accesses.push_back(&access);
  for (TileAccess* access : accesses) {
    access->BindStrides(size_of);
    strides.push_back(&access->strides());
  }
  MergeAxes(sizes, reduced, strides);
  aliases_feed_ = region_.only_packs && sizes.size() == 1 && strides[0]->front() == 1;
  bytes_per_element_ = std::max<int64_t>(
      1, std::reduce(code_.slot_widths.begin(), code_.slot_widths.end(), loads_.BytesPerElement()));
  tiling_ = Tiling(sizes, reduced, TileLimits());
  for (TileAccess* access : accesses) access->BindTiling(tiling_);
  parts_ = std::max<int64_t>(
      1, std::min(reduction_units_ / tiling_.groups(), tiling_.steps() / kLeastTilesPerUnit));
  return LayOutScratch();
}

Tiling::Limits RegionStep::TileLimits() const {
  // If one kernel is all there is, nothing is read twice, and a large tensor does better in fewer
  // tiles that need not fit L1.
  const bool one_pass = code_.calls.size() + reducers_.size() == 1 && elements_ >= (1 << 20);
  const int64_t bytes = one_pass ? 8 * kTileBytes : kTileBytes;
  Tiling::Limits limits{.elements = std::max(bytes / bytes_per_element_, kMaxVectorBytes),
                        .kept = reducers_.empty() ? INT64_MAX : kMostKeptPerTile,
                        .multiple = kMaxVectorBytes};
  if (!reducers_.empty()) limits.multiple = std::lcm(limits.multiple, reducers_[0].block());
  if (limits.multiple > limits.elements) limits.multiple = kMaxVectorBytes;
  return limits;
}

ScratchBytes RegionStep::LayOutScratch() {
  Tile largest;
  tiling_.Locate(0, 0, largest);
  const int64_t capacity = RoundUp(largest.elements, code_.granule);
  FrameLayout layout(region_.body.size());
  loads_.Bind(elements_, capacity, layout, absl::MakeSpan(masks_));
  for (size_t i = 0; i < slots_.size(); ++i)
    slots_[i] = layout.Take(capacity * code_.slot_widths[i]);
  stores_.Bind(elements_);

  reducer_bytes_ = 0;
  for (Reducer& reducer : reducers_) {
    reducer.Bind(largest.kept, largest.reduced, tiling_.ends_reduced());
    reducer_bytes_ += reducer.state_bytes();
  }
  reducer_offset_ = layout.Take(reducer_bytes_);
  return {.per_worker = layout.bytes(),
          .shared = parts_ > 1 ? tiling_.groups() * parts_ * reducer_bytes_ : 0};
}

void RegionStep::Run(RunState& state) const {
  if (elements_ == 0) return WriteEmptyReductions(state);
  if (aliases_feed_) {
    state.buffers[stores_.access(0).buffer()] =
        loads_.access(0).Locate({}, {nullptr, state.buffers});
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
  const Frame frame{state.ScratchOf(worker), state.buffers};
  loads_.Begin(frame);
  Tile tile;
  for (int64_t unit = begin; unit < end; ++unit) {
    if (reducers_.empty()) {
      tiling_.Locate(unit, 0, tile);
      RunTile(tile, frame, state.faults[worker]);
      continue;
    }
    std::byte* const results =
        parts_ > 1 ? state.shared_scratch + unit * reducer_bytes_ : frame.At(reducer_offset_);
    ForEachReducer([&](const Reducer& reducer, int64_t at) { reducer.Reset(results + at); });
    int64_t step = Cut(tiling_.steps(), unit % parts_, parts_);
    const int64_t last = Cut(tiling_.steps(), unit % parts_ + 1, parts_);
    do {
      tiling_.Locate(unit / parts_, step, tile);
      RunTile(tile, frame, state.faults[worker]);
      ForEachReducer([&](const Reducer& reducer, int64_t at) {
        reducer.Add(tile, frame.registers()[code_.holder[reducer.value()]], results + at);
      });
    } while (++step < last);
    ForEachReducer([&](const Reducer& reducer, int64_t at) {
      reducer.Settle(tile.kept, results + at);
      if (parts_ == 1) reducer.Write(tile.first_kept, tile.kept, results + at, state);
    });
  }
  stores_.End();
}

void RegionStep::RunTile(const Tile& tile, const Frame& frame, Fault& fault) const {
  // Kernels run past the end of a ragged tile, so such a tile goes through the slots.
  const int64_t count = (tile.elements + code_.granule - 1) & -code_.granule;
  const bool whole = count == tile.elements;
  std::byte** const registers = frame.registers();
  loads_.Load(tile, whole, frame);
  for (const RegionCode::Call& call : code_.calls)
    registers[call.result] = frame.At(slots_[call.slot]);
  const int streamed = whole ? stores_.Redirect(tile, frame) : -1;
  for (const RegionCode::Call& call : code_.calls) {
    loads_.PrefetchSlice(frame);
    const auto [a, b, c] = call.operands;
    call.kernel({.data = {registers[a], registers[b], registers[c]},
                 .mask = {masks_[a], masks_[b], masks_[c]},
                 .result = registers[call.result],
                 .count = static_cast<size_t>(count),
                 .stream = call.result == streamed});
  }
  stores_.Store(tile, frame);
  for (const Region::Check& check : region_.checks) {
    const std::byte* const failed = registers[code_.holder[check.value]];
    if (const void* first = std::memchr(failed, true, tile.elements)) {
      const int64_t element = tile.first_element + (static_cast<const std::byte*>(first) - failed);
      fault = std::min(fault, Fault{check.id, element});
    }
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
