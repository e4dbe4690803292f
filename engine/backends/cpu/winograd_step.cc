#include "stillgraph/engine/backends/cpu/winograd_step.h"

#include <algorithm>
#include <atomic>

#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
constexpr int kMostPlanes = 36;
// The weights lie by blocks of so many filters, then by planes, and then as panels.
constexpr int64_t kBlockFilters = 64;
constexpr int64_t kMostTiles = 4 * kMatMulRows;

// Larger tiles make the weights 4 times as large, not 16/9 times. Networks put their widest layers
// on their smallest images, where reading those would take longer than the arithmetic.
int64_t SideFor(const ConvForm& form) { return form.channels * form.filters < 256 * 256 ? 4 : 2; }
int64_t PlanesFor(const ConvForm& form) { return (SideFor(form) + 2) * (SideFor(form) + 2); }

bool Suits(const ConvForm& form) {
  // With fewer channels the transforms cost more than they save.
  const auto fits = [](int64_t count) {
    return count >= 32 && count <= kZeros.size() && count % kLineFloats == 0;
  };
  return form.taps == Pair{3, 3} && form.stride == Pair{1, 1} && form.dilation == Pair{1, 1} &&
         form.groups == 1 && fits(form.channels) && fits(form.filters);
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> WinogradStep::TransformWeights(const ConvForm& form,
                                                                          const float* first,
                                                                          const Sizes& strides,
                                                                          const Backend& backend) {
  if (!Suits(form)) return nullptr;
  const int64_t width = form.kernels.panel_columns, plane = form.channels * kBlockFilters;
  const int64_t block = PlanesFor(form) * plane;
  SG_ASSIGN_OR_RETURN(
      std::shared_ptr<std::byte> all,
      backend.Allocate(DivideUp(form.filters, kBlockFilters) * block * sizeof(float)));
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> panel,
                      backend.Allocate(form.depth() * width * sizeof(float)));
  auto* const taps = reinterpret_cast<float*>(panel.get());
  const auto transform = FindWinogradKernels(static_cast<int>(SideFor(form))).weights;
  for (int64_t filter = 0; filter < form.filters; filter += width) {
    form.Pack(first, strides, 0, 0, form.depth(), filter, std::min(width, form.filters - filter),
              taps);
    float* const to = reinterpret_cast<float*>(all.get()) + filter / kBlockFilters * block +
                      filter % kBlockFilters * form.channels;
    if (!transform(taps, form.channels * width, to, plane)) return nullptr;
  }
  return all;
}

WinogradStep::WinogradStep(const Call& call, const ConvForm& form, const std::byte* transformed,
                           const RegionCode* epilogue)
    : x_(call.inputs[0]),
      result_(call.result),
      form_(form),
      weights_(reinterpret_cast<const float*>(transformed)),
      side_(SideFor(form)),
      planes_(PlanesFor(form)),
      kernels_(FindWinogradKernels(static_cast<int>(side_))),
      finisher_(epilogue),
      plain_(call, form, nullptr, epilogue) {}

Demands WinogradStep::Bind(Sizer& size_of) {
  const Demands plain = plain_.Bind(size_of);
  x_.Bind(size_of);
  result_.Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  tiles_each_way_ = {DivideUp(sizes_.to[0], side_), DivideUp(sizes_.to[1], side_)};
  tiles_ = sizes_.batch * tiles_each_way_[0] * tiles_each_way_[1];
  if (tiles_ == 0) return {};
  finisher_.Bind(size_of);
  block_tiles_ = EvenBlock(tiles_, kMostTiles, kMatMulRows);
  work_ = plain.work / 2;

  // The odd line keeps the planes out of each other's way in the cache.
  input_stride_ = std::min(tiles_, kMostTiles) * form_.channels + kLineFloats;
  product_stride_ = std::min(tiles_, kMostTiles) * kBlockFilters + kLineFloats;
  Offsets scratch;
  scratch.Take(sizeof(int64_t));
  inputs_at_ = scratch.Take(planes_ * input_stride_ * sizeof(float));
  products_at_ = scratch.Take(planes_ * product_stride_ * sizeof(float));
  return {.per_worker = std::max(scratch.bytes(), plain.per_worker), .work = work_};
}

