#include "stillgraph/engine/backends/cpu/conv/transposed_step.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// A panel may be read from any of its columns, and so for up to a vector beyond its end.
constexpr int64_t kSlack = kMaxVectorBytes / sizeof(float);

// Enough filters fill the vectors by themselves.
int64_t ChunkTaps(const ConvForm& form) {
  const bool joins = form.groups == 1 && form.dilation[2] == 1 &&
                     form.filters % form.gemm.panel_columns != 0 &&
                     form.filters < 2 * form.gemm.panel_columns;
  return joins ? std::min(form.stride[2], form.taps[2]) : 1;
}

// The first i of at least 0 for which i * stride reaches `position`.
int64_t FirstFrom(int64_t position, int64_t stride) {
  return DivideUp(std::max<int64_t>(position, 0), stride);
}

}  // namespace

TransposedLayout::TransposedLayout(const ConvForm& form)
    : chunk_taps(ChunkTaps(form)),
      chunks_per_row(DivideUp(form.taps[2], chunk_taps)),
      chunks(form.taps[0] * form.taps[1] * chunks_per_row),
      panels(form, chunk_taps * form.filters),
      panel_floats(CappedProduct(form.channels, panels.pitch)) {}

void TransposedLayout::Pack(const ConvForm& form, const float* weights, const Sizes& strides,
                            int64_t index, float* packed) const {
  const int64_t chunk = index / panels.count, first_tap = chunk % chunks_per_row * chunk_taps;
  const ConvPanels::Panel panel = panels[index % panels.count];
  float* const to = packed + index * panel_floats;
  std::fill_n(to, panel_floats, 0.0F);
  for (int64_t j = 0; j < panel.filters; ++j) {
    // Only one of these two can be above 0, since groups have chunks of one tap.
    const int64_t turn = (panel.filter + j) / form.filters;
    const int64_t group = turn % form.groups, tap = first_tap + turn / form.groups;
    if (tap >= form.taps[2]) break;
    const float* const from =
        weights + group * form.channels * strides[0] +
        (panel.filter + j) % form.filters * strides[1] +
        form.OffsetOfTap(chunk / chunks_per_row * form.taps[2] + tap, strides);
    for (int64_t k = 0, stride = strides[0]; k < form.channels; ++k)
      to[k * panels.pitch + j] = from[k * stride];
  }
}

absl::StatusOr<Tensor> TransposedStep::PackWeights(const ConvForm& form, const Tensor& weights,
                                                   const Backend& backend) {
  const TransposedLayout layout(form);
  SG_ASSIGN_OR_RETURN(Tensor packed, NewPanels(DType::kF32, layout.floats() + kSlack, backend));
  SG_ASSIGN_OR_RETURN(const Tensor all, InMemory(weights));
  for (int64_t i = 0; i < layout.chunks * layout.panels.count; ++i)
    layout.Pack(form, all.data<float>(), all.strides(), i, packed.mutable_data<float>());
  return packed;
}

TransposedStep::TransposedStep(const KernelCall& call, const ConvForm& form, const float* packed,
                               const RegionCode* epilogue)
    : x_(call.inputs[0]),
      weights_(call.inputs[1]),
      result_(call.result),
      form_(form),
      layout_(form),
      packed_(packed),
      epilogue_(epilogue) {}

