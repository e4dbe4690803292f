#include "stillgraph/engine/backends/cpu/fused/region_step.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The budget for all the live values of a tile. The smallest L1 cache that we expect has 32 KiB.
constexpr int64_t kTileBytes = 24 << 10;
// Accumulators take up to 32 bytes each, and belong in L1 too.
constexpr int64_t kMaxKeptPerTile = Reducer::kMaxAccumulators / 2;
// A reduction with few results is split into about this many units of work. For a float sum the
// number is fixed, so that the order of the additions does not depend on the thread count.
constexpr int64_t kUnitsOfFloatSum = 32;
constexpr int64_t kUnitsPerThread = 12;
constexpr int64_t kMinElementsPerUnit = 1 << 14;

}  // namespace

template <class Visitor>
void RegionStep::Reducers::ForEach(std::byte* block, const Visitor& visit) const {
  for (const Reducer& reducer : list) {
    visit(reducer, block);
    block += reducer.state_bytes();
  }
}

void RegionStep::Reducers::Bind(int64_t kept, int64_t reduced, bool ends_reduced) {
  bytes = 0;
  for (Reducer& reducer : list) {
    reducer.Bind(kept, reduced, ends_reduced);
    bytes += reducer.state_bytes();
  }
}

int64_t RegionStep::Reducers::MaxBytes(int64_t kept) const {
  int64_t most = 0;
  for (const Reducer& reducer : list) most += reducer.MaxStateBytes(kept);
  return most;
}

RegionStep::RegionStep(const RegionCode& code, const std::vector<bool>& is_output, int threads)
    : code_(code),
      region_(*code.region),
      loads_(code),
      stores_(code, is_output),
      reducers_{Reducer::ForRegion(code, region_.reduced_axes)},
      slots_(code.slot_widths.size()),
      masks_(region_.body.size(), ~size_t{0}) {
  if (const AxisSet all = AllAxes(region_.shape.size()); all != region_.reduced_axes) {
    totals_.list = Reducer::ForRegion(code, all);
  }
  const bool rounds = std::ranges::any_of(reducers_.list, &Reducer::rounds) ||
                      std::ranges::any_of(totals_.list, &Reducer::rounds);
  most_units_ = rounds ? kUnitsOfFloatSum : kUnitsPerThread * threads;
  for (const RegionCode::Literal& literal : code.literals) masks_[literal.value] = 0;

  gathers_.reserve(region_.gathers.size());
  for (const Region::Instruction& instruction : region_.body) {
    if (instruction.kind != Region::Instruction::kGather) continue;
    const Region::Gather& source = region_.gathers[instruction.entry];
    TileGather& gather =
        gathers_.emplace_back(source, source.indices ? source.indices->dtype
                                                     : region_.body[instruction.operands[0]].dtype);
    accesses_.push_back(&gather.table());
    if (gather.indices()) accesses_.push_back(&*gather.indices());
  }
  for (TileAccess& access : loads_.accesses()) accesses_.push_back(&access);
  for (TileAccess& access : stores_.accesses()) accesses_.push_back(&access);
  for (TileAccess* access : accesses_) strides_.push_back(&access->strides());
}

ResourceUsage RegionStep::Bind(Sizer& size_of) {
  Sizes sizes = size_of.Block(region_.shape);
  AxisSet reduced = region_.reduced_axes;
  elements_ = CountOf(sizes);
  row_elements_ = CountOf(absl::MakeConstSpan(sizes).subspan(size_of.block.size()));
  kept_ = 1;
  for (int axis = 0; axis < sizes.size(); ++axis)
    kept_ *= Contains(reduced, axis) ? 1 : sizes[axis];
  totals_.Bind(1, 0, true);
  if (elements_ == 0) {
    reducers_.Bind(1, 0, true);
    return {};
  }

  for (TileGather& gather : gathers_) gather.Bind(size_of);
  for (TileAccess* access : accesses_) access->BindStrides(size_of);
  MergeAxes(sizes, reduced, strides_);
  aliases_feed_ = region_.only_packs && sizes.size() == 1 && strides_[0]->front() == 1;
  bytes_per_element_ = std::max<int64_t>(
      1, std::reduce(code_.slot_widths.begin(), code_.slot_widths.end(), loads_.BytesPerElement()));
  work_ = CappedProduct(elements_, bytes_per_element_ + code_.work);
  tiling_ = Tiling(sizes, reduced, TileLimits());
  tiling_.Locate(0, 0, first_tile_);
  for (TileAccess* access : accesses_) access->BindTiling(tiling_);
  return LayOutScratch(CountOf(size_of(region_.shape)), size_of.alone);
}

int64_t RegionStep::TileBytes() const {
  // If one kernel is all there is, nothing is read twice, and a large tensor does better in fewer
  // tiles that need not fit L1.
  return Kernels() == 1 && code_.slot_uses.size() <= 1 && elements_ >= (1 << 20) ? 8 * kTileBytes
                                                                                 : kTileBytes;
}

