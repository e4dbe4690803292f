#include "stillgraph/engine/backends/cpu/fused/region_step.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_order.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The budget for all the live values of a tile, in an L1 cache of 32 KiB.
constexpr int64_t kTileBytes = 24 << 10;
// With at most one kernel, nothing is read twice, so a tile need not fit L1.
constexpr int64_t kLargeTileBytes = 8 * kTileBytes;
// A reduction with few results is split into about this many units of work.
constexpr int64_t kUnitsPerThread = 12;
constexpr int64_t kMinElementsPerUnit = 1 << 14;

std::vector<Reducer> TotalsOf(const RegionCode& code) {
  const AxisSet all = AllAxes(code.region->shape.size());
  return all == code.region->reduced_axes ? std::vector<Reducer>() : Reducer::ForRegion(code, all);
}

}  // namespace

RegionStep::RegionStep(const RegionCode& code, const std::vector<bool>& is_output, int threads)
    : code_(code),
      region_(*code.region),
      loads_(code),
      stores_(code, is_output),
      reducers_(Reducer::ForRegion(code, region_.reduced_axes)),
      totals_(TotalsOf(code)),
      rounds_(std::ranges::any_of(reducers_.list, &Reducer::rounds)),
      threads_(threads),
      slots_(code.slot_widths.size()),
      masks_(code.masks) {
  gathers_.reserve(region_.gathers.size());
  for (size_t i = 0; i < region_.gathers.size(); ++i) {
    TileGather& gather = gathers_.emplace_back(region_.gathers[i], code.index_dtypes[i]);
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
  Sizes reduced_sizes;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    Contains(reduced, axis) ? reduced_sizes.push_back(sizes[axis]) : void(kept_ *= sizes[axis]);
  }
  if (elements_ == 0) return {};
  terms_ = CountOf(reduced_sizes);
  part_length_ = rounds_ ? ChunkLength(reduced_sizes) : terms_;

  for (TileGather& gather : gathers_) gather.Bind(size_of);
  for (TileAccess* access : accesses_) access->BindStrides(size_of);
  MergeAxes(sizes, reduced, strides_);
  aliases_feed_ = region_.only_packs && sizes.size() == 1 && strides_[0]->front() == 1;
  bytes_per_element_ = std::max<int64_t>(
      1, std::reduce(code_.slot_widths.begin(), code_.slot_widths.end(), loads_.BytesPerElement()));
  work_ = CappedProduct(elements_, bytes_per_element_ + code_.work);
  TileNeeds needs = Needs(sizes, reduced, size_of.alone);
  needs.in_order |= !reducers_.list.empty() && reduced == 0;
  tiling_ = ChooseTiling(std::move(sizes), reduced, accesses_, needs);
  tiling_.Locate(0, first_tile_);
  for (TileAccess* access : accesses_) access->BindTiling(tiling_);
  CutIntoParts(size_of.alone);
  return LayOutScratch(CountOf(size_of(region_.shape)), size_of.alone);
}

// How many units of work the region repays.
int64_t RegionStep::Units(bool alone) const {
  return alone
             ? 1
             : std::clamp<int64_t>(elements_ / kMinElementsPerUnit, 1, kUnitsPerThread * threads_);
}

int64_t RegionStep::TileBytes() const {
  constexpr int64_t kMany = 1 << 20;
  // A Concat of many pieces would otherwise take each in runs too short for the prefetcher.
  const int64_t accesses = std::ssize(accesses_);
  const bool joins_many = Kernels() == 0 && accesses >= 8 && elements_ >= kMany / accesses;
  const bool is_one_kernel = Kernels() == 1 && code_.stored_uses <= 1 && elements_ >= kMany;
  // Nor need a fold's terms, each of which has to be located for every tile.
  constexpr int64_t kFoldedElements = 2048;
  return std::max(joins_many || is_one_kernel ? kLargeTileBytes : 0,
                  FitL1(kTileBytes) + kFoldedElements * code_.folded_bytes);
}

