// The composite "histogram": from ids [images, pixels, channels], the i64 counts
// [images, channels, bins]. An id beyond the bins is not counted.
#include <algorithm>
#include <atomic>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// Neighbouring ids go to different tables, since an increment waits for the last one of its bin and
// neighbours in an image are often equal. Each table has a spare last bin for the ids beyond.
template <class T, int kTables>
void CountIds(const void* from, int64_t count, uint32_t* tables, int64_t pitch) {
  const T* ids = static_cast<const T*>(from);
  const auto bin = [&](T id) -> uint64_t {
    return sizeof(T) == 1 ? id : std::min<uint64_t>(id, pitch - 1);
  };
  for (; count >= kTables; count -= kTables, ids += kTables) {
#pragma GCC unroll 4
    for (int k = 0; k < kTables; ++k) ++tables[k * pitch + bin(ids[k])];
  }
  for (int k = 0; k < count; ++k) ++tables[k * pitch + bin(ids[k])];
}

class HistogramStep : public Step {
 public:
  explicit HistogramStep(const KernelCall& call) : ids_(call.inputs[0]), result_(call.result) {}

  ResourceUsage Bind(Sizer& size_of) override {
    ids_.Bind(size_of);
    result_.Bind(size_of);
    const int64_t channels = ids_.sizes[2], bins = result_.sizes[2];
    pitch_ = std::max<int64_t>(bins, ids_.width == 1 ? 256 : 0) + 1;
    tables_ = channels == 3 ? 3 : 4;
    kernel_ = VisitWidth(ids_.width,
                         [&]<class T>() { return tables_ == 3 ? CountIds<T, 3> : CountIds<T, 4>; });
    // Enough pixels to repay clearing and adding up the tables.
    block_pixels_ = std::max<int64_t>(1 << 16, 8 * pitch_);
    work_ = CappedProduct(CountOf(ids_.sizes), 16);
    return {.scratch_per_worker = 4 * pitch_ * int64_t{sizeof(uint32_t)}, .work = work_};
  }

  void Run(const RunState& state) const override {
    const int64_t pixels = ids_.sizes[1], channels = ids_.sizes[2], bins = result_.sizes[2];
    std::fill_n(result_.At<int64_t>(state), CountOf(result_.sizes), 0);
    if (work_ == 0) return;
    const int64_t blocks = ids_.sizes[0] * DivideUp(pixels, block_pixels_);
    state.Share(work_, blocks, [&](int64_t begin, int64_t end, int worker) {
      auto* const tables = reinterpret_cast<uint32_t*>(state.ScratchOf(worker));
      for (int64_t block = begin; block < end; ++block) {
        BlockIndex index(block);
        const auto [first, count] = index.Take(pixels, block_pixels_);
        const int64_t image = index.Take(ids_.sizes[0], 1).first;
        std::fill_n(tables, tables_ * pitch_, 0);
        kernel_(ids_.At(state, (image * pixels + first) * channels), count * channels, tables,
                pitch_);
        for (int64_t channel = 0; channel < channels; ++channel) {
          int64_t* const counts = result_.At<int64_t>(state, (image * channels + channel) * bins);
          for (int64_t bin = 0; bin < bins; ++bin) {
            int64_t found = 0;
            for (int64_t k = channel; k < tables_; k += channels) found += tables[k * pitch_ + bin];
            if (found != 0)
              std::atomic_ref(counts[bin]).fetch_add(found, std::memory_order_relaxed);
          }
        }
      }
    });
  }

 private:
  BoundOperand ids_, result_;
  decltype(&CountIds<uint8_t, 4>) kernel_ = nullptr;
  int64_t pitch_ = 0, tables_ = 0, block_pixels_ = 0, work_ = 0;
};

}  // namespace

absl::StatusOr<StepMaker> CompileHistogram(CompositeCall& use) {
  return [&call = use.call] { return std::make_unique<HistogramStep>(call); };
}

}  // namespace stillgraph::internal
