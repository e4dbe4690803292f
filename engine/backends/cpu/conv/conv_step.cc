#include "stillgraph/engine/backends/cpu/conv/conv_step.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

int64_t PackedGroup(const ConvForm& form) {
  return CappedProduct(form.depth(), RoundUp(form.filters, form.kernels.panel_columns));
}

}  // namespace

absl::StatusOr<Tensor> ConvStep::PackWeights(const ConvForm& form, const Tensor& weights,
                                             const Backend& backend) {
  SG_ASSIGN_OR_RETURN(
      Tensor packed,
      NewPanels(DType::kF32, CappedProduct(PackedGroup(form), form.groups), backend));
  const int64_t width = form.kernels.panel_columns;
  for (int64_t group = 0; group < form.groups; ++group) {
    for (int64_t j = 0; j < form.filters; j += width) {
      SG_RETURN_IF_ERROR(form.PackConstant(
          weights, group * form.filters + j, std::min(width, form.filters - j),
          packed.mutable_data<float>() + group * PackedGroup(form) + j * form.depth()));
    }
  }
  return packed;
}

ConvStep::ConvStep(const KernelCall& call, const ConvForm& form, const float* packed,
                   const RegionCode* epilogue)
    : x_(call.inputs[0]),
      weights_(call.inputs[1]),
      result_(call.result),
      form_(form),
      packed_(packed),
      epilogue_(epilogue) {}

ResourceUsage ConvStep::Bind(Sizer& size_of) {
  for (BoundOperand* operand : {&x_, &weights_, &result_}) operand->Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  blocks_ = {};
  const int64_t elements = CountOf(result_.sizes);
  if (elements == 0) return {};
  const int64_t pixels = elements / sizes_.filters;
  constexpr Pair kOnes = {1, 1};
  pointwise_ = form_.taps == kOnes && form_.stride == kOnes && sizes_.from == sizes_.to;
  blocks_ = GemmBlocks(pixels, form_.depth(), form_.filters, packed_ != nullptr);
  // With few filters or channels, finding and copying the windows takes most of the time.
  constexpr int64_t kWorkPerTap = 32;
  const int64_t im2col =
      form_.taps[0] * form_.taps[1] * kWorkPerTap + form_.depth() * sizeof(float);
  const int64_t group_work =
      CappedSum(blocks_.Work(sizeof(float)), pointwise_ ? 0 : CappedProduct(pixels, im2col));
  work_ = CappedSum(CappedProduct(group_work, form_.groups),
                    CappedProduct(elements, sizeof(float) + epilogue_.Bind(size_of)));

  const int64_t rows = std::min(pixels, GemmBlocks::Mc(packed_ != nullptr));
  Offsets scratch;
  scratch.Take(rows * sizeof(Window));
  rows_at_ = scratch.Take(rows * blocks_.depth() * sizeof(float));
  panels_at_ =
      scratch.Take(packed_ ? 0 : blocks_.MaxPacked(form_.kernels.panel_columns) * sizeof(float));
  return {.scratch_per_worker = scratch.bytes(), .work = work_};
}

void ConvStep::Run(const RunState& state) const {
  if (blocks_.count() == 0) return;
  state.Share(work_, form_.groups * blocks_.count(), [&](int64_t begin, int64_t end, int worker) {
    for (int64_t block = begin; block < end; ++block) RunBlock(block, state, worker);
  });
}

