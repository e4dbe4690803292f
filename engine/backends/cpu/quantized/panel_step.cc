#include "stillgraph/engine/backends/cpu/quantized/panel_step.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

// Whole tiles of every kernel.
constexpr int64_t kTileRows = 12;
// A block's sums are at most 96 KiB, and its prepared rows this much unless they are a single tile.
// Both then stay in L2, beside a panel.
constexpr int64_t kMaxSums = 24 << 10, kMaxPreparedBytes = 256 << 10;

}  // namespace

PanelStep::PanelStep(const KernelCall& call, size_t first_parameter, const RegionCode* epilogue)
    : x_(call.inputs[0]),
      result_(call.result),
      epilogue_(epilogue),
      requantizer_(Requantizer::Match(call.epilogue)) {
  weights_.emplace_back(call.inputs[1]);
  for (size_t i = first_parameter; i < call.inputs.size(); ++i)
    weights_.emplace_back(call.inputs[i]);
}

absl::StatusOr<StepMaker> PanelStep::Compile(CompositeCall& use,
                                             std::function<std::unique_ptr<PanelStep>()> make) {
  const std::unique_ptr<PanelStep> step = make();
  std::vector<Tensor> constants;
  WeightKey key(use.composite.name);
  const auto input_of = [&](const BoundOperand& bound) -> auto& {
    return use.inputs[&bound.operand - use.call.inputs.data()];
  };
  for (BoundOperand& bound : step->weights_) {
    const auto& [shape, access] = bound.operand;
    const Tensor* const constant = input_of(bound).constant;
    const std::optional<Sizes> sizes = Evaluate(shape, {}), strides = Evaluate(access.strides, {});
    if (constant == nullptr || !sizes || !strides || !access.offset.size() || CountOf(*sizes) == 0)
      return make;
    // Broadcast weights could take far more memory than the constant does, so they are not kept.
    if (constants.empty() && CountOf(*sizes) > constant->element_count()) return make;
    SG_ASSIGN_OR_RETURN(constants.emplace_back(),
                        ViewOf(*constant, *access.offset.size(), *sizes, *strides));
    key.With(constants.back());
    bound.sizes = *sizes;
  }
  const Form& form = step->form_ = step->FormOfWeights();
  for (const prim::Composite::Attribute& attribute : use.composite.attributes) {
    if (const auto* number = std::get_if<int64_t>(&attribute.value)) key.With({*number});
    if (const auto* list = std::get_if<Sizes>(&attribute.value)) key.With(*list);
  }
  key.With({step->kernels_.panel_columns, step->kernels_.splits_rows});
  SG_ASSIGN_OR_RETURN(const Tensor packed, Within("packed weights", use.weights.Share(key, [&] {
                        return step->PackAll(constants, use.backend);
                      })));
  for (const BoundOperand& bound : step->weights_) input_of(bound).packed = true;

  // The sums of the rows are needed only beside zero points, which few weights have.
  bool has_zero_points = form.layout.has_zero_points;
  const std::byte* const panels = TensorAccess::Address(packed);
  if (!form.layout.is_scaled()) {
    has_zero_points = false;
    for (int64_t column = 0; column < form.matrices * step->PaddedColumns();) {
      const int64_t width = step->PanelAt(column % step->PaddedColumns()).count;
      const auto* const zero_points =
          reinterpret_cast<const int32_t*>(panels + column * form.layout.BytesOfColumn()) + width;
      has_zero_points |= std::count(zero_points, zero_points + width, 0) < width;
      column += width;
    }
  }
  return [make, panels, form = form, has_zero_points] {
    std::unique_ptr<PanelStep> made = make();
    made->packed_ = panels;
    made->form_ = form;
    made->form_.layout.has_zero_points = has_zero_points;
    return made;
  };
}

Range PanelStep::PanelAt(int64_t column) const {
  int64_t width = kernels_.panel_columns;
  while (column + width - kernels_.lanes >= form_.columns) width /= 2;
  return {column, width};
}