TileNeeds RegionStep::Needs(const Sizes& sizes, AxisSet reduced, bool alone) const {
  // A tile that is copied is read twice.
  const bool has_gaps = std::ranges::any_of(
      strides_, [](const Sizes* list) { return list->back() != 0 && list->back() != 1; });
  const bool copies = has_gaps || std::ranges::any_of(strides_, [&](const Sizes* list) {
                        return sizes.size() > 1 && list->rbegin()[1] != list->back() * sizes.back();
                      });
  TileNeeds needs{.limits = {.kept = INT64_MAX,
                             .multiple = kMaxVectorBytes,
                             .chunk = part_length_ < terms_ ? part_length_ : 0},
                  .in_order = !region_.checks.empty() || !totals_.list.empty()};
  Tiling::Limits& limits = needs.limits;
  for (const Reducer& reducer : reducers_.list) {
    limits.multiple = std::lcm(limits.multiple, reducer.block());
    limits.kept = std::min(limits.kept, reducer.MaxKept(terms_));
    needs.short_row = std::max(needs.short_row, reducer.short_row(sizes.back() >= terms_));
  }
  const int64_t bytes =
      copies || (Contains(reduced, sizes.size() - 1) ? sizes.back() : terms_) < needs.short_row
          ? FitL1(kTileBytes)
          : TileBytes();
  limits.elements = std::max(bytes / bytes_per_element_, kMaxVectorBytes);
  if (limits.multiple > limits.elements) limits.multiple = kMaxVectorBytes;
  if (OnlyReducesLoad() && rounds_)
    needs.unbuffered_elements = kLargeTileBytes / bytes_per_element_;
  if (reducers_.list.empty() && gathers_.empty() && Kernels() > 0 && !has_gaps)
    needs.unbuffered_elements = std::max(TileBytes() / bytes_per_element_, limits.elements);
  if (rounds_) {
    // The chunks are fixed, so if they are too few for the threads, the results are shared out.
    constexpr int64_t kMinKept = 64;
    const int64_t groups =
        DivideUp(std::min<int64_t>(Units(alone), threads_), DivideUp(terms_, part_length_));
    limits.kept = std::min(limits.kept, RoundUp(DivideUp(kept_, groups), kMinKept));
  }
  return needs;
}

void RegionStep::CutIntoParts(bool alone) {
  const int64_t groups = tiling_.groups(), wanted = Units(alone);
  if (!rounds_ && wanted > groups)
    part_length_ = tiling_.RoundPart(DivideUp(terms_, wanted / groups));
  parts_ = DivideUp(terms_, part_length_);
  shares_parts_ = parts_ > 1 && wanted > groups;
  units_ = shares_parts_ ? groups * parts_ : groups;
  batches_ = std::min(wanted, units_);
}

ResourceUsage RegionStep::LayOutScratch(int64_t all_elements, bool alone) {
  const int64_t capacity = RoundUp(first_tile_.elements, code_.granule);
  Offsets frame;
  frame.Take(region_.body.size() * sizeof(std::byte*));
  loads_.Bind(elements_, Kernels(), capacity, frame, absl::MakeSpan(masks_));
  for (size_t i = 0; i < slots_.size(); ++i) {
    const int width = code_.slot_widths[i];
    slots_[i] = frame.Take(width == 0 ? kMaxChainBlockBytes : capacity * width);
  }
  stores_.Bind(all_elements, loads_.BytesPerElement());
  loads_.GatherIntoStores(stores_);
  aligned_ = tiling_.makes_lines() ? stores_.StreamedByKernel() : nullptr;
  reducers_.Bind(first_tile_.kept, first_tile_.reduced, terms_, tiling_.ends_reduced(), frame);
  totals_.Bind(1, 1, 1, /*ends_reduced=*/true, frame);

  row_stride_ = 0;
  if (OnlyReducesLoad() && !tiling_.ends_reduced() && first_tile_.reduced > 1 &&
      first_tile_.kept >= kSumLanes) {
    const TileAccess& load = loads_.access(0);
    if (load.tile_rank() == 2 && load.strides().back() == 1) row_stride_ = load.tile_strides()[0];
  }
  if (row_stride_ != 0) loads_.LeaveInPlace(0);

  // A smaller region may need a larger frame than this one does. The bounds below cover it, so that
  // scratch never falls as sizes grow.
  int64_t widths = std::reduce(code_.slot_widths.begin(), code_.slot_widths.end());
  for (const TileAccess& load : loads_.accesses()) widths += load.width();
  const int64_t tile_bytes = OnlyReducesLoad() && rounds_ ? kLargeTileBytes : TileBytes();
  const int64_t tiles =
      std::min(CappedProduct(elements_, widths), tile_bytes) + kMaxVectorBytes * widths;
  const int64_t tables = region_.body.size() * sizeof(std::byte*) +
                         (2 * code_.loads.size() + slots_.size() + 3) * kCacheLine +
                         std::ranges::count(code_.slot_widths, 0) * kMaxChainBlockBytes;
  const int64_t states = reducers_.MaxFrameBytes(kept_) + totals_.MaxFrameBytes(1);
  int64_t parts = Units(alone) == 1 ? 0 : Units(alone) * reducers_.MaxSettledBytes(kept_);
  if (rounds_) {
    // Each chunk of each result has a partial sum in every array. That takes 8 bytes, or twice that
    // if the last group is nearly empty, and up to a cache line of padding.
    constexpr int64_t kMaxBytes = 2 * sizeof(double) + kCacheLine;
    parts = std::min(parts * kMaxChunks,
                     CappedProduct(elements_ / kMinChunkLength, reducers_.arrays * kMaxBytes));
  }
  return {.scratch_per_worker = std::max(frame.bytes(), tables + tiles + states),
          .shared = parts + Units(alone) * totals_.MaxSettledBytes(1),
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
    RunElementwise(first_tile_, BeginFrame(state, 0), state, 0);
    return stores_.End();
  }
  if (!totals_.list.empty()) {
    RunWithTotals(state);
  } else {
    state.Share(work_, units_, [&](int64_t begin, int64_t end, int worker) {
      const Frame frame = BeginFrame(state, worker);
      for (int64_t unit = begin; unit < end; ++unit) RunUnit(unit, frame, state, worker);
      stores_.End();
    });
  }
  if (shares_parts_ && !state.interruption.happened()) MergeParts(state);
}

