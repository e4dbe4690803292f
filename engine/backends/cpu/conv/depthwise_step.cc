#include "stillgraph/engine/backends/cpu/conv/depthwise_step.h"

#include <algorithm>
#include <array>

#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kMaxRows = 8, kMaxColumns = 16 * SlidingBlock::kPixels, kMaxChannels = 256;

// The kernel reads the padding from here.
alignas(kCacheLine) constexpr std::array<float, kMaxChannels> kZeros = {};

}  // namespace

bool DepthwiseStep::Suits(const ConvForm& form) {
  constexpr int64_t kMaxTaps = 64, kMaxStep = 4;  // These bound a block's table of pixels.
  return ConvPanels(form, form.filters).kind == ConvBlock::kDepthwise && form.axes <= 2 &&
         form.taps[2] > 1 && std::ranges::max(form.taps) <= kMaxTaps &&
         std::max(form.stride[1], std::ranges::max(form.dilation)) <= kMaxStep &&
         (form.stride[2] == 1 || (form.stride[2] == 2 && form.dilation[2] == 1));
}

DepthwiseStep::DepthwiseStep(const KernelCall& call, const ConvForm& form, const float* packed,
                             const RegionCode* epilogue)
    : x_(call.inputs[0]),
      result_(call.result),
      form_(form),
      panels_(form, form.filters),
      packed_(packed),
      epilogue_(epilogue) {}

ResourceUsage DepthwiseStep::Bind(Sizer& size_of) {
  x_.Bind(size_of);
  result_.Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  blocks_ = 0;
  const int64_t elements = CountOf(result_.sizes), height = sizes_.to[1], width = sizes_.to[2];
  if (elements == 0) return {};
  // A block's results should still be in L1 or L2 for the epilogue.
  constexpr int64_t kBlockFloats = 16 << 10, kMinBlocks = 8;
  const int64_t tile = SlidingBlock::kPixels * form_.dilation[2];
  block_channels_ = sizes_.channels <= kMaxChannels ? sizes_.channels : kMaxChannels / 2;
  const int64_t pixels = std::min(kBlockFloats, elements / kMinBlocks) / block_channels_;
  block_columns_ = EvenBlock(
      width, std::clamp(pixels / std::min<int64_t>(height, 4), 2 * tile, kMaxColumns) / tile * tile,
      tile);
  block_rows_ = EvenBlock(height, std::clamp<int64_t>(pixels / block_columns_, 2, kMaxRows), 1);
  blocks_ = sizes_.batch * DivideUp(height, block_rows_) * DivideUp(width, block_columns_) *
            DivideUp(sizes_.channels, block_channels_);
  work_ = CappedProduct(
      elements, form_.depth() / kMultiplyAddsPerByte + 2 * sizeof(float) + epilogue_.Bind(size_of));
  return {.scratch_per_worker = Span(1, kMaxRows) * Span(2, kMaxColumns) * int64_t{sizeof(float*)},
          .work = work_};
}

void DepthwiseStep::Run(const RunState& state) const {
  if (blocks_ == 0) return;
  state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t block = begin; block < end; ++block)
      RunBlock(BlockIndex(block), state, state.ScratchOf(worker));
  });
}

void DepthwiseStep::RunBlock(BlockIndex index, const RunState& state, std::byte* scratch) const {
  const int64_t height = sizes_.to[1], width = sizes_.to[2], all = sizes_.channels;
  const Range channels = index.Take(all, block_channels_);
  const Range columns = index.Take(width, block_columns_), rows = index.Take(height, block_rows_);
  const int64_t item = index.Take(sizes_.batch, 1).first;

  auto* const pixels = reinterpret_cast<const float**>(scratch);
  const int64_t pitch = Span(2, block_columns_);
  const int64_t left = columns.first * form_.stride[2] - form_.before[2];
  const int64_t low = std::clamp<int64_t>(-left, 0, pitch);
  const int64_t high = std::clamp(sizes_.from[2] - left, low, pitch);
  std::fill_n(pixels, Span(1, rows.count) * pitch, kZeros.data());
  for (int64_t i = 0; i < Span(1, rows.count) && low < high; ++i) {
    const int64_t y = rows.first * form_.stride[1] - form_.before[1] + i;
    if (!sizes_.Inside(1, y)) continue;
    const float* const first = x_.At<float>(
        state, static_cast<int64_t>(sizes_.PixelAt(item, 0, y, left + low)) * all + channels.first);
    for (int64_t j = low; j < high; ++j) pixels[i * pitch + j] = first + (j - low) * all;
  }

  const int64_t pixel = (item * height + rows.first) * width + columns.first;
  float* const result = result_.At<float>(state, pixel * all + channels.first);
  form_.kernels.convolve_sliding({.pixels = pixels,
                                  .pixel_pitch = pitch,
                                  .taps = form_.taps,
                                  .stride = form_.stride,
                                  .dilation = form_.dilation,
                                  .rows = rows.count,
                                  .columns = columns.count,
                                  .channels = channels.count,
                                  .panels = packed_ + channels.first * form_.depth(),
                                  .pitch = panels_.pitch,
                                  .result = result,
                                  .row_stride = width * all,
                                  .column_stride = all});
  const int64_t joined = columns.count == width ? rows.count : 1;
  for (int64_t row = 0; row < rows.count; row += joined) {
    epilogue_.Run(state,
                  {pixel + row * width, joined * columns.count, channels.first, channels.count},
                  result + row * width * all, all);
  }
}

}  // namespace stillgraph::internal
