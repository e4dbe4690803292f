// The composite "matmul_quantized": f32 rows by weights in scaled blocks. Its operands are x, the
// weights, their scales and perhaps their zero points, as QuantizedMatMul takes them.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/quantized/panel_step.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

float NumberAt(const WeightOperand& operand, int64_t row, int64_t column) {
  const int64_t at = row * operand.strides[0] + column * operand.strides[1];
  return VisitDType(operand.dtype, [&]<class T>() {
    return Convert<float>(reinterpret_cast<const T*>(operand.data)[at]);
  });
}

class BlockStep : public PanelStep {
 public:
  BlockStep(const KernelCall& call, const prim::Composite& composite, const RegionCode* epilogue)
      : PanelStep(call, /*first_parameter=*/2, epilogue),
        bits_(composite.Get<int64_t>("bits")),
        block_(composite.Get<int64_t>("block_size")),
        quantizes_x_(composite.Get<bool>("quantize_x")) {}

 private:
  // How many weights of a column are dequantized at a time. A panel of them stays in L1.
  static constexpr int64_t kPiece = 96;

  // Whether the weights and their parameters begin with the columns, or else end with them.
  bool ByColumns() const { return weights_[0].sizes.size() == 3; }

  Form FormOfWeights() const override {
    const Sizes& scales = weights_[1].sizes;
    PanelLayout layout{bits_ == 4 ? WeightFormat::kNibbles : WeightFormat::kBytes,
                       scales[ByColumns() ? 1 : 0], 0, weights_.size() > 2};
    layout.block_words = DivideUp(ByColumns() ? block_ : std::min(block_, weights_[0].sizes[0]),
                                  layout.DepthOfWord());
    return {1, scales[ByColumns() ? 0 : 1], layout};
  }

  int64_t TermBytes() const {
    return RoundUp(form_.layout.blocks * int64_t{sizeof(BlockTerms)}, kMaxVectorBytes);
  }

  Rows BindRows(Sizer&) override {
    const PanelLayout& layout = form_.layout;
    const int64_t count = CountOf(result_.sizes) / form_.columns,
                  depth = layout.blocks * layout.block_words * layout.DepthOfWord();
    if (quantizes_x_)
      return {count, TermBytes() + RoundUp(depth, kMaxVectorBytes) + kMaxVectorBytes, depth / 4};
    // Nothing is prepared, so any number of rows can share the work of dequantizing.
    return {.count = count,
            .bytes = 1,
            .work = depth,
            .further_scratch = (2 * kPiece + 8) * kernels_.panel_columns * int64_t{sizeof(float)}};
  }

  // One of the integers that are packed along the last axis from `first` on, made unsigned.
  uint32_t CodeAt(const WeightOperand& operand, int64_t first, int64_t index) const {
    const auto byte =
        static_cast<uint32_t>(operand.data[first + (index * bits_ >> 3) * operand.strides.back()]);
    return (byte >> (index * bits_ & 7) & (2 * Middle() - 1)) ^
           (operand.dtype == DType::kI8 ? Middle() : 0);
  }
  uint32_t Middle() const { return 1 << (bits_ - 1); }

  // The weights of a column from `k` on, which are within one block.
  uint32_t WordAt(const WeightOperand& weights, int64_t column, int64_t block, int64_t k) const {
    const absl::Span<const int64_t> strides = weights.strides;
    const int64_t each = form_.layout.DepthOfWord(),
                  first = ByColumns() ? column * strides[0] + block * strides[1] : 0;
    const int64_t count = std::min(
        each, (ByColumns() ? block_ : std::min(block_, weights_[0].sizes[0] - block * block_)) - k);
    uint32_t word = 0;
    if (ByColumns() && count == each && strides[2] == 1 && weights.dtype == DType::kU8) {
      std::memcpy(&word, weights.data + first + (k * bits_ >> 3), sizeof(word));
      return word;
    }
    for (int64_t i = 0; i < count; ++i)
      word |= (ByColumns() ? CodeAt(weights, first, k + i)
                           : CodeAt(weights, (block * block_ + k + i) * strides[0], column))
              << (i * bits_);
    return word;
  }

