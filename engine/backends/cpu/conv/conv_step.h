// Runs a Conv as an indirect GEMM, with a row for each pixel of the result. In place of im2col's
// copy of the windows, each block makes a table of their addresses.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {

class ConvStep : public Step {
 public:
  // Packs one panel after another.
  static absl::StatusOr<Tensor> PackWeights(const ConvForm& form, const Tensor& weights,
                                            const Backend& backend);

  // Without `packed`, each run first packs the weights into scratch.
  ConvStep(const KernelCall& call, const ConvForm& form, const float* packed,
           const RegionCode* epilogue);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // The part of the depth that is multiplied at a time: `length` elements of each of some runs.
  struct Piece {
    int64_t first_run, runs, begin, length;
  };

  WindowList FindWindows(const RunState& state, const Block& block, std::byte* scratch) const;
  const uintptr_t* FindRuns(const WindowList& windows, const Piece& piece,
                            std::byte* scratch) const;
  GemmBlocks ChooseBlocks(int64_t pixels) const;
  void RunPointwise(const RunState& state, const Block& block, const float* weights) const;
  void RunWindows(const RunState& state, const Block& block, const float* weights,
                  std::byte* scratch) const;

  BoundOperand x_, weights_, result_;
  const ConvForm form_;
  const ConvPanels panels_;
  const float* packed_;
  EpilogueRunner epilogue_;
  const int64_t run_taps_;  // How many neighbouring taps make one run.
  Piece largest_piece_;

  ConvSizes sizes_;
  bool pointwise_ = false;  // Whether the windows are just the pixels of x, as in a plain GEMM.
  bool padded_ = false;
  GemmBlocks blocks_;  // For these, each panel counts as a whole one of the GEMM's.
  int64_t work_ = 0;
  // Offsets in a worker's scratch memory, which begins with the list of windows.
  int64_t results_at_ = 0, runs_at_ = 0, zeros_at_ = 0, copies_at_ = 0;
};

}  // namespace stillgraph::internal