ResourceUsage TransposedStep::Bind(Sizer& size_of) {
  for (BoundOperand* operand : {&x_, &weights_, &result_}) operand->Bind(size_of);
  sizes_ = ConvSizes(x_, result_);
  blocks_ = 0;
  const int64_t elements = CountOf(result_.sizes);
  if (elements == 0) return {};
  for (const int axis : {0, 1}) {
    phases_[axis] = std::min(form_.stride[axis], sizes_.to[axis]);
    lines_[axis] = DivideUp(sizes_.to[axis], form_.stride[axis]);
  }
  const int64_t lines = sizes_.batch * lines_[0] * lines_[1];
  // A cell is a stride's worth of columns, in which each chunk has one pixel of x to add.
  const int64_t cells = DivideUp(sizes_.to[2], form_.stride[2]);
  const int64_t block_cells = EvenBlock(cells, kMaxPixels / 2, kMatMulRows);
  block_width_ = block_cells * form_.stride[2];
  block_lines_ = EvenBlock(lines, kMaxPixels / std::min(cells, block_cells), 1);
  // The panels of a chunk of several taps write to the same results, so one block takes them all.
  constexpr int64_t kBlockFloats = 16 << 10;
  block_panels_ = layout_.chunk_taps > 1
                      ? layout_.panels.count
                      : std::max<int64_t>(kBlockFloats / layout_.panel_floats, 1);
  blocks_ = phases_[0] * phases_[1] * DivideUp(lines, block_lines_) * DivideUp(cells, block_cells) *
            DivideUp(layout_.panels.count, block_panels_);

  const int64_t pixels = CountOf(x_.sizes) / sizes_.channels;
  const int64_t adds = CappedProduct(layout_.chunks * layout_.panels.count * layout_.panels.pitch,
                                     form_.channels + 8);
  work_ = CappedSum(CappedProduct(adds, std::max<int64_t>(pixels / kMultiplyAddsPerByte, 4)),
                    CappedProduct(elements, 2 * sizeof(float) + epilogue_.Bind(size_of)));
  return {.shared = packed_ ? 0 : CappedProduct(layout_.floats() + kSlack, sizeof(float)),
          .work = work_};
}

void TransposedStep::Run(const RunState& state) const {
  if (blocks_ == 0) return;
  auto* const fed = reinterpret_cast<float*>(state.shared_scratch);
  if (packed_ == nullptr) {
    state.Share(layout_.floats() * 32, layout_.chunks * layout_.panels.count,
                [&](int64_t begin, int64_t end, int) {
                  for (int64_t i = begin; i < end; ++i)
                    layout_.Pack(form_, weights_.At<float>(state), weights_.strides, i, fed);
                });
  }
  state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block)
      RunBlock(BlockIndex(block), state, packed_ ? packed_ : fed);
  });
}

void TransposedStep::AddChunk(const RunState& state, const Place& place, const Triple& tap,
                              const float* panels) const {
  const int64_t stride = form_.stride[2], filters = sizes_.filters;
  const int64_t taps = std::min(layout_.chunk_taps, form_.taps[2] - tap[2]);
  // Pixel i of x reaches the results from i * stride + shift on.
  const int64_t shift = tap[2] * form_.dilation[2] - form_.before[2];
  const int64_t end = std::min(FirstFrom(place.end - shift, stride), sizes_.from[2]);
  const int64_t end_of_whole = FirstFrom(place.end - shift - taps + 1, stride);

  uintptr_t runs[kMaxPixels];
  float* results[kMaxPixels];
  for (int64_t i = FirstFrom(place.begin - shift - taps + 1, stride); i < end;) {
    // The first and the last pixel may reach the block with only some of the chunk's taps.
    const int64_t column = i * stride + shift, low = std::max<int64_t>(place.begin - column, 0);
    const int64_t high = std::min(taps, place.end - column);
    const int64_t count = high - low < taps ? 1 : std::min(end, end_of_whole) - i;
    ConvBlock block{.runs = runs,
                    .run_count = 1,
                    .run_length = form_.channels,
                    .results = results,
                    .continues = true};
    for (const Line& line : place.lines) {
      const int64_t z = (line.z + form_.before[0] - tap[0] * form_.dilation[0]) / form_.stride[0];
      const int64_t y = (line.y + form_.before[1] - tap[1] * form_.dilation[1]) / form_.stride[1];
      if (!sizes_.Inside(0, z) || !sizes_.Inside(1, y)) continue;
      const float* const x = x_.At<float>(
          state, static_cast<int64_t>(sizes_.PixelAt(line.item, z, y, i)) * sizes_.channels);
      float* const result = result_.At<float>(state, (line.pixel + column + low) * filters);
      for (int64_t j = 0; j < count; ++j, ++block.pixels) {
        runs[block.pixels] = reinterpret_cast<uintptr_t>(x + j * sizes_.channels);
        results[block.pixels] = result + j * stride * filters;
      }
    }
    for (int64_t panel = place.first_panel; panel < place.end_panel && block.pixels > 0; ++panel) {
      layout_.panels.Describe(panel, block);
      const int64_t skipped = std::max<int64_t>(low * filters - block.filter, 0);
      block.filters = std::min(block.filters, high * filters - block.filter) - skipped;
      if (block.filters <= 0) continue;
      block.filter += skipped - low * filters;
      block.panel = panels + panel * layout_.panel_floats + skipped;
      block.next_panel =
          panels +
          (panel + 1 < place.end_panel ? panel + 1 : layout_.panels.count + place.first_panel) *
              layout_.panel_floats;
      form_.kernels.convolve(block);
    }
    i += count;
  }
}

