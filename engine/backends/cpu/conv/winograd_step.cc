#include "stillgraph/engine/backends/cpu/conv/winograd_step.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
constexpr int kTaps = 9, kTilePixels = 4, kPlanes = 16;
// Transformed weights are laid out by blocks of this many filters, then by the 16 planes, and then
// as GEMM panels. After a block's planes comes one more, with two bits for each tap: whether it is
// positive, and whether it is negative.
constexpr int64_t kBlockFilters = 64;
constexpr int64_t kMaxTiles = 4 * kMatMulRows;

// The transform reads the padding from here.
constexpr std::array<float, 512> kZeros = {};

int64_t DepthOf(const ConvForm& form) { return form.taps[0] * form.channels; }
int64_t PlaneFloats(const ConvForm& form) { return DepthOf(form) * kBlockFilters; }
int64_t BlockFloats(const ConvForm& form) { return (kPlanes + 1) * PlaneFloats(form); }

bool Suits(const ConvForm& form) {
  // With fewer channels the transforms cost more than they save.
  const auto fits = [](int64_t count) {
    return count >= 32 && count <= kZeros.size() && count % kLineFloats == 0;
  };
  // The transformed inputs of a block must stay in L2.
  constexpr int64_t kMaxDepth = 768;
  const auto each_way = [](const Triple& list, int64_t value) {
    return list[1] == value && list[2] == value;
  };
  return each_way(form.taps, 3) && each_way(form.stride, 1) && each_way(form.dilation, 1) &&
         form.groups == 1 && fits(form.channels) && fits(form.filters) &&
         DepthOf(form) <= kMaxDepth;
}

// Writes those sign bits. `taps` is nine arrays of `count` weights, end to end.
void NoteSigns(const float* taps, int64_t count, uint32_t* signs) {
  std::fill_n(signs, count, 0);
  for (int tap = 0; tap < kTaps; ++tap) {
    for (int64_t i = 0; i < count; ++i) {
      const float weight = taps[tap * count + i];
      signs[i] |= ((weight > 0 ? 1U : 0U) | (weight < 0 ? 2U : 0U)) << (2 * tap);
    }
  }
}

// Undoes the transform for one tap of the first `count` weights of a block, so that the original
// weights need not be kept. Rounding may have lost a tap that is tiny beside its neighbours, but
// its product with an infinity goes only by its sign, which was noted.
void RecoverTap(const float* planes, int64_t plane_stride, int64_t count, int tap, float* weights) {
  constexpr float kInverse[3][4] = {{-1, 0, 0, 0}, {0, 1, -1, 0}, {0, 0, 0, 1}};
  std::fill_n(weights, count, 0.0F);
  for (int plane = 0; plane < kPlanes; ++plane) {
    const float factor = kInverse[tap / 3][plane / 4] * kInverse[tap % 3][plane % 4];
    if (factor == 0) continue;
    for (int64_t i = 0; i < count; ++i) weights[i] += factor * planes[plane * plane_stride + i];
  }
  const auto* const signs = reinterpret_cast<const uint32_t*>(planes + kPlanes * plane_stride);
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t sign = signs[i] >> (2 * tap) & 3;
    const float size = std::max(std::abs(weights[i]), std::numeric_limits<float>::denorm_min());
    weights[i] = sign == 0 ? 0 : sign == 1 ? size : -size;
  }
}

}  // namespace

