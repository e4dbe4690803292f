#include "stillgraph/engine/backends/cpu/conv/conv_step.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// Blocks with little work for each pixel take this many, which spreads the cost of starting one.
constexpr int64_t kMaxPixels = 192;

int64_t PackedFloats(const ConvForm& form, const ConvPanels& panels) {
  return CappedProduct(CappedProduct(form.depth(), panels.pitch), panels.count);
}

// With few channels, a tap alone would be too short to repay the loads of its addresses.
int64_t RunTaps(const ConvForm& form) {
  constexpr int64_t kLongRun = 32;
  return form.groups == 1 && form.dilation[2] == 1 && form.channels < kLongRun ? form.taps[2] : 1;
}

}  // namespace

absl::StatusOr<Tensor> ConvStep::PackWeights(const ConvForm& form, const Tensor& weights,
                                             const Backend& backend) {
  const ConvPanels panels(form, form.filters);
  SG_ASSIGN_OR_RETURN(Tensor packed, NewPanels(DType::kF32, PackedFloats(form, panels), backend));
  for (int64_t i = 0; i < panels.count; ++i) {
    SG_RETURN_IF_ERROR(form.PackConstant(
        weights, panels[i].filter, panels[i].filters,
        packed.mutable_data<float>() + i * form.depth() * panels.pitch, panels.pitch));
  }
  return packed;
}

ConvStep::ConvStep(const KernelCall& call, const ConvForm& form, const float* packed,
                   const RegionCode* epilogue)
    : x_(call.inputs[0]),
      weights_(call.inputs[1]),
      result_(call.result),
      form_(form),
      panels_(form, form.filters),
      packed_(packed),
      epilogue_(epilogue),
      run_taps_(RunTaps(form)) {
  constexpr int64_t kMaxRuns = 64;  // More would push the windows out of L1.
  const int64_t length = EvenBlock(run_taps_ * form.channels, GemmBlocks::kKc, 1);
  const int64_t most = std::min(kMaxRuns, GemmBlocks::kKc / length);
  largest_piece_ = {.runs = EvenBlock(form.tap_count() / run_taps_, most, 1), .length = length};
}

GemmBlocks ConvStep::ChooseBlocks(int64_t pixels) const {
  constexpr int64_t kFewWeights = 4096, kWeightsInL2 = 128 << 10, kMinPixels = 96, kMinBlocks = 16;
  const int64_t floats = PackedFloats(form_, panels_), depth = form_.depth();
  const int64_t columns = panels_.count * form_.gemm.panel_columns;
  const int64_t tile = panels_.pitch <= form_.kernels.lanes ? ConvBlock::kNarrowRows : kMatMulRows;
  const bool is_light = floats <= kFewWeights && largest_piece_.runs <= 16;
  const int64_t most = is_light ? kMaxPixels : GemmBlocks::Mc(/*packed=*/true);
  if (floats <= FitL2(kWeightsInL2) && pixels >= kMinPixels) {
    // A block has all the filters. Each thread then keeps to the same pixels from one layer to the
    // next, and finds them in its own cache.
    const int64_t rows = std::clamp(DivideUp(pixels, kMinBlocks), 2 * tile, most);
    return {pixels, depth, columns, /*packed=*/true, EvenBlock(pixels, rows, tile), columns};
  }
  GemmBlocks blocks(pixels, depth, columns, /*packed=*/true, EvenBlock(pixels, most, tile));
  blocks.ShrinkFor(1, sizeof(float), /*packed=*/true, /*in_place=*/false);
  return blocks;
}

ResourceUsage ConvStep::Bind(Sizer& size_of) {
  for (BoundOperand* operand : {&x_, &weights_, &result_}) operand->Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  blocks_ = {};
  const int64_t elements = CountOf(result_.sizes);
  if (elements == 0) return {};
  const int64_t pixels = elements / sizes_.filters;
  padded_ = false;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t last =
        (sizes_.to[axis] - 1) * form_.stride[axis] + (form_.taps[axis] - 1) * form_.dilation[axis];
    padded_ |= form_.before[axis] > 0 || last >= sizes_.from[axis];
  }
  pointwise_ = form_.tap_count() == 1 && form_.groups == 1 && !padded_ && sizes_.from == sizes_.to;

  const int64_t floats = PackedFloats(form_, panels_);
  blocks_ = ChooseBlocks(pixels);
  const int64_t cost = panels_.kind == ConvBlock::kDense ? 1 : 2;
  work_ = CappedSum(
      CappedProduct(floats, std::max<int64_t>(pixels / kMultiplyAddsPerByte * cost, sizeof(float))),
      CappedProduct(elements, 2 * sizeof(float) + epilogue_.Bind(size_of)));

  const int64_t most = std::min(pixels, kMaxPixels), runs = most * largest_piece_.runs;
  Offsets scratch;
  scratch.Take(4 * most * sizeof(int64_t));
  results_at_ = scratch.Take(most * sizeof(float*));
  runs_at_ = scratch.Take(runs * sizeof(uintptr_t));
  zeros_at_ = scratch.Take((sizes_.channels + largest_piece_.length) * sizeof(float));
  copies_at_ = scratch.Take(run_taps_ > 1 ? runs * largest_piece_.length * sizeof(float) : 0);
  return {.scratch_per_worker = scratch.bytes(),
          .shared = packed_ ? 0 : CappedProduct(floats, sizeof(float)),
          .work = work_};
}

