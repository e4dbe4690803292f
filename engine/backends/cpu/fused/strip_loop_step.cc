#include "stillgraph/engine/backends/cpu/fused/strip_loop_step.h"

#include <algorithm>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/backends/cpu/caches.h"

namespace stillgraph::internal {
namespace {

// The strips of all the local buffers should fit L2 together.
constexpr int64_t kStripBytes = 512 << 10;
// With fewer rows, moving the halos would cost as much as the work.
constexpr int64_t kMinStripRows = 8;
// Binding goes through every strip.
constexpr int64_t kMaxStrips = 1 << 14;

}  // namespace

StripLoopStep::StripLoopStep(const RowLoop& loop, absl::Span<const StepMaker> regions)
    : loop_(loop), stages_(regions.size()), trial_runs_(regions.size()) {
  absl::flat_hash_map<int, int> local_of;
  for (int i = 0; i < loop.windows.size(); ++i) {
    Window& window = windows_.emplace_back(Window{loop.windows[i].buffer, -1});
    if (loop.strips->pitches[i] == 0) continue;
    const auto [entry, added] = local_of.try_emplace(window.buffer, locals_.size());
    if (added) locals_.push_back({i});
    window.local = entry->second;
  }
  trial_held_.resize(locals_.size());
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    for (Block& block : stage.blocks) block.step = regions[i]();
    ForEachAccess(loop.groups[i], [&](const Access& access, bool writes) {
      if (std::ranges::count(stage.windows, access.buffer) == 0)
        stage.windows.push_back(access.buffer);
      std::vector<Touch>& touches = writes ? stage.writes : stage.reads;
      const int local = windows_[access.buffer].local;
      if (local >= 0 && std::ranges::count(touches, local, &Touch::local) == 0)
        touches.push_back({local});
    });
  }
}

void StripLoopStep::BindStages(Sizer& size_of) {
  for (size_t i = 0; i < windows_.size(); ++i)
    windows_[i].stride = size_of(loop_.windows[i].strides[0]) * loop_.windows[i].width;
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    const Shape& shape = std::get<Region>(loop_.groups[i]).shape;
    const int axis = loop_.strips->axes[i];
    stage.rows = axis < 0 ? 1 : size_of(shape[axis]);
    for (Touch& touch : stage.reads) touch.rows = {};
    for (Touch& touch : stage.writes) touch.rows = {};
    ForEachAccess(loop_.groups[i], [&](const Access& access, bool writes) {
      const int local = windows_[access.buffer].local;
      if (local < 0) return;
      const int64_t pitch = size_of(loop_.strips->pitches[access.buffer]);
      std::ranges::find(writes ? stage.writes : stage.reads, local, &Touch::local)
          ->rows.Cover(RowsTouched(shape, access, axis, pitch, size_of));
    });
  }
}

ResourceUsage StripLoopStep::BindBlocks(Sizer& size_of, int64_t strip_rows, bool alone) {
  ResourceUsage usage;
  size_of.alone = alone;
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = stages_[i];
    Sizes leading(loop_.strips->axes[i] + 1, 1);
    const int64_t rows = std::min(strip_rows, stage.rows);
    constexpr int64_t kRatio = 6;  // A usual strip then needs a few calls for any part of it.
    const int64_t heights[] = {rows, DivideUp(rows, kRatio), 1};
    for (size_t k = 0; k < stage.blocks.size(); ++k) {
      Block& block = stage.blocks[k];
      block.rows = heights[k];
      if (rows == 0 || (k > 0 && heights[k - 1] == 1)) break;
      if (!leading.empty()) leading.back() = block.rows;
      size_of.block = leading;
      const ResourceUsage own = block.step->Bind(size_of);
      if (k == 0) usage.Add(own);
    }
  }
  size_of.block = {};
  size_of.alone = false;
  return usage;
}