absl::StatusOr<Tensor> WinogradStep::PackWeights(const ConvForm& form, const Tensor& weights,
                                                 const Backend& backend) {
  if (!Suits(form)) return Tensor();
  const int64_t width = form.gemm.panel_columns, count = form.channels * width;
  SG_ASSIGN_OR_RETURN(
      const Tensor all,
      NewPanels(DType::kF32, DivideUp(form.filters, kBlockFilters) * BlockFloats(form), backend));
  SG_ASSIGN_OR_RETURN(const Tensor panel,
                      NewPanels(DType::kF32, form.tap_count() * count, backend));
  auto* const taps = panel.mutable_data<float>();
  const auto transform = FindWinogradKernels().weights;
  // Integer-valued weights are used to count, to select or for quantised models, where sums must be
  // exact. So they do not get Winograd's method.
  bool all_whole = true;
  for (int64_t filter = 0; filter < form.filters; filter += width) {
    SG_RETURN_IF_ERROR(
        form.PackConstant(weights, filter, std::min(width, form.filters - filter), taps, width));
    all_whole = all_whole && std::all_of(taps, taps + form.tap_count() * count,
                                         [](float tap) { return tap == std::trunc(tap); });
    for (int64_t layer = 0; layer < form.taps[0]; ++layer) {
      const float* const from = taps + layer * kTaps * count;
      float* const to = all.mutable_data<float>() + filter / kBlockFilters * BlockFloats(form) +
                        filter % kBlockFilters * DepthOf(form) + layer * count;
      if (!transform(from, count, to, PlaneFloats(form))) return Tensor();
      NoteSigns(from, count, reinterpret_cast<uint32_t*>(to + kPlanes * PlaneFloats(form)));
    }
  }
  return all_whole ? Tensor() : all;
}

WinogradStep::WinogradStep(const KernelCall& call, const ConvForm& form, const float* transformed,
                           const RegionCode* epilogue)
    : x_(call.inputs[0]),
      result_(call.result),
      form_(form),
      weights_(transformed),
      epilogue_(epilogue) {}

ResourceUsage WinogradStep::Bind(Sizer& size_of) {
  x_.Bind(size_of);
  result_.Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  tiles_each_way_ = {DivideUp(sizes_.to[1], 2), DivideUp(sizes_.to[2], 2)};
  tiles_ = sizes_.batch * sizes_.to[0] * tiles_each_way_[0] * tiles_each_way_[1];
  if (tiles_ == 0) return {};
  block_tiles_ = EvenBlock(tiles_, kMaxTiles, kMatMulRows);
  const GemmBlocks products(tiles_, DepthOf(form_), form_.filters, /*packed=*/true);
  work_ = CappedSum(CappedProduct(products.Work(sizeof(float)), kPlanes),
                    CappedProduct(CountOf(result_.sizes), sizeof(float) + epilogue_.Bind(size_of)));

  // The extra cache line keeps the planes from mapping to the same cache sets.
  input_stride_ = std::min(tiles_, kMaxTiles) * DepthOf(form_) + kLineFloats;
  product_stride_ = std::min(tiles_, kMaxTiles) * kBlockFilters + kLineFloats;
  Offsets scratch;
  scratch.Take(sizeof(int64_t));
  inputs_at_ = scratch.Take(kPlanes * input_stride_ * sizeof(float));
  products_at_ = scratch.Take(kPlanes * product_stride_ * sizeof(float));
  panels_at_ = scratch.Take(PlaneFloats(form_) * sizeof(float));
  return {.scratch_per_worker = scratch.bytes(), .work = work_};
}

void WinogradStep::Run(const RunState& state) const {
  if (tiles_ == 0) return;
  for (int worker = 0; worker < state.pool->threads(); ++worker)
    *reinterpret_cast<int64_t*>(state.ScratchOf(worker)) = -1;
  const int64_t blocks = DivideUp(tiles_, block_tiles_) * DivideUp(form_.filters, kBlockFilters);
  state.Share(work_, blocks, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t block = begin; block < end; ++block) RunBlock(block, state, worker);
  });
}

WinogradStep::Tile WinogradStep::TileAt(int64_t index) const {
  const auto [down, across] = tiles_each_way_;
  return {index / across / down, index / across % down * 2, index % across * 2};
}

void WinogradStep::Advance(Tile& tile) const {
  tile.x += 2;
  if (tile.x < sizes_.to[2]) return;
  tile.x = 0;
  tile.y += 2;
  if (tile.y < sizes_.to[1]) return;
  tile.y = 0;
  ++tile.slice;
}

