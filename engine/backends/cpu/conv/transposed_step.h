// Runs a ConvTranspose by overlap-add. For each tap, the indirect GEMM adds the products of the
// pixels of x straight to the results that they belong to, so no zero is ever multiplied.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"

namespace stillgraph::internal {

// The packed weights. A chunk is some taps along the last axis whose results lie side by side, so
// that they can count as the filters of one tap. Each chunk has its own panels.
struct TransposedLayout {
  explicit TransposedLayout(const ConvForm& form);

  int64_t floats() const { return CappedProduct(chunks * panels.count, panel_floats); }
  // Packs the `index`th of all the panels.
  void Pack(const ConvForm& form, const float* weights, const Sizes& strides, int64_t index,
            float* packed) const;

  int64_t chunk_taps, chunks_per_row, chunks;
  ConvPanels panels;
  int64_t panel_floats;
};

class TransposedStep : public Step {
 public:
  static absl::StatusOr<Tensor> PackWeights(const ConvForm& form, const Tensor& weights,
                                            const Backend& backend);

  // Without `packed`, each run first packs the weights into scratch.
  TransposedStep(const KernelCall& call, const ConvForm& form, const float* packed,
                 const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // The most pixels of x that a block multiplies by one tap.
  static constexpr int64_t kMaxPixels = 96;

  // A row of the result.
  struct Line {
    int64_t item, z, y;
    int64_t pixel;  // Its first, counted through the whole result.
  };
  // Some panels of a range of columns, in lines that take the same taps.
  struct Place {
    absl::Span<const Line> lines;
    int64_t begin, end, first_panel, end_panel;
  };

  // Adds the products of a chunk that begins at `tap`.
  void AddChunk(const RunState& state, const Place& place, const Triple& tap,
                const float* panels) const;
  void RunBlock(BlockIndex index, const RunState& state, const float* weights) const;

  BoundOperand x_, weights_, result_;
  const ConvForm form_;
  const TransposedLayout layout_;
  const float* packed_;
  EpilogueRunner epilogue_;

  ConvSizes sizes_;
  // Lines whose positions have the same remainders by the strides are of one phase. These count the
  // phases on the first two axes, and the lines of each.
  int64_t phases_[2] = {}, lines_[2] = {};
  int64_t block_lines_ = 0, block_width_ = 0, block_panels_ = 0;
  int64_t blocks_ = 0, work_ = 0;
};

}  // namespace stillgraph::internal