void ConvStep::Run(const RunState& state) const {
  if (blocks_.count() == 0) return;
  const int64_t panel_floats = form_.depth() * panels_.pitch, width = form_.gemm.panel_columns;
  auto* const fed = reinterpret_cast<float*>(state.shared_scratch);
  if (packed_ == nullptr) {
    state.Share(
        panel_floats * panels_.count * 16, panels_.count, [&](int64_t begin, int64_t end, int) {
          for (int64_t i = begin; i < end; ++i) {
            form_.Pack(weights_.At<float>(state, panels_[i].filter * weights_.strides[0]),
                       weights_.strides, panels_[i].filters, fed + i * panel_floats, panels_.pitch);
          }
        });
  }
  state.Share(work_, blocks_.count(), [&](int64_t begin, int64_t end, int worker) {
    for (int64_t index = begin; index < end; ++index) {
      const Block block = blocks_[index];
      const float* const weights = (packed_ ? packed_ : fed) + block.column / width * panel_floats;
      pointwise_ ? RunPointwise(state, block, weights)
                 : RunWindows(state, block, weights, state.ScratchOf(worker));
    }
  });
}

void ConvStep::RunPointwise(const RunState& state, const Block& block, const float* weights) const {
  const Block whole{block.row, block.rows, block.column,
                    std::min(block.columns, sizes_.filters - block.column)};
  const int64_t depth = form_.channels;
  MatMulBlock product{.left_stride = depth,
                      .panel_stride = depth * panels_.pitch,
                      .pitch = panels_.pitch,
                      .result = result_.At(state, whole.row * sizes_.filters + whole.column),
                      .result_stride = sizes_.filters,
                      .rows = whole.rows,
                      .columns = whole.columns};
  for (int64_t k = 0; k < depth; k += blocks_.depth()) {
    if (k > 0 && state.interruption.Poll()) return;
    product.left = x_.At(state, whole.row * depth + k);
    product.panels = weights + k * panels_.pitch;
    product.depth = std::min(blocks_.depth(), depth - k);
    product.continues = k > 0;
    product.goes_on = k + product.depth < depth;
    if (!product.goes_on) product.read_next = epilogue_.ContiguousOperand(state, whole);
    form_.gemm.multiply(product);
  }
  epilogue_.Run(state, whole, product.result, sizes_.filters);
}

WindowList ConvStep::FindWindows(const RunState& state, const Block& block,
                                 std::byte* scratch) const {
  auto* const lists = reinterpret_cast<int64_t*>(scratch);
  const WindowList windows{block.rows,
                           {lists, lists + block.rows, lists + 2 * block.rows},
                           reinterpret_cast<uintptr_t*>(lists + 3 * block.rows)};
  const auto [depth, height, width] = sizes_.to;
  const uint64_t pixel_bytes = sizes_.channels * sizeof(float), step = form_.stride[2];
  int64_t x = block.row % width, y = block.row / width % height;
  int64_t z = block.row / width / height % depth, item = block.row / width / height / depth;
  for (int64_t done = 0; done < block.rows; x = 0) {
    const int64_t count = std::min(width - x, block.rows - done);
    const Triple corner = {z * form_.stride[0] - form_.before[0],
                           y * form_.stride[1] - form_.before[1],
                           x * form_.stride[2] - form_.before[2]};
    const uintptr_t address = reinterpret_cast<uintptr_t>(x_.At(state)) +
                              sizes_.PixelAt(item, corner[0], corner[1], corner[2]) * pixel_bytes;
    for (uint64_t i = 0; i < count; ++i, ++done) {
      windows.corners[0][done] = corner[0];
      windows.corners[1][done] = corner[1];
      windows.corners[2][done] = corner[2] + static_cast<int64_t>(i * step);
      windows.addresses[done] = address + i * step * pixel_bytes;
    }
    if (++y < height) continue;
    y = 0;
    if (++z < depth) continue;
    z = 0;
    ++item;
  }
  return windows;
}