inline const float* WinogradStep::SliceAt(const RunState& state, const Tile& tile,
                                          int64_t layer) const {
  const int64_t slices = sizes_.to[0], item = slices == 1 ? tile.slice : tile.slice / slices;
  const int64_t z =
      (tile.slice - item * slices) * form_.stride[0] - form_.before[0] + layer * form_.dilation[0];
  if (!sizes_.Inside(0, z)) return nullptr;
  return x_.At<float>(state) + sizes_.PixelAt(item, z, 0, 0) * sizes_.channels;
}

inline const float* WinogradStep::InputAt(const float* slice, const Tile& tile, int64_t down,
                                          int64_t across) const {
  const int64_t row = tile.y - form_.before[1] + down, column = tile.x - form_.before[2] + across;
  if (slice == nullptr || !sizes_.Inside(1, row) || !sizes_.Inside(2, column)) return kZeros.data();
  return slice + sizes_.PixelAt(0, 0, row, column) * sizes_.channels;
}

inline float* WinogradStep::ResultAt(float* result, const Tile& tile, int pixel,
                                     int64_t column) const {
  const int64_t height = sizes_.to[1], width = sizes_.to[2];
  const int64_t y = tile.y + pixel / 2, x = tile.x + pixel % 2;
  if (y >= height || x >= width) return nullptr;
  return result + ((tile.slice * height + y) * width + x) * form_.filters + column;
}

void WinogradStep::TransformInput(const RunState& state, const Block& block, float* planes) const {
  Tile tile = TileAt(block.row);
  for (int64_t i = 0; i < block.rows; ++i, Advance(tile)) {
    for (int64_t layer = 0; layer < form_.taps[0]; ++layer, planes += form_.channels) {
      const float* const slice = SliceAt(state, tile, layer);
      const float* pixels[kPlanes];
      for (int pixel = 0; pixel < kPlanes; ++pixel)
        pixels[pixel] = InputAt(slice, tile, pixel / 4, pixel % 4);
      kernels_.input(pixels, form_.channels, planes, input_stride_);
    }
  }
}

bool WinogradStep::TransformOutput(const RunState& state, const Block& block,
                                   const float* planes) const {
  auto* const result = result_.At<float>(state);
  float discarded[kBlockFilters];
  bool finite = true;
  Tile tile = TileAt(block.row);
  for (int64_t i = 0; i < block.rows; ++i, Advance(tile)) {
    float* pixels[kTilePixels];
    for (int pixel = 0; pixel < kTilePixels; ++pixel) {
      float* const target = ResultAt(result, tile, pixel, block.column);
      pixels[pixel] = target != nullptr ? target : discarded;
    }
    finite &= kernels_.output(planes + i * kBlockFilters, product_stride_, block.columns, pixels);
  }
  return finite;
}