void WinogradStep::Run(const RunState& state) const {
  if (tiles_ == 0) return;
  for (int worker = 0; worker < state.pool->threads(); ++worker)
    *reinterpret_cast<int64_t*>(state.ScratchOf(worker)) = -1;
  std::atomic<bool> finite = true;
  const int64_t blocks = DivideUp(tiles_, block_tiles_) * DivideUp(form_.filters, kBlockFilters);
  state.Share(work_, blocks, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t block = begin; block < end && finite; ++block) {
      if (!RunBlock(block, state, worker)) finite = false;
    }
  });
  if (!finite) plain_.Run(state);
}

WinogradStep::Tile WinogradStep::TileAt(int64_t index) const {
  const auto [down, across] = tiles_each_way_;
  return {index / across / down, index / across % down * side_, index % across * side_};
}

void WinogradStep::TransformInput(const RunState& state, int64_t first_tile, int64_t tiles,
                                  float* planes) const {
  const float* const x = x_.At<float>(state);
  for (int64_t i = 0; i < tiles; ++i) {
    const Tile tile = TileAt(first_tile + i);
    const int64_t top = tile.y - form_.before[0], left = tile.x - form_.before[1];
    const float* pixels[kMostPlanes];
    const float** pixel = pixels;
    for (int64_t down = top; down < top + side_ + 2; ++down) {
      for (int64_t across = left; across < left + side_ + 2; ++across) {
        *pixel++ = sizes_.Inside(down, across) ? x + sizes_.OffsetOf(tile.item, down, across)
                                               : kZeros.data();
      }
    }
    kernels_.input(pixels, form_.channels, planes + i * form_.channels, input_stride_);
  }
}

bool WinogradStep::TransformOutput(const RunState& state, const Block& block,
                                   const float* planes) const {
  const auto [height, width] = sizes_.to;
  float discarded[kBlockFilters];
  for (int64_t i = 0; i < block.rows; ++i) {
    const Tile tile = TileAt(block.row + i);
    const int64_t rows = std::min(side_, height - tile.y),
                  columns = std::min(side_, width - tile.x);
    const int64_t corner = (tile.item * height + tile.y) * width + tile.x;
    float* const first = result_.At<float>(state, corner * form_.filters + block.column);
    float* pixels[kMostPlanes];
    for (int64_t y = 0; y < side_; ++y) {
      for (int64_t x = 0; x < side_; ++x) {
        pixels[y * side_ + x] =
            y < rows && x < columns ? first + (y * width + x) * form_.filters : discarded;
      }
    }
    if (!kernels_.output(planes + i * kBlockFilters, product_stride_, block.columns, pixels))
      return false;
    for (int64_t y = 0; y < rows; ++y) {
      finisher_.Run(state, {corner + y * width, columns, block.column, block.columns},
                    pixels[y * side_], form_.filters);
    }
  }
  return true;
}

// Neighbouring blocks share their tiles, so that a thread transforms each only once.
bool WinogradStep::RunBlock(int64_t index, const RunState& state, int worker) const {
  const int64_t filter_blocks = DivideUp(form_.filters, kBlockFilters);
  const int64_t tile = index / filter_blocks * block_tiles_,
                filter = index % filter_blocks * kBlockFilters;
  const Block block{tile, std::min(block_tiles_, tiles_ - tile), filter,
                    std::min(kBlockFilters, form_.filters - filter)};
  std::byte* const scratch = state.ScratchOf(worker);
  auto* const inputs = reinterpret_cast<float*>(scratch + inputs_at_);
  auto* const products = reinterpret_cast<float*>(scratch + products_at_);
  if (std::exchange(*reinterpret_cast<int64_t*>(scratch), tile) != tile)
    TransformInput(state, tile, block.rows, inputs);
  for (int64_t plane = 0; plane < planes_; ++plane) {
    form_.kernels.multiply(
        {.left = inputs + plane * input_stride_,
         .left_stride = form_.channels,
         .panels = weights_ + (filter * planes_ + plane * kBlockFilters) * form_.channels,
         .panel_stride = form_.channels * form_.kernels.panel_columns,
         .result = products + plane * product_stride_,
         .result_stride = kBlockFilters,
         .rows = block.rows,
         .depth = form_.channels,
         .columns = block.columns});
  }
  return TransformOutput(state, block, products);
}

}  // namespace stillgraph::internal
