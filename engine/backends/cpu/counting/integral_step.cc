// The composite "integral": from u8 or u16 [images, height, width, channels], the sums above and to
// the left of each corner of a pixel, in 32 or 64 bits, which wrap.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/kernels/image_kernels.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class IntegralStep : public Step {
 public:
  explicit IntegralStep(const KernelCall& call)
      : x_(call.inputs[0]),
        result_(call.result),
        kernels_(FindIntegralKernels(x_.width, result_.width)) {}

  ResourceUsage Bind(Sizer& size_of) override {
    x_.Bind(size_of);
    result_.Bind(size_of);
    channels_ = x_.sizes[3];
    length_ = x_.sizes[2] * channels_;
    work_ = CappedProduct(CountOf(result_.sizes), 2 * result_.width);
    return {.work = work_};
  }

  // A row needs the one above. So that threads can take bands of rows, the last row of each band is
  // found first, from the sums of the band's columns.
  void Run(const RunState& state) const override {
    constexpr int64_t kBandRows = 64;
    const int64_t images = x_.sizes[0], height = x_.sizes[1];
    const bool shares = state.pool != nullptr && state.pool->TasksFor(work_, height) > 1;
    const int64_t band_rows = shares ? kBandRows : height, bands = DivideUp(height, band_rows);
    const auto for_each_band = [&](int64_t work, const auto& visit) {
      state.Share(work, images * bands, [&](int64_t begin, int64_t end, int) {
        for (int64_t band = begin; band < end; ++band)
          visit(band / bands, BlockIndex(band).Take(height, band_rows));
      });
    };
    const int64_t row_bytes = (length_ + channels_) * result_.width;
    for (int64_t image = 0; image < images; ++image)
      std::memset(RowOf(state, image, 0), 0, row_bytes);
    if (bands > 1) {
      for_each_band(work_ / 4, [&](int64_t image, Range rows) {
        kernels_.sum_columns(PixelsOf(state, image, rows.first), rows.count, length_,
                             SumsOf(state, image, rows.first + rows.count));
      });
      for (int64_t band = 0; band < images * bands && !state.interruption.Poll(); ++band) {
        const auto [first, count] = BlockIndex(band).Take(height, band_rows);
        std::byte* const sums = SumsOf(state, band / bands, first + count);
        kernels_.add_sums({sums, SumsOf(state, band / bands, first), sums, length_, channels_});
      }
    }
    const int64_t rows_between_polls = DivideUp(kElementsBetweenPolls, length_);
    for_each_band(work_, [&](int64_t image, Range rows) {
      for (int64_t i = 0, row = rows.first; i < rows.count; ++i, ++row) {
        if ((i + 1) % rows_between_polls == 0 && state.interruption.Poll()) return;
        std::memset(RowOf(state, image, row + 1), 0, channels_ * result_.width);
        if (bands > 1 && i + 1 == rows.count) return;
        kernels_.add_pixels({PixelsOf(state, image, row), SumsOf(state, image, row),
                             SumsOf(state, image, row + 1), length_, channels_});
      }
    });
  }

 private:
  const std::byte* PixelsOf(const RunState& state, int64_t image, int64_t row) const {
    return x_.At(state, (image * x_.sizes[1] + row) * length_);
  }
  std::byte* RowOf(const RunState& state, int64_t image, int64_t row) const {
    return result_.At(state, (image * result_.sizes[1] + row) * (length_ + channels_));
  }
  // A row of the result, after its first corner.
  std::byte* SumsOf(const RunState& state, int64_t image, int64_t row) const {
    return RowOf(state, image, row) + channels_ * result_.width;
  }

  BoundOperand x_, result_;
  const IntegralKernels kernels_;
  int64_t channels_ = 0, length_ = 0, work_ = 0;
};

}  // namespace

absl::StatusOr<StepMaker> CompileIntegral(CompositeCall& use) {
  return [&call = use.call] { return std::make_unique<IntegralStep>(call); };
}

}  // namespace stillgraph::internal