// The transforms subtract, so they turn an infinity into NaN, and they can overflow where the sum
// itself does not. Such results are replaced by the plain sum of their windows. The others must
// keep their bits, or they would depend on what lies outside their windows.
void WinogradStep::RecomputeNonFinite(const RunState& state, const Block& block,
                                      std::byte* scratch) const {
  // The im2col rows below overwrite the transformed inputs, so the scratch is marked as holding
  // none.
  *reinterpret_cast<int64_t*>(scratch) = -1;
  auto* const inputs = reinterpret_cast<float*>(scratch + inputs_at_);
  auto* const sums = reinterpret_cast<float*>(scratch + products_at_);
  auto* const panels = reinterpret_cast<float*>(scratch + panels_at_);
  const auto for_each_pixel = [&](const auto& visit) {
    Tile tile = TileAt(block.row);
    for (int64_t i = 0; i < block.rows; ++i, Advance(tile)) {
      for (int pixel = 0; pixel < kTilePixels; ++pixel) visit(i * kTilePixels + pixel, tile, pixel);
    }
  };
  const int64_t depth = DepthOf(form_), width = form_.gemm.panel_columns;
  for (int tap = 0; tap < kTaps; ++tap) {
    for_each_pixel([&](int64_t row, const Tile& tile, int pixel) {
      for (int64_t layer = 0; layer < form_.taps[0]; ++layer) {
        std::copy_n(
            InputAt(SliceAt(state, tile, layer), tile, pixel / 2 + tap / 3, pixel % 2 + tap % 3),
            form_.channels, inputs + row * depth + layer * form_.channels);
      }
    });
    RecoverTap(weights_ + block.column / kBlockFilters * BlockFloats(form_), PlaneFloats(form_),
               depth * RoundUp(block.columns, width), tap, panels);
    form_.gemm.multiply({.left = inputs,
                         .left_stride = depth,
                         .panels = panels,
                         .panel_stride = depth * width,
                         .pitch = width,
                         .result = sums,
                         .result_stride = kBlockFilters,
                         .rows = block.rows * kTilePixels,
                         .depth = depth,
                         .columns = block.columns,
                         .continues = tap > 0});
  }
  for_each_pixel([&](int64_t row, const Tile& tile, int pixel) {
    float* const result = ResultAt(result_.At<float>(state), tile, pixel, block.column);
    for (int64_t j = 0; result != nullptr && j < block.columns; ++j) {
      if (!std::isfinite(result[j])) result[j] = sums[row * kBlockFilters + j];
    }
  });
}

// Tiles that lie side by side go together, as two runs of pixels.
void WinogradStep::RunEpilogue(const RunState& state, const Block& block) const {
  const int64_t height = sizes_.to[1], width = sizes_.to[2];
  for (int64_t i = 0; i < block.rows;) {
    const Tile tile = TileAt(block.row + i);
    const int64_t pixels = std::min(2 * (block.rows - i), width - tile.x);
    for (int64_t y = tile.y; y < std::min(tile.y + 2, height); ++y) {
      const int64_t first = (tile.slice * height + y) * width + tile.x;
      epilogue_.Run(state, {first, pixels, block.column, block.columns},
                    result_.At(state, first * form_.filters + block.column), form_.filters);
    }
    i += DivideUp(pixels, 2);
  }
}

// Neighbouring blocks share their tiles, so that a thread transforms each only once.
void WinogradStep::RunBlock(int64_t index, const RunState& state, int worker) const {
  const int64_t filter_blocks = DivideUp(form_.filters, kBlockFilters);
  const int64_t tile = index / filter_blocks * block_tiles_,
                filter = index % filter_blocks * kBlockFilters;
  const Block block{tile, std::min(block_tiles_, tiles_ - tile), filter,
                    std::min(kBlockFilters, form_.filters - filter)};
  std::byte* const scratch = state.ScratchOf(worker);
  auto* const inputs = reinterpret_cast<float*>(scratch + inputs_at_);
  auto* const products = reinterpret_cast<float*>(scratch + products_at_);
  if (std::exchange(*reinterpret_cast<int64_t*>(scratch), tile) != tile)
    TransformInput(state, block, inputs);
  const float* const weights = weights_ + filter / kBlockFilters * BlockFloats(form_);
  for (int64_t plane = 0; plane < kPlanes; ++plane) {
    form_.gemm.multiply({.left = inputs + plane * input_stride_,
                         .left_stride = DepthOf(form_),
                         .panels = weights + plane * PlaneFloats(form_),
                         .panel_stride = DepthOf(form_) * form_.gemm.panel_columns,
                         .pitch = form_.gemm.panel_columns,
                         .result = products + plane * product_stride_,
                         .result_stride = kBlockFilters,
                         .rows = block.rows,
                         .depth = DepthOf(form_),
                         .columns = block.columns});
  }
  if (!TransformOutput(state, block, products)) RecomputeNonFinite(state, block, scratch);
  RunEpilogue(state, block);
}

}  // namespace stillgraph::internal