absl::StatusOr<Tensor> PanelStep::PackAll(absl::Span<const Tensor> constants,
                                          const Backend& backend) const {
  std::vector<Tensor> read(constants.size());
  std::vector<WeightOperand> operands(constants.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    SG_ASSIGN_OR_RETURN(read[i], InMemory(constants[i]));
    operands[i] = {static_cast<const std::byte*>(read[i].data()), read[i].dtype(),
                   read[i].strides()};
  }
  const int64_t column_bytes = form_.layout.BytesOfColumn();
  SG_ASSIGN_OR_RETURN(
      Tensor packed,
      NewPanels(DType::kU8, CappedProduct(form_.matrices * PaddedColumns(), column_bytes),
                backend));
  for (int64_t matrix = 0; matrix < form_.matrices; ++matrix) {
    for (int64_t column = 0; column < form_.columns; column += PanelAt(column).count)
      Pack(operands, matrix, PanelAt(column),
           TensorAccess::Address(packed) + (matrix * PaddedColumns() + column) * column_bytes);
  }
  return packed;
}

void PanelStep::ChooseBlocks() {
  constexpr int64_t kWeightsInL2 = 640 << 10, kMinRows = 96, kMinBlocks = 8, kMaxColumns = 256;
  const int64_t all_rows = form_.matrices * rows_.count, panel = kernels_.panel_columns;
  const int64_t weight_bytes = CappedProduct(PaddedColumns(), form_.layout.BytesOfColumn());
  shares_rows_ = form_.matrices == 1 && form_.columns > panel &&
                 (weight_bytes > FitL2(kWeightsInL2) || all_rows < kMinRows);
  const int64_t fitting =
      std::max(FitL2(kMaxPreparedBytes) / rows_.bytes / kTileRows, int64_t{1}) * kTileRows;
  if (shares_rows_) {
    block_rows_ = EvenBlock(rows_.count, std::min(fitting, 16 * kTileRows), kTileRows);
    const int64_t most = std::min(FitL2(kMaxSums) / block_rows_, form_.columns / kMinBlocks);
    block_columns_ = std::max(most / panel, int64_t{1}) * panel;
    return;
  }
  block_columns_ = EvenBlock(form_.columns, kMaxColumns, panel);
  const int64_t most =
      std::min({fitting, FitL2(kMaxSums) / 2 / block_columns_, all_rows / kMinBlocks});
  block_rows_ =
      EvenBlock(rows_.count, std::max(most / kTileRows, int64_t{1}) * kTileRows, kTileRows);
}

ResourceUsage PanelStep::Bind(Sizer& size_of) {
  x_.Bind(size_of);
  result_.Bind(size_of);
  for (BoundOperand& operand : weights_) operand.Bind(size_of);
  rows_ = {};
  const int64_t elements = CountOf(result_.sizes);
  if (elements == 0) return {};
  if (packed_ == nullptr) form_ = FormOfWeights();
  rows_ = BindRows(size_of);
  ChooseBlocks();
  if (requantizer_) requantizer_->Bind(size_of);
  // With few rows, reading the weights takes longer than multiplying by them.
  const int64_t column_bytes = form_.layout.BytesOfColumn();
  work_ = CappedSum(CappedProduct(elements, rows_.work + 4 + epilogue_.Bind(size_of)),
                    CappedProduct(form_.matrices * form_.columns, 2 * column_bytes));

  Offsets scratch;
  scratch.Take((kMaxSums + kernels_.lanes) * sizeof(int32_t));
  panel_at_ = scratch.Take(packed_ ? 0 : CappedProduct(column_bytes, kernels_.panel_columns));
  further_at_ = scratch.Take(rows_.further_scratch);
  const int64_t rows = RoundUp(rows_.count, SplitTile::kRows);
  const int64_t prepared = std::max(CappedProduct(std::min(rows, kTileRows), rows_.bytes),
                                    std::min(CappedProduct(rows, rows_.bytes), kMaxPreparedBytes));
  prepared_at_ = scratch.Take(prepared);
  Offsets shared;
  shared.Take(rows_.source_bytes);
  shared_rows_at_ = shared.Take(prepared);
  return {.scratch_per_worker = scratch.bytes(), .shared = shared.bytes(), .work = work_};
}

