// What the products by quantized weights share: the panels, the blocks, the threads and the
// epilogue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"
#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"
#include "stillgraph/engine/backends/cpu/quantized/requantizer.h"

namespace stillgraph::internal {

// The elements of one operand of the weights, in a run or in a constant.
struct WeightOperand {
  const std::byte* data = nullptr;
  DType dtype = DType::kU8;
  absl::Span<const int64_t> strides;
};

// Multiplies one or more matrices of rows, each by weights of its own. A row is first prepared:
// what the kernel needs of it is written to scratch. The sums go to scratch too, and the epilogue
// takes them from there to the result, in whatever dtype that has.
class PanelStep : public Step {
 public:
  static constexpr size_t kMaxWeightOperands = 3;

  // The operands of the weights are `inputs[1]` and those from `first_parameter` on.
  PanelStep(const KernelCall& call, size_t first_parameter, const RegionCode* epilogue);

  // Packs the weights once, if they are constant, and gives a maker of steps that use them.
  static absl::StatusOr<StepMaker> Compile(CompositeCall& use,
                                           std::function<std::unique_ptr<PanelStep>()> make);

  ResourceUsage Bind(Sizer& size_of) final;
  void Run(const RunState& state) const final;

 protected:
  using WeightOperands = absl::Span<const WeightOperand>;

  // What follows from the shapes of the weights alone.
  struct Form {
    int64_t matrices = 1, columns = 0;
    PanelLayout layout = {};
  };
  // What follows from the rest.
  struct Rows {
    int64_t count;  // For each matrix.
    int64_t bytes;  // Of a prepared one.
    int64_t work;   // Of one element of the result, as in ResourceUsage.
    // The result has each matrix's columns side by side, and not its rows one after another.
    bool side_by_side = false;
    int64_t further_scratch = 0;
    int64_t source_bytes = 0;  // What PrepareSource may write, at the start of the shared scratch.
  };
  // Some rows of one matrix, and where the first is prepared.
  struct Strip {
    int64_t matrix;
    Range rows;
    std::byte* prepared;
  };

  // The operands of the weights are bound.
  virtual Form FormOfWeights() const = 0;
  // All the operands are bound, and the result has elements.
  virtual Rows BindRows(Sizer& size_of) = 0;
  // `columns` may go beyond the matrix, to the width of the panel.
  virtual void Pack(WeightOperands operands, int64_t matrix, Range columns,
                    std::byte* panel) const = 0;
  // Once for each run, before any row is prepared.
  virtual void PrepareSource(const RunState&) const {}
  virtual void Prepare(const RunState& state, const Strip& strip) const = 0;
  // Fills in what `product` lacks for its format, and computes it.
  virtual void Multiply(const RunState& state, const Strip& strip, int64_t column,
                        PanelProduct& product, std::byte* scratch) const = 0;

  const QuantizedKernels kernels_ = FindQuantizedKernels();
  BoundOperand x_, result_;
  absl::InlinedVector<BoundOperand, kMaxWeightOperands> weights_;
  Form form_;
  Rows rows_ = {};

 private:
  int64_t PaddedColumns() const { return RoundUp(form_.columns, kernels_.lanes); }
  // The panel that begins at a column is the widest that is not mostly empty.
  Range PanelAt(int64_t column) const;
  absl::StatusOr<Tensor> PackAll(absl::Span<const Tensor> constants, const Backend& backend) const;
  void ChooseBlocks();
  void RunBlock(const RunState& state, const Strip& strip, Range columns, std::byte* scratch) const;

  const std::byte* packed_ = nullptr;  // Without these, each block packs the panels that it needs.
  EpilogueRunner epilogue_;
  std::optional<Requantizer> requantizer_;
  const MoveKernels moves_ = FindMoveKernels(sizeof(int32_t));

  // Whether the threads share the columns of the same prepared rows. Otherwise each takes rows of
  // its own, through all the columns.
  bool shares_rows_ = false;
  int64_t block_rows_ = 0, block_columns_ = 0, work_ = 0;
  // Offsets in a worker's scratch memory, which begins with the sums.
  int64_t panel_at_ = 0, further_at_ = 0, prepared_at_ = 0;
  int64_t shared_rows_at_ = 0;
};

}  // namespace stillgraph::internal