const uintptr_t* ConvStep::FindRuns(const WindowList& windows, const Piece& piece,
                                    std::byte* scratch) const {
  auto* const table = reinterpret_cast<uintptr_t*>(scratch + runs_at_);
  auto* copy = reinterpret_cast<float*>(scratch + copies_at_);
  const int64_t width = sizes_.from[2], channels = sizes_.channels;
  const Triple limits = {sizes_.from[0], sizes_.from[1],
                         std::max<int64_t>(width - run_taps_ + 1, 0)};
  // A run that is only partly in the padding has to be copied.
  int64_t at_edge[kMaxPixels], edges = 0;
  for (int64_t i = 0; padded_ && run_taps_ > 1 && i < windows.count; ++i) {
    if (windows.corners[2][i] < 0 || windows.corners[2][i] >= limits[2]) at_edge[edges++] = i;
  }

  Triple tap = form_.TapAt(piece.first_run * run_taps_);
  for (int64_t run = 0; run < piece.runs; ++run) {
    const Triple shift = {tap[0] * form_.dilation[0], tap[1] * form_.dilation[1],
                          tap[2] * form_.dilation[2]};
    const uintptr_t bytes =
        (sizes_.PixelAt(0, shift[0], shift[1], shift[2]) * channels + piece.begin) * sizeof(float);
    uintptr_t* const runs = table + run * windows.count;
    form_.kernels.find_runs(windows, shift, limits, bytes,
                            reinterpret_cast<uintptr_t>(scratch + zeros_at_), runs);
    for (const int64_t i : absl::MakeConstSpan(at_edge, edges)) {
      if (!sizes_.Inside(0, windows.corners[0][i] + shift[0]) ||
          !sizes_.Inside(1, windows.corners[1][i] + shift[1]))
        continue;
      // The elements of the piece that lie inside x.
      const auto element = [&](int64_t column) {
        const int64_t taps = std::clamp<int64_t>(column - windows.corners[2][i], 0, run_taps_);
        return std::clamp<int64_t>(taps * channels - piece.begin, 0, piece.length);
      };
      const int64_t low = element(0), high = element(width);
      if (low == high) continue;
      std::fill_n(copy, piece.length, 0.0F);
      const uintptr_t address = windows.addresses[i] + bytes + low * sizeof(float);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* const inside = reinterpret_cast<const float*>(address);
      std::copy_n(inside, high - low, copy + low);
      runs[i] = reinterpret_cast<uintptr_t>(std::exchange(copy, copy + piece.length));
    }
    tap[2] += run_taps_;
    for (int axis = 2; axis > 0 && tap[axis] == form_.taps[axis]; --axis) {
      tap[axis] = 0;
      ++tap[axis - 1];
    }
  }
  return table;
}

void ConvStep::RunWindows(const RunState& state, const Block& block, const float* weights,
                          std::byte* scratch) const {
  const WindowList windows = FindWindows(state, block, scratch);
  auto* const results = reinterpret_cast<float**>(scratch + results_at_);
  float* const first_result = result_.At<float>(state, block.row * sizes_.filters);
  for (int64_t i = 0, step = sizes_.filters; i < windows.count; ++i)
    results[i] = first_result + i * step;
  if (padded_) std::memset(scratch + zeros_at_, 0, copies_at_ - zeros_at_);

  const int64_t first_panel = block.column / form_.gemm.panel_columns;
  const int64_t panels = block.columns / form_.gemm.panel_columns;
  const int64_t panel_floats = form_.depth() * panels_.pitch;
  const int64_t run_length = run_taps_ * form_.channels, runs = form_.tap_count() / run_taps_;
  ConvBlock product{.pixels = block.rows, .results = results};
  for (int64_t k = 0; k < form_.depth();) {
    if (k > 0 && state.interruption.Poll()) return;
    const Piece piece{k / run_length, std::min(largest_piece_.runs, runs - k / run_length),
                      k % run_length, std::min(largest_piece_.length, run_length - k % run_length)};
    const int64_t next = k + piece.runs * piece.length;
    product.runs = FindRuns(windows, piece, scratch);
    product.run_count = piece.runs;
    product.run_length = piece.length;
    product.continues = k > 0;
    for (int64_t i = 0; i < panels; ++i) {
      panels_.Describe(first_panel + i, product);
      product.panel = weights + i * panel_floats + k * panels_.pitch;
      product.next_panel = i + 1 < panels         ? product.panel + panel_floats
                           : next < form_.depth() ? weights + next * panels_.pitch
                                                  : weights + panels * panel_floats;
      form_.kernels.convolve(product);
    }
    k = next;
  }
  const int64_t filter = panels_[first_panel].filter;
  epilogue_.Run(state, {block.row, block.rows, filter, product.filter + product.filters - filter},
                first_result + filter, sizes_.filters);
}

}  // namespace stillgraph::internal