void PanelStep::Run(const RunState& state) const {
  if (rows_.count == 0) return;
  PrepareSource(state);
  if (state.interruption.happened()) return;
  const int64_t row_blocks = DivideUp(rows_.count, block_rows_),
                column_blocks = DivideUp(form_.columns, block_columns_);
  if (!shares_rows_) {
    return state.Share(
        work_, row_blocks * form_.matrices, [&](int64_t begin, int64_t end, int worker) {
          std::byte* const scratch = state.ScratchOf(worker);
          for (int64_t block = begin; block < end; ++block) {
            // Matrices that lie side by side read the same part of x.
            const int64_t matrix = rows_.side_by_side ? block % form_.matrices : block / row_blocks;
            const Strip strip{matrix,
                              BlockIndex(rows_.side_by_side ? block / form_.matrices : block)
                                  .Take(rows_.count, block_rows_),
                              scratch + prepared_at_};
            Prepare(state, strip);
            for (int64_t i = 0; i < column_blocks && (i == 0 || !state.interruption.Poll()); ++i)
              RunBlock(state, strip, BlockIndex(i).Take(form_.columns, block_columns_), scratch);
          }
        });
  }
  for (int64_t block = 0; block < row_blocks && !state.interruption.happened(); ++block) {
    const Strip strip{0, BlockIndex(block).Take(rows_.count, block_rows_),
                      state.shared_scratch + shared_rows_at_};
    constexpr int64_t kWorkPerByte = 8;
    constexpr int64_t kTogether = SplitTile::kRows;
    state.Share(strip.rows.count * rows_.bytes * kWorkPerByte,
                DivideUp(strip.rows.count, kTogether), [&](int64_t begin, int64_t end, int) {
                  const int64_t first = begin * kTogether,
                                count = std::min(end * kTogether, strip.rows.count) - first;
                  Prepare(
                      state,
                      {0, {strip.rows.first + first, count}, strip.prepared + first * rows_.bytes});
                });
    if (state.interruption.happened()) return;
    state.Share(work_ / row_blocks, column_blocks, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i)
        RunBlock(state, strip, BlockIndex(i).Take(form_.columns, block_columns_),
                 state.ScratchOf(worker));
    });
  }
}

void PanelStep::RunBlock(const RunState& state, const Strip& strip, Range columns,
                         std::byte* scratch) const {
  // The epilogue is fastest on rows with no gaps. A ragged row then runs over into the next, so its
  // panel goes first; but sums that are added to need room of their own.
  const bool adds = form_.layout.is_scaled();
  const int64_t stride = adds ? RoundUp(columns.count, kernels_.lanes) : columns.count;
  if (adds) std::memset(scratch, 0, strip.rows.count * stride * sizeof(float));
  PanelProduct product{.layout = form_.layout,
                       .rows = strip.rows.count,
                       .prepared = strip.prepared,
                       .row_bytes = rows_.bytes,
                       .result_stride = stride};
  const int64_t columns_before = strip.matrix * PaddedColumns();
  const auto multiply = [&](Range panel) {
    product.columns = panel.count;
    product.result = scratch + (panel.first - columns.first) * sizeof(int32_t);
    if (packed_ != nullptr) {
      product.panel = packed_ + (columns_before + panel.first) * form_.layout.BytesOfColumn();
    } else {
      WeightOperand operands[kMaxWeightOperands];
      for (size_t i = 0; i < weights_.size(); ++i)
        operands[i] = {weights_[i].At(state), weights_[i].dtype, weights_[i].strides};
      Pack({operands, weights_.size()}, strip.matrix, panel, scratch + panel_at_);
      product.panel = scratch + panel_at_;
    }
    Multiply(state, strip, panel.first, product, scratch + further_at_);
  };
  const int64_t end = columns.first + columns.count;
  for (const bool ragged : {true, false}) {
    for (int64_t column = columns.first; column < end; column += PanelAt(column).count) {
      if (ragged == (column + PanelAt(column).count > end)) multiply(PanelAt(column));
    }
  }

  const Block block{
      strip.rows.first + (rows_.side_by_side ? 0 : strip.matrix * rows_.count), strip.rows.count,
      columns.first + (rows_.side_by_side ? strip.matrix * form_.columns : 0), columns.count};
  const int64_t pitch = result_.sizes.back();
  std::byte* const result = result_.At(state, block.row * pitch + block.column);
  if (requantizer_ && requantizer_->Run(state, block, reinterpret_cast<const int32_t*>(scratch),
                                        stride, result, pitch))
    return;
  if (epilogue_.exists()) return epilogue_.Run(state, block, {scratch, stride}, {result, pitch});
  moves_.copy_plane(scratch, result, {block.rows, block.columns, {stride, 1}, {pitch, 1}});
}

}  // namespace stillgraph::internal