Tiling::Limits RegionStep::TileLimits() const {
  Tiling::Limits limits{.elements = std::max(TileBytes() / bytes_per_element_, kMaxVectorBytes),
                        .kept = reducers_.list.empty() ? INT64_MAX : kMaxKeptPerTile,
                        .multiple = kMaxVectorBytes};
  for (const Reducer& reducer : reducers_.list)
    limits.multiple = std::lcm(limits.multiple, reducer.block());
  if (limits.multiple > limits.elements) limits.multiple = kMaxVectorBytes;
  return limits;
}

ResourceUsage RegionStep::LayOutScratch(int64_t all_elements, bool alone) {
  const int64_t units =
      alone ? 1 : std::clamp<int64_t>(elements_ / kMinElementsPerUnit, 1, most_units_);
  parts_ = std::clamp<int64_t>(units / tiling_.groups(), 1, tiling_.steps());
  chunks_ = std::min(units, tiling_.groups() * parts_);

  const int64_t capacity = RoundUp(first_tile_.elements, code_.granule);
  Offsets frame;
  frame.Take(region_.body.size() * sizeof(std::byte*));
  loads_.Bind(elements_, Kernels(), capacity, frame, absl::MakeSpan(masks_));
  for (size_t i = 0; i < slots_.size(); ++i)
    slots_[i] = frame.Take(capacity * code_.slot_widths[i]);
  stores_.Bind(all_elements);
  reducers_.Bind(first_tile_.kept, first_tile_.reduced, tiling_.ends_reduced());
  reducers_.offset = frame.Take(reducers_.bytes);
  totals_.offset = frame.Take(totals_.bytes);

  // A smaller region may need a larger frame than this one does. The bound below covers it, so that
  // scratch never falls as sizes grow.
  int64_t widths = std::reduce(code_.slot_widths.begin(), code_.slot_widths.end());
  for (const TileAccess& load : loads_.accesses()) widths += load.width();
  const int64_t tiles =
      std::min(CappedProduct(elements_, widths), TileBytes()) + kMaxVectorBytes * widths;
  const int64_t tables = region_.body.size() * sizeof(std::byte*) +
                         (2 * code_.loads.size() + slots_.size() + 3) * kCacheLine;
  const int64_t states = reducers_.MaxBytes(kept_) + totals_.bytes;
  return {.scratch_per_worker = std::max(frame.bytes(), tables + tiles + states),
          .shared = (units > 1 ? units * states : totals_.bytes),
          .work = work_};
}

void RegionStep::Run(const RunState& state) const {
  if (elements_ == 0) {
    for (const Reducer& reducer : reducers_.list) reducer.WriteEmpty(kept_, state);
    for (const Reducer& reducer : totals_.list) reducer.WriteEmpty(1, state);
    return;
  }
  if (aliases_feed_) {
    state.buffers[stores_.access(0).buffer()] =
        loads_.access(0).Locate(first_tile_, {nullptr, state.buffers});
    return;
  }
  if (first_tile_.elements == elements_ && reducers_.list.empty()) {
    RunTile(first_tile_, BeginFrame(state, 0), state, 0);
    return stores_.End();
  }
  if (!totals_.list.empty()) {
    RunWithTotals(state);
  } else {
    state.Share(work_, tiling_.groups() * parts_, [&](int64_t begin, int64_t end, int worker) {
      const Frame frame = BeginFrame(state, worker);
      for (int64_t unit = begin; unit < end; ++unit) RunUnit(unit, frame, state, worker);
      stores_.End();
    });
  }
  if (parts_ > 1 && !state.interruption.happened()) MergeParts(state);
}

Frame RegionStep::BeginFrame(const RunState& state, int worker) const {
  const Frame frame{state.ScratchOf(worker), state.buffers};
  for (const RegionCode::Literal& literal : code_.literals) {
    frame.registers()[literal.value] = const_cast<std::byte*>(literal.splat.data());
  }
  for (const auto [value, slot] :
       absl::MakeConstSpan(code_.slot_uses).subspan(code_.stored_homes)) {
    frame.registers()[value] = frame.At(slots_[slot]);
  }
  loads_.Begin(frame);
  return frame;
}