ResourceUsage StripLoopStep::Bind(Sizer& size_of) {
  const int64_t rows = size_of(loop_.rows[0]);
  strips_ = 0;
  if (rows == 0) return {};
  BindStages(size_of);
  int64_t row_bytes = 1;
  for (Local& local : locals_) {
    local.row_bytes =
        size_of(loop_.strips->pitches[local.window]) * loop_.windows[local.window].width;
    local.capacity = 0;
    row_bytes = CappedSum(row_bytes, local.row_bytes);
  }
  const int64_t all_bytes = CappedProduct(rows, row_bytes);
  const int64_t strip_bytes = std::max(
      {FitL2(kStripBytes), CappedProduct(kMinStripRows, row_bytes), all_bytes / kMaxStrips});
  // A smaller image is still cut into a few strips for the threads.
  const int64_t for_threads = std::min<int64_t>(all_bytes / (kStripBytes / 8), 8);
  few_rows_ = rows <= kMaxHalo;
  strips_ = few_rows_ ? 1 : std::max(DivideUp(rows, strip_bytes / row_bytes), for_threads);
  strip_rows_ = DivideUp(rows, strips_);
  strips_ = DivideUp(rows, strip_rows_);

  // A thread may begin at any strip, and has nothing then.
  for (int64_t strip = 0; strip < strips_; ++strip) {
    std::ranges::fill(trial_held_, Held{});
    PlanStrip(strip, trial_held_.data(), trial_runs_.data());
    for (size_t i = 0; i < locals_.size(); ++i)
      locals_[i].capacity = std::max(locals_[i].capacity, trial_held_[i].next_stored.size());
  }
  Offsets own;
  own.Take(windows_.size() * sizeof(std::byte*));
  held_ = own.Take(locals_.size() * sizeof(Held));
  runs_ = own.Take(stages_.size() * sizeof(RowRange));
  const int64_t fixed = CappedSum(own.bytes() + std::ssize(locals_) * kCacheLine,
                                  CappedProduct(2 * loop_.strips->halo + 2, row_bytes));
  for (Local& local : locals_) local.offset = own.Take(local.capacity * local.row_bytes);
  own_bytes_ = own.bytes();

  // An arena for this image must serve any smaller one, which may be cut differently. So the
  // regions are first bound for all the rows, and both kinds of scratch are asked for, whichever is
  // used.
  ResourceUsage usage = BindBlocks(size_of, INT64_MAX, /*alone=*/!few_rows_);
  work_ = usage.work;
  if (!few_rows_) BindBlocks(size_of, strip_rows_, /*alone=*/true);
  const auto own_for = [&](int64_t bytes, bool is_used) {
    return RoundUp(std::max(CappedSum(fixed, std::min(bytes, all_bytes)), is_used ? own_bytes_ : 0),
                   kCacheLine);
  };
  usage.scratch_per_worker += own_for(strip_bytes, !few_rows_);
  usage.shared = own_for(CappedProduct(kMaxHalo, row_bytes), few_rows_);
  return usage;
}

void StripLoopStep::PlanStrip(int64_t strip, Held* held, RowRange* runs) const {
  for (Held& each : absl::MakeSpan(held, locals_.size()))
    each.needed = each.next_stored = each.next_complete = {};
  for (size_t i = stages_.size(); i-- > 0;) {
    const Stage& stage = stages_[i];
    const RowRange all{0, stage.rows};
    RowRange run;
    if (i + 1 == stages_.size()) run = all.Within({strip * strip_rows_, (strip + 1) * strip_rows_});
    for (const auto& [local, rows] : stage.writes) {
      Held& buffer = held[local];
      // A margin that mirrors its own buffer makes more rows needed as we go on. The writers that
      // we have passed do not write those, so only what is needed now ends up complete.
      if (buffer.next_complete.empty()) buffer.next_complete = buffer.needed;
      RowRange missing = buffer.needed;
      if (missing.begin >= buffer.complete.begin)
        missing.begin = std::max(missing.begin, buffer.complete.end);
      if (!missing.empty() && !rows.empty())
        run.Cover(all.Within({missing.begin - rows.end + 1, missing.end - rows.begin}));
    }
    runs[i] = run;
    if (run.empty()) continue;
    const auto of_run = [&](const RowRange& rows) {
      return rows.empty() ? rows : RowRange{rows.begin + run.begin, rows.end + run.end - 1};
    };
    for (const auto& [local, rows] : stage.writes) held[local].next_stored.Cover(of_run(rows));
    for (const auto& [local, rows] : stage.reads) {
      held[local].needed.Cover(of_run(rows));
      held[local].next_stored.Cover(of_run(rows));
    }
  }
}