void ConvStep::FindWindows(const Block& block, Window* windows) const {
  const auto [height, width] = sizes_.to;
  int64_t item = block.row / width / height, y = block.row / width % height, x = block.row % width;
  for (int64_t i = 0; i < block.rows; ++i) {
    windows[i] = {item, y * form_.stride[0] - form_.before[0],
                  x * form_.stride[1] - form_.before[1]};
    if (++x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    ++item;
  }
}

// The im2col step: copies columns k to k + depth of the matrix that has a row for each window.
void ConvStep::CopyWindows(const float* x, absl::Span<const Window> windows, int64_t k,
                           int64_t depth, float* to) const {
  // Taps that are neighbours in memory are copied as one run.
  const int64_t run_taps = form_.groups == 1 && form_.dilation[1] == 1 ? form_.taps[1] : 1;
  const int64_t channels = form_.channels, run = run_taps * channels;
  for (int64_t done = 0; done < depth;) {
    const int64_t tap = (k + done) / run * run_taps;
    const int64_t down = tap / form_.taps[1] * form_.dilation[0],
                  across = tap % form_.taps[1] * form_.dilation[1];
    const int64_t begin = (k + done) % run, end = std::min(run, begin + depth - done);
    for (float* row = to + done; const Window& window : windows) {
      const int64_t y = window.y + down, left = window.x + across;
      // The part of the run that lies inside x, and not in the padding.
      int64_t low = begin, high = y >= 0 && y < sizes_.from[0] ? end : begin;
      if (left < 0 || left + run_taps > sizes_.from[1]) {
        low = std::clamp(std::clamp<int64_t>(-left, 0, run_taps) * channels, low, high);
        high = std::clamp(std::clamp<int64_t>(sizes_.from[1] - left, 0, run_taps) * channels, low,
                          high);
      }
      if (high - low < end - begin) std::fill(row, row + (end - begin), 0.0F);
      if (low < high) {
        std::memcpy(row + (low - begin), x + (sizes_.OffsetOf(window.item, y, left) + low),
                    (high - low) * sizeof(float));
      }
      row += depth;
    }
    done += end - begin;
  }
}

void ConvStep::RunDepthwise(const float* x, absl::Span<const Window> windows,
                            const MatMulBlock& block) const {
  static_assert(GemmBlocks::kNc <= kZeros.size());
  const float* taps[GemmBlocks::kKc];
  for (auto* result = static_cast<float*>(block.result); const Window& window : windows) {
    const float** tap = taps;
    for (int64_t i = 0; i < form_.taps[0]; ++i) {
      for (int64_t j = 0; j < form_.taps[1]; ++j) {
        const int64_t down = window.y + i * form_.dilation[0],
                      across = window.x + j * form_.dilation[1];
        *tap++ = sizes_.Inside(down, across) ? x + sizes_.OffsetOf(window.item, down, across)
                                             : kZeros.data();
      }
    }
    depthwise_(taps, block.depth, static_cast<const float*>(block.panels), block.columns, result);
    result += block.result_stride;
  }
}

void ConvStep::RunBlock(int64_t index, const RunState& state, int worker) const {
  const int64_t group = index / blocks_.count(), depth = form_.depth(),
                width = form_.kernels.panel_columns;
  const Block place = blocks_[index % blocks_.count()];
  const int64_t filter = group * form_.filters + place.column;
  // This block's columns count the filters of all the groups.
  const Block whole{place.row, place.rows, filter, place.columns};
  const float* const x = x_.At<float>(state, form_.depthwise ? filter : group * form_.channels);
  std::byte* const scratch = state.ScratchOf(worker);
  const absl::Span<Window> windows(reinterpret_cast<Window*>(scratch), place.rows);
  auto* const rows = reinterpret_cast<float*>(scratch + rows_at_);
  auto* const panels = reinterpret_cast<float*>(scratch + panels_at_);
  if (form_.depthwise || !pointwise_) FindWindows(place, windows.data());

  MatMulBlock block{.pitch = width,
                    .result = result_.At(state, place.row * sizes_.filters + filter),
                    .result_stride = sizes_.filters,
                    .rows = place.rows,
                    .columns = place.columns};
  for (int64_t k = 0; k < depth; k += blocks_.depth()) {
    if (k > 0 && state.interruption.Poll()) return;
    block.depth = std::min(blocks_.depth(), depth - k);
    block.continues = k > 0;
    block.goes_on = packed_ != nullptr && k + block.depth < depth;
    if (k + block.depth == depth) block.read_next = epilogue_.ContiguousOperand(state, whole);
    block.panel_stride = (packed_ ? depth : block.depth) * width;
    block.panels =
        packed_ ? packed_ + group * PackedGroup(form_) + place.column * depth + k * width : panels;
    if (!packed_) {
      form_.Pack(weights_.At<float>(state), weights_.strides, group, k, block.depth, place.column,
                 place.columns, panels);
    }
    if (form_.depthwise) {
      RunDepthwise(x, windows, block);
      continue;
    }
    if (!pointwise_) CopyWindows(x, windows, k, block.depth, rows);
    block.left = pointwise_ ? x + place.row * sizes_.channels + k : rows;
    block.left_stride = pointwise_ ? sizes_.channels : block.depth;
    form_.kernels.multiply(block);
  }
  epilogue_.Run(state, whole, block.result, sizes_.filters);
}

}  // namespace stillgraph::internal