Frame RegionStep::BeginFrame(const RunState& state, int worker) const {
  const Frame frame{state.ScratchOf(worker), state.buffers};
  for (const RegionCode::Literal& literal : code_.literals) {
    frame.registers()[literal.value] = const_cast<std::byte*>(literal.splat.data());
  }
  for (const auto [value, slot] : absl::MakeConstSpan(code_.slot_uses).subspan(code_.stored_uses)) {
    frame.registers()[value] = frame.At(slots_[slot]);
  }
  loads_.Begin(frame);
  return frame;
}

void RegionStep::RunWithTotals(const RunState& state) const {
  constexpr Part kAll = {.kept = 1};
  std::byte* const memory =
      reducers_.Settled(state.shared_scratch, shares_parts_ ? units_ : 0).first;
  state.Share(work_, batches_, [&](int64_t begin, int64_t end, int worker) {
    const Frame frame = BeginFrame(state, worker);
    for (int64_t batch = begin; batch < end; ++batch) {
      const AccumulatorArrays of_unit = totals_.Working(frame),
                              of_batch = totals_.Settled(memory, batch);
      for (const Reducer& reducer : totals_.list) reducer.Reset(kAll, of_batch);
      // Only within a unit do positions come in order, as the kernels need them to.
      for (int64_t unit = Cut(units_, batch, batches_); unit < Cut(units_, batch + 1, batches_);
           ++unit) {
        if (unit % 64 == 63 && state.interruption.Poll()) break;
        for (const Reducer& reducer : totals_.list) reducer.Reset(kAll, of_unit);
        RunUnit(unit, frame, state, worker);
        for (const Reducer& reducer : totals_.list) reducer.Merge(1, of_unit, of_batch);
      }
    }
    stores_.End();
  });
  if (state.interruption.happened()) return;
  for (const Reducer& reducer : totals_.list) {
    for (int64_t batch = 1; batch < batches_; ++batch)
      reducer.Merge(1, totals_.Settled(memory, batch), totals_.Settled(memory));
    reducer.Write(0, 1, totals_.Settled(memory), state);
  }
}

void RegionStep::RunUnit(int64_t unit, const Frame& frame, const RunState& state,
                         int worker) const {
  Tile tile;
  if (reducers_.list.empty()) {
    tiling_.Locate(unit, tile);
    if (aligned_ != nullptr) return RunAligned(tile, frame, state, worker);
    return RunElementwise(tile, frame, state, worker);
  }
  const AccumulatorArrays working = reducers_.Working(frame);
  if (shares_parts_) {
    RunPart(unit / parts_, unit % parts_, tile, frame, state, worker);
    for (const Reducer& reducer : reducers_.list)
      reducer.Copy(tile.kept, working, reducers_.Settled(state.shared_scratch, unit));
    return;
  }
  const AccumulatorArrays results =
      parts_ == 1 ? working : reducers_.Settled(frame.At(reducers_.settled));
  for (int64_t part = 0; part < parts_; ++part) {
    if (part > 0 && state.interruption.Poll()) return;
    RunPart(unit, part, tile, frame, state, worker);
    if (parts_ == 1) break;
    for (const Reducer& reducer : reducers_.list)
      part == 0 ? reducer.Copy(tile.kept, working, results)
                : reducer.Merge(tile.kept, working, results);
  }
  for (const Reducer& reducer : reducers_.list)
    reducer.Write(tile.first_kept, tile.kept, results, state);
}