void StripLoopStep::Run(const RunState& state) const {
  if (strips_ == 0) return;
  const auto forget = [&](std::byte* memory) {
    std::fill_n(reinterpret_cast<Held*>(memory + held_), locals_.size(), Held{});
  };
  if (few_rows_) {
    forget(state.shared_scratch);
    return RunStrip(0, state, state, state.shared_scratch, 0);
  }
  // What a thread holds outlasts its task, since its next is usually the next strips.
  for (int worker = 0; worker < state.pool->threads(); ++worker) forget(state.ScratchOf(worker));
  state.Share(work_, strips_, [&](int64_t begin, int64_t end, int worker) {
    std::byte* const memory = state.ScratchOf(worker);
    for (int64_t strip = begin; strip < end; ++strip) {
      RunStrip(strip, state,
               {.pool = nullptr,
                .interruption = state.interruption,
                .worker_scratch = memory + own_bytes_,
                .faults = state.faults + worker},
               memory, worker);
    }
  });
}

void StripLoopStep::RunStrip(int64_t strip, const RunState& outer, RunState inner,
                             std::byte* memory, int worker) const {
  inner.buffers = {reinterpret_cast<std::byte**>(memory), windows_.size()};
  auto* const held = reinterpret_cast<Held*>(memory + held_);
  auto* const runs = reinterpret_cast<RowRange*>(memory + runs_);
  PlanStrip(strip, held, runs);
  for (size_t i = 0; i < locals_.size(); ++i) {
    Held& buffer = held[i];
    const auto address = [&](int64_t row, const RowRange& stored) {
      return memory + locals_[i].offset + (row - stored.begin) * locals_[i].row_bytes;
    };
    if (const RowRange kept = buffer.complete.Within(buffer.needed); !kept.empty()) {
      std::memmove(address(kept.begin, buffer.next_stored), address(kept.begin, buffer.stored),
                   kept.size() * locals_[i].row_bytes);
    }
    buffer.stored = buffer.next_stored;
    buffer.complete = buffer.next_complete;
  }

  for (size_t i = 0; i < stages_.size(); ++i) {
    if (runs[i].empty()) continue;
    if (outer.interruption.happened()) return;
    const StepTimer timer(outer.log, i, worker);
    const auto run_from = [&](const Block& block, int64_t row) {
      for (const int index : stages_[i].windows) {
        const auto [buffer, local, stride] = windows_[index];
        // A window begins at the buffer's row 0, which a strip's memory seldom has.
        inner.buffers[index] = local < 0
                                   ? outer.buffers[buffer] + row * stride
                                   : memory + (locals_[local].offset + row * stride -
                                               held[local].stored.begin * locals_[local].row_bytes);
      }
      block.step->Run(inner);
    };
    const auto [begin, end] = runs[i];
    int64_t row = begin;
    for (const Block& block : stages_[i].blocks) {
      for (; row < end && row + block.rows <= end; row += block.rows) run_from(block, row);
      // Computing a few rows again is cheaper than a call for each of the rest.
      if (row < end && 2 * (end - row) >= block.rows && end - block.rows >= begin) {
        run_from(block, end - block.rows);
        break;
      }
    }
  }
}

}  // namespace stillgraph::internal
