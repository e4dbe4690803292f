// The composites "max_pool" and "sum_pool". They see x as [outer, height, width, inner], so one
// kernel serves any layout. A block first pools down its columns, into padded lines that stay in
// L1, and then along those lines.
#include <algorithm>
#include <cmath>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class PoolStep : public Step {
 public:
  PoolStep(const KernelCall& call, const prim::Composite& pool, bool sums)
      : x_(call.inputs[0]),
        result_(call.result),
        first_axis_(pool.Get<int64_t>("axis")),
        end_axis_(first_axis_ + std::ssize(pool.Get<Sizes>("size"))),
        combine_(sums ? FindWindowKernels().sum_pool : FindWindowKernels().max_pool),
        margin_(sums ? 0 : -INFINITY) {
    const auto along = [&](int axis) {
      const auto of = [&](std::string_view name, int64_t missing) {
        return TripleOf(pool.Get<Sizes>(name), missing)[axis];
      };
      return Axis{of("size", 1), of("stride", 1), of("dilation", 1), of("before", 0)};
    };
    down_ = along(1);
    across_ = along(2);
  }

  ResourceUsage Bind(Sizer& size_of) override {
    x_.Bind(size_of);
    result_.Bind(size_of);
    blocks_ = 0;
    if (CountOf(result_.sizes) == 0) return {};
    const absl::Span<const int64_t> from = x_.sizes, to = result_.sizes;
    inner_ = CountOf(to.subspan(end_axis_));
    across_.from = from[end_axis_ - 1];
    across_.to = to[end_axis_ - 1];
    down_.from = CountOf(from.subspan(first_axis_, end_axis_ - 1 - first_axis_));
    down_.to = CountOf(to.subspan(first_axis_, end_axis_ - 1 - first_axis_));
    lines_ = CountOf(to.first(end_axis_ - 1));
    // With one axis, all the lines can pass for the rows of one image, and so go in one call.
    if (end_axis_ == first_axis_ + 1) down_.from = down_.to = lines_;

    // A block has at least a few windows, so that few columns are pooled twice.
    const int64_t min_span = across_.Span(std::min<int64_t>(across_.to, 8));
    block_inner_ = std::min(inner_, std::max<int64_t>(kLineFloats / min_span & -16, 16));
    const int64_t room = std::max(kLineFloats / block_inner_, across_.Span(1));
    block_columns_ = EvenBlock(across_.to, (room - across_.Span(1)) / across_.stride + 1, 1);
    const int64_t line_floats = across_.Span(block_columns_) * block_inner_;
    block_lines_ = std::max<int64_t>(kLineFloats / line_floats, 1);
    blocks_ = DivideUp(lines_, block_lines_) * DivideUp(across_.to, block_columns_) *
              DivideUp(inner_, block_inner_);
    work_ = CappedProduct(CountOf(x_.sizes) + CountOf(result_.sizes), 4 + down_.size);
    return {.scratch_per_worker = 2 * BufferFloats() * int64_t{sizeof(float)}, .work = work_};
  }

  void Run(const RunState& state) const override {
    if (blocks_ == 0) return;
    state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int worker) {
      auto* const buffer = reinterpret_cast<float*>(state.ScratchOf(worker));
      // The taps that fall above or below x read this line.
      float* const margins = buffer + BufferFloats();
      if (down_.before > 0 || down_.Span(down_.to) - down_.before > down_.from)
        std::fill_n(margins, across_.Span(block_columns_) * block_inner_, margin_);
      for (int64_t block = begin; block < end; ++block)
        RunBlock(BlockIndex(block), state, buffer, margins);
    });
  }

 private:
  static constexpr int64_t kLineFloats = 4096;

  struct Axis {
    // How many positions `count` windows reach over.
    int64_t Span(int64_t count) const { return (count - 1) * stride + (size - 1) * dilation + 1; }

    int64_t size, stride, dilation, before;
    int64_t from = 0, to = 0;
  };

  int64_t BufferFloats() const { return std::max(kLineFloats, 16 * across_.Span(1)); }

  void RunBlock(BlockIndex index, const RunState& state, float* buffer,
                const float* margins) const {
    const auto [channel, inner] = index.Take(inner_, block_inner_);
    const auto [column, columns] = index.Take(across_.to, block_columns_);
    const auto [first_line, lines] = index.Take(lines_, block_lines_);
    const int64_t left = column * across_.stride - across_.before, span = across_.Span(columns);
    const int64_t low = std::clamp<int64_t>(-left, 0, span);
    const int64_t high = std::clamp<int64_t>(across_.from - left, low, span);
    const int64_t pitch = span * inner;
    const bool whole = inner == inner_;

    if (low > 0) Fill(buffer, lines, low * inner, pitch);
    if (high < span) Fill(buffer + high * inner, lines, (span - high) * inner, pitch);
    const float* taps[PoolCall::kMaxTaps];
    int64_t image = first_line / down_.to, y = first_line % down_.to;
    for (int64_t line = 0; line < lines && low < high;) {
      const int64_t top = y * down_.stride - down_.before;
      // Lines whose taps are all inside x are evenly spaced, and go in one call.
      const int64_t below = down_.from - top - down_.Span(1);
      const int64_t count = whole && top >= 0 && below >= 0
                                ? std::min({below / down_.stride + 1, down_.to - y, lines - line})
                                : 1;
      bool has_margins = false;
      for (int64_t tap = 0; tap < down_.size; ++tap) {
        const int64_t row = top + tap * down_.dilation;
        const bool inside = row >= 0 && row < down_.from;
        has_margins |= !inside;
        taps[tap] =
            !inside ? margins
                    : x_.At<float>(
                          state, ((image * down_.from + row) * across_.from + left + low) * inner_ +
                                     channel);
      }
      float* const to = buffer + line * pitch + low * inner;
      if (whole) {
        combine_({taps, down_.size, count, (high - low) * inner,
                  down_.stride * across_.from * inner, to, pitch});
      } else if (!has_margins) {
        combine_({taps, down_.size, high - low, inner, inner_, to, inner});
      } else {
        for (int64_t i = 0; i < high - low; ++i) {
          for (int64_t tap = 0; tap < down_.size && i > 0; ++tap)
            taps[tap] += taps[tap] == margins ? 0 : inner_;
          combine_({taps, down_.size, 1, inner, 0, to + i * inner, 0});
        }
      }
      line += count;
      y += count;
      if (y < down_.to) continue;
      y = 0;
      ++image;
    }

    const int64_t result_pitch = across_.to * inner_;
    float* const result =
        result_.At<float>(state, first_line * result_pitch + column * inner_ + channel);
    const auto point_taps = [&](int64_t line) {
      for (int64_t tap = 0; tap < across_.size; ++tap)
        taps[tap] = buffer + line * pitch + tap * across_.dilation * inner;
    };
    point_taps(0);
    if (whole && across_.stride == 1)
      return combine_({taps, across_.size, lines, columns * inner, pitch, result, result_pitch});
    if (inner_ == 1) {
      // The windows at every position fill the vectors, and then the wanted ones are picked out.
      combine_({taps, across_.size, 1, lines * pitch - across_.Span(1) + 1, 0, buffer, 0});
      return moves_.copy_plane(buffer, result,
                               {lines, columns, {pitch, across_.stride}, {result_pitch, 1}});
    }
    for (int64_t line = 0; line < lines; ++line) {
      point_taps(line);
      combine_({taps, across_.size, columns, inner, across_.stride * inner,
                result + line * result_pitch, inner_});
    }
  }

  void Fill(float* first, int64_t rows, int64_t columns, int64_t pitch) const {
    moves_.copy_plane(&margin_, first, {rows, columns, {0, 0}, {pitch, 1}});
  }

  BoundOperand x_, result_;
  const int64_t first_axis_, end_axis_;
  void (*const combine_)(const PoolCall&);
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));
  const float margin_;
  Axis down_, across_;
  int64_t lines_ = 0, inner_ = 0;  // A line is a row of the result, in any image.
  int64_t block_lines_ = 0, block_columns_ = 0, block_inner_ = 0, blocks_ = 0, work_ = 0;
};

StepMaker MakerOf(const CompositeCall& use, bool sums) {
  return [&call = use.call, &pool = use.composite, sums] {
    return std::make_unique<PoolStep>(call, pool, sums);
  };
}

}  // namespace

absl::StatusOr<StepMaker> CompileMaxPool(CompositeCall& use) { return MakerOf(use, false); }
absl::StatusOr<StepMaker> CompileSumPool(CompositeCall& use) { return MakerOf(use, true); }

}  // namespace stillgraph::internal