// Neighbouring blocks share their weights.
void TransposedStep::RunBlock(BlockIndex index, const RunState& state, const float* weights) const {
  const Range columns = index.Take(sizes_.to[2], block_width_);
  const Range in_phase = index.Take(sizes_.batch * lines_[0] * lines_[1], block_lines_);
  const Range panels = index.Take(layout_.panels.count, block_panels_);
  const int64_t phase_y = index.Take(phases_[1], 1).first,
                phase_z = index.Take(phases_[0], 1).first;
  Place place{
      {}, columns.first, columns.first + columns.count, panels.first, panels.first + panels.count};

  Line lines[kMaxPixels];
  size_t count = 0;
  for (int64_t i = in_phase.first; i < in_phase.first + in_phase.count; ++i) {
    Line line{i / lines_[1] / lines_[0], i / lines_[1] % lines_[0] * form_.stride[0] + phase_z,
              i % lines_[1] * form_.stride[1] + phase_y};
    if (line.z >= sizes_.to[0] || line.y >= sizes_.to[1]) continue;
    line.pixel = ((line.item * sizes_.to[0] + line.z) * sizes_.to[1] + line.y) * sizes_.to[2];
    lines[count++] = line;
  }
  place.lines = {lines, count};

  const int64_t filter = layout_.panels[place.first_panel].filter, width = place.end - place.begin;
  const ConvPanels::Panel last = layout_.panels[place.end_panel - 1];
  const int64_t filters = std::min(last.filter + last.filters, sizes_.filters) - filter;
  const auto first_of = [&](const Line& line) {
    return result_.At<float>(state, (line.pixel + place.begin) * sizes_.filters + filter);
  };
  const bool contiguous = filters == sizes_.filters;
  for (const Line& line : place.lines) {
    for (int64_t i = 0; i < (contiguous ? 1 : width); ++i)
      std::fill_n(first_of(line) + i * sizes_.filters, contiguous ? width * filters : filters,
                  0.0F);
  }
  for (int64_t row = 0; row < form_.taps[0] * form_.taps[1]; ++row) {
    Triple tap = form_.TapAt(row * form_.taps[2]);
    if ((phase_z + form_.before[0] - tap[0] * form_.dilation[0]) % form_.stride[0] != 0 ||
        (phase_y + form_.before[1] - tap[1] * form_.dilation[1]) % form_.stride[1] != 0)
      continue;
    for (int64_t chunk = row * layout_.chunks_per_row; tap[2] < form_.taps[2];
         ++chunk, tap[2] += layout_.chunk_taps) {
      if (state.interruption.Poll()) return;
      AddChunk(state, place, tap, weights + chunk * layout_.panels.count * layout_.panel_floats);
    }
  }
  for (const Line& line : place.lines) {
    epilogue_.Run(state, {line.pixel + place.begin, width, filter, filters}, first_of(line),
                  sizes_.filters);
  }
}

}  // namespace stillgraph::internal