void RegionStep::RunWithTotals(const RunState& state) const {
  const int64_t units = tiling_.groups() * parts_;
  std::byte* const blocks = state.shared_scratch + (parts_ > 1 ? units * reducers_.bytes : 0);
  const auto merge = [&](std::byte* from, std::byte* to) {
    totals_.ForEach(to, [&](const Reducer& reducer, std::byte* own) {
      reducer.Merge(1, from + (own - to), own);
    });
  };
  const auto reset = [](const Reducer& reducer, std::byte* own) { reducer.Reset(own); };
  state.Share(work_, chunks_, [&](int64_t begin, int64_t end, int worker) {
    const Frame frame = BeginFrame(state, worker);
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      totals_.ForEach(blocks + chunk * totals_.bytes, reset);
      // Only within a unit do positions come in order, as the kernels need them to.
      for (int64_t unit = Cut(units, chunk, chunks_); unit < Cut(units, chunk + 1, chunks_);
           ++unit) {
        if (unit % 64 == 63 && state.interruption.Poll()) break;
        totals_.ForEach(frame.At(totals_.offset), reset);
        RunUnit(unit, frame, state, worker);
        merge(frame.At(totals_.offset), blocks + chunk * totals_.bytes);
      }
    }
    stores_.End();
  });
  if (state.interruption.happened()) return;
  for (int64_t chunk = 1; chunk < chunks_; ++chunk) merge(blocks + chunk * totals_.bytes, blocks);
  totals_.ForEach(blocks,
                  [&](const Reducer& reducer, std::byte* own) { reducer.Write(0, 1, own, state); });
}

void RegionStep::RunUnit(int64_t unit, const Frame& frame, const RunState& state,
                         int worker) const {
  Tile tile;
  if (reducers_.list.empty()) {
    tiling_.Locate(unit, 0, tile);
    return RunTile(tile, frame, state, worker);
  }
  const auto elements_of = [&](const Reducer& reducer) {
    loads_.PrefetchSlice(frame);
    return frame.registers()[reducer.value()];
  };
  std::byte* const results =
      parts_ > 1 ? state.shared_scratch + unit * reducers_.bytes : frame.At(reducers_.offset);
  reducers_.ForEach(results, [](const Reducer& reducer, std::byte* own) { reducer.Reset(own); });
  int64_t step = Cut(tiling_.steps(), unit % parts_, parts_);
  const int64_t last = Cut(tiling_.steps(), unit % parts_ + 1, parts_);
  do {
    tiling_.Locate(unit / parts_, step, tile);
    RunTile(tile, frame, state, worker);
    reducers_.ForEach(results, [&](const Reducer& reducer, std::byte* own) {
      reducer.Add(elements_of(reducer), tile.kept, tile.reduced, tile.first_reduced, own);
    });
    totals_.ForEach(frame.At(totals_.offset), [&](const Reducer& reducer, std::byte* own) {
      reducer.Add(elements_of(reducer), 1, tile.elements, tile.first_element, own);
    });
    ++step;
  } while (step < last && !(step % 64 == 0 && state.interruption.Poll()));
  reducers_.ForEach(results, [&](const Reducer& reducer, std::byte* own) {
    reducer.Settle(tile.kept, own);
    if (parts_ == 1) reducer.Write(tile.first_kept, tile.kept, own, state);
  });
}

void RegionStep::RunTile(const Tile& tile, const Frame& frame, const RunState& state,
                         int worker) const {
  // The kernels would run past the end of a partial tile, so such a tile is copied through the
  // slots.
  const size_t count = (tile.elements + code_.granule - 1) & -code_.granule;
  const bool whole = count == tile.elements;
  std::byte** const registers = frame.registers();
  loads_.Load(tile, whole, frame);
  for (const auto [value, slot] : absl::MakeConstSpan(code_.slot_uses.data(), code_.stored_homes)) {
    registers[value] = frame.At(slots_[slot]);
  }
  const int streamed = whole ? stores_.Redirect(tile, frame) : -1;
  for (const RegionCode::Operation& call : code_.calls) {
    loads_.PrefetchSlice(frame);
    if (call.kind == RegionCode::Operation::kGather) {
      gathers_[call.first].Fill(tile, frame, registers[call.operands[0]], registers[call.result]);
    } else {
      code_.Run(call, registers, masks_.data(), count, streamed, /*goes_on=*/true);
    }
  }
  stores_.Store(tile, frame);
  for (const Region::Check& check : region_.checks) {
    const std::byte* const failed = registers[code_.holder[check.value]];
    if (const void* first = std::memchr(failed, true, tile.elements)) {
      const int64_t element = state.first_row * row_elements_ + tile.first_element +
                              (static_cast<const std::byte*>(first) - failed);
      state.faults[worker] = std::min(state.faults[worker], Fault{check.id, element});
    }
  }
}

void RegionStep::MergeParts(const RunState& state) const {
  Tile tile;
  for (int64_t group = 0; group < tiling_.groups(); ++group) {
    tiling_.Locate(group, 0, tile);
    reducers_.ForEach(state.shared_scratch + group * parts_ * reducers_.bytes,
                      [&](const Reducer& reducer, std::byte* first) {
                        for (int64_t part = 1; part < parts_; ++part)
                          reducer.Merge(tile.kept, first + part * reducers_.bytes, first);
                        reducer.Write(tile.first_kept, tile.kept, first, state);
                      });
  }
}

}  // namespace stillgraph::internal
