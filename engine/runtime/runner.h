// The inside of a Context: validates feeds and outputs, binds sizes, and puts faults into words.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/runtime/compilation.h"

namespace stillgraph::internal {

class Runner {
 public:
  explicit Runner(std::shared_ptr<const Compilation> compilation);

  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs);

  // If the last run failed only because a symbolic size turned out to be 1 in a broadcast: the
  // symbols that make up that size. A graph specialised to them gets past that point.
  const Bindings& sizes_to_specialise() const { return sizes_to_specialise_; }

 private:
  struct Layout {
    DType dtype;
    Sizes sizes, strides;
  };

  const PlaceholderInfo& placeholder(size_t input) const;
  absl::Status RunBound(absl::Span<Tensor> outputs);
  absl::Status Bind();
  absl::Status BindSymbols();
  absl::Status Explain(const Guard& guard);
  absl::Status CheckSizes(const Primitive& primitive) const;
  absl::Status PrepareOutput(size_t index, absl::Span<Tensor> outputs) const;
  absl::Status Describe(const Fault& fault) const;

  std::shared_ptr<const Compilation> compilation_;
  std::unique_ptr<Instance> instance_;
  std::vector<const Tensor*> inputs_;
  bool bound_ = false;
  std::vector<Layout> input_layouts_;
  std::vector<Layout> output_layouts_;
  std::vector<bool> allocates_;  // For each output of the current run.
  Bindings bindings_;
  Bindings sizes_to_specialise_;
};

}  // namespace stillgraph::internal