  void Pack(WeightOperands operands, int64_t, Range columns, std::byte* panel) const override {
    const PanelLayout& layout = form_.layout;
    const int64_t width = columns.count, used = std::min(width, form_.columns - columns.first);
    const auto middle = static_cast<float>(Middle());
    if (used < width) std::memset(panel, 0, width * layout.BytesOfColumn());
    for (int64_t block = 0; block < layout.blocks;
         ++block, panel += width * layout.BytesOfColumn() / layout.blocks) {
      for (int64_t i = 0, column = columns.first; i < used; ++i, ++column) {
        std::byte* to = panel + 4 * i;
        const auto put = [&](auto word) {
          std::memcpy(std::exchange(to, to + 4 * width), &word, 4);
        };
        const auto [row, index] = ByColumns() ? std::pair(column, block) : std::pair(block, column);
        put(NumberAt(operands[1], row, index));
        if (layout.has_zero_points) {
          const WeightOperand& zero = operands[2];
          put(1 - (IsFloat(zero.dtype)
                       ? NumberAt(zero, row, index) + (operands[0].dtype == DType::kI8 ? middle : 0)
                       : static_cast<float>(CodeAt(zero, row * zero.strides[0], index))) /
                      middle);
        }
        for (int64_t word = 0; word < layout.block_words; ++word)
          put(WordAt(operands[0], column, block, word * layout.DepthOfWord()));
      }
    }
  }

  void Prepare(const RunState& state, const Strip& strip) const override {
    const int64_t depth = x_.sizes.back();
    for (int64_t i = 0; quantizes_x_ && i < strip.rows.count; ++i) {
      std::byte* const prepared = strip.prepared + i * rows_.bytes;
      kernels_.quantize_row(x_.At<float>(state, (strip.rows.first + i) * depth), depth, block_,
                            form_.layout, reinterpret_cast<BlockTerms*>(prepared),
                            prepared + TermBytes());
    }
  }

  void Multiply(const RunState& state, const Strip& strip, int64_t, PanelProduct& product,
                std::byte* scratch) const override {
    if (!quantizes_x_)
      return MultiplyFloats(state, strip, product, reinterpret_cast<float*>(scratch));
    product.elements_at = TermBytes();
    kernels_.multiply(product);
  }

  // Hands pieces of the panel to the f32 microkernel, so the bits are those of a MatMul.
  void MultiplyFloats(const RunState& state, const Strip& strip, const PanelProduct& product,
                      float* weights) const {
    const PanelLayout& layout = form_.layout;
    const int64_t depth = x_.sizes.back(), each = layout.DepthOfWord(), width = product.columns;
    MatMulBlock piece{.left_stride = depth,
                      .panels = weights,
                      .pitch = width,
                      .result = product.result,
                      .result_stride = product.result_stride,
                      .rows = product.rows,
                      .depth = 0,
                      .columns = width,
                      .continues = true};
    for (int64_t k = 0, count = 0; k < depth; k += count) {
      const int64_t block = k / block_, within = k % block_;
      count = std::min({kPiece, block_ - within, depth - k});
      kernels_.dequantize(
          layout, product.panel + block * (layout.BytesOfColumn() / layout.blocks) * width, width,
          within / each, DivideUp(count, each), weights + piece.depth * width);
      piece.depth += count;
      if (piece.depth < kPiece && k + count < depth) continue;
      piece.left = x_.At(state, strip.rows.first * depth + k + count - piece.depth);
      gemm_.multiply(piece);
      piece.depth = 0;
    }
  }

  const int64_t bits_, block_;
  const bool quantizes_x_;
  const MatMulKernels gemm_ = FindMatMulKernels(DType::kF32);
};

}  // namespace

absl::StatusOr<StepMaker> CompileQuantizedMatMul(CompositeCall& use) {
  return PanelStep::Compile(
      use, [&call = use.call, &composite = use.composite, epilogue = use.epilogue] {
        return std::make_unique<BlockStep>(call, composite, epilogue.get());
      });
}

}  // namespace stillgraph::internal