void RegionStep::RunPart(int64_t group, int64_t index, Tile& tile, const Frame& frame,
                         const RunState& state, int worker) const {
  const auto elements_of = [&](const Reducer& reducer) {
    loads_.PrefetchSlice(frame);
    return frame.registers()[reducer.value()];
  };
  const int64_t begin = index * part_length_, end = std::min(terms_, begin + part_length_);
  tiling_.Locate(group, tile, begin, end);
  const int64_t stride = row_stride_ != 0 ? row_stride_ : tile.kept;
  const Part part{tile.kept, begin, end, tile.reduced == end - begin, stride != tile.kept};
  const AccumulatorArrays working = reducers_.Working(frame);
  for (const Reducer& reducer : reducers_.list) reducer.Reset(part, working);
  for (int64_t tiles = 1;; ++tiles) {
    RunTile(tile, frame, state, worker);
    for (const Reducer& reducer : reducers_.list)
      reducer.Add(part, {elements_of(reducer), tile.first_reduced, tile.reduced, stride}, working);
    for (const Reducer& reducer : totals_.list)
      reducer.Add({.kept = 1}, {elements_of(reducer), tile.first_element, tile.elements},
                  totals_.Working(frame));
    const int64_t next = tile.first_reduced + tile.reduced;
    if (next == end || (tiles % 64 == 0 && state.interruption.Poll())) break;
    tiling_.Locate(group, tile, next, end);
  }
  for (const Reducer& reducer : reducers_.list) reducer.Settle(part, working);
}

void RegionStep::RunElementwise(const Tile& tile, const Frame& frame, const RunState& state,
                                int worker) const {
  // A long ragged line is run as two tiles. The first has whole blocks for a chain. The second
  // overlaps it to have whole granules and need no copy, which is safe because no region stores
  // over what it loads. After non-temporal stores an overlap is slow, so it then takes only the
  // rest.
  constexpr int64_t kBlock = kMaxChainBlockBytes / sizeof(float);
  const bool is_ragged = (tile.elements & (code_.granule - 1)) != 0;
  if (!is_ragged || tile.elements < kBlock || !tiling_.makes_lines())
    return RunTile(tile, frame, state, worker);
  const int64_t rest = tile.elements % (stores_.streams() ? code_.granule : kBlock);
  const int64_t last =
      stores_.streams() ? rest : std::max<int64_t>(std::bit_ceil<uint64_t>(rest), code_.granule);
  RunTile(tiling_.PartOfLine(tile, 0, tile.elements - rest), frame, state, worker);
  RunTile(tiling_.PartOfLine(tile, tile.elements - last, last), frame, state, worker);
}

// A kernel can stream only to aligned memory, which a caller's array often is not. So all tiles of
// a row move along by a few elements, and the first also takes those that this leaves.
void RegionStep::RunAligned(const Tile& tile, const Frame& frame, const RunState& state,
                            int worker) const {
  const int64_t column = tile.start[tiling_.split_axis()], left = tiling_.sizes().back() - column;
  const auto row =
      reinterpret_cast<uintptr_t>(aligned_->Locate(tiling_.PartOfLine(tile, -column, 1), frame));
  const int64_t shift = std::min<int64_t>(-row % kMaxVectorBytes / aligned_->width(), left);
  if (column == 0 && shift > 0) RunTile(tiling_.PartOfLine(tile, 0, shift), frame, state, worker);
  if (shift < left)
    RunElementwise(tiling_.PartOfLine(tile, shift, std::min(tile.elements, left - shift)), frame,
                   state, worker);
}

void RegionStep::RunTile(const Tile& tile, const Frame& frame, const RunState& state,
                         int worker) const {
  // The kernels work in whole granules. They would run past the end of any other tile, so that goes
  // through the slots.
  const size_t count = (tile.elements + code_.granule - 1) & -code_.granule;
  const bool whole = count == tile.elements;
  std::byte** const registers = frame.registers();
  loads_.Load(tile, count, frame);
  for (const auto [value, slot] : absl::MakeConstSpan(code_.slot_uses.data(), code_.stored_uses)) {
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
    tiling_.Locate(group, tile);
    const auto of_part = [&](int64_t part) {
      return reducers_.Settled(state.shared_scratch, group * parts_ + part);
    };
    for (const Reducer& reducer : reducers_.list) {
      for (int64_t part = 1; part < parts_; ++part)
        reducer.Merge(tile.kept, of_part(part), of_part(0));
      reducer.Write(tile.first_kept, tile.kept, of_part(0), state);
    }
  }
}

}  // namespace stillgraph::internal
