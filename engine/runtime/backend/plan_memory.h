// For back ends that run a Plan: its sizes as numbers, and its buffers as addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/runtime/backend/backend.h"

namespace stillgraph::internal {

// Turns a plan's Dims into numbers.
class DimSizer {
 public:
  explicit DimSizer(const Bindings& bindings) : bindings_(bindings) {}

  // A failure gives 0 and is remembered, so that callers need not check each number.
  int64_t operator()(const Dim& dim) {
    if (dim.size()) return *dim.size();
    const std::optional<int64_t> size = Evaluate(dim, bindings_);
    failed_ |= !size;
    return size.value_or(0);
  }
  Sizes operator()(const Shape& dims) {
    Sizes sizes;
    for (const Dim& dim : dims) sizes.push_back((*this)(dim));
    return sizes;
  }
  absl::Status status() const;

 private:
  const Bindings& bindings_;
  bool failed_ = false;
};

// The addresses of a plan's buffers for one caller. The back end fills in the constants' addresses,
// and the values of symbolic buffers.
class PlanMemory {
 public:
  PlanMemory(const Program& program, const Plan& plan);

  void BindStrides(Bindings& bindings, TensorList inputs) const;
  // Takes room for the slots and the symbolic buffers.
  void LayOut(DimSizer& size_of, Offsets& arena, Footprint& footprint);
  void Place(std::byte* arena);
  void Point(TensorList inputs, TensorList outputs) {
    for (size_t i = 0; i < inputs.size(); ++i)
      buffers_[inputs_[i]] = TensorAccess::Address(*inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i)
      buffers_[outputs_[i]] = TensorAccess::Address(*outputs[i]);
  }

  absl::Span<std::byte*> buffers() { return absl::MakeSpan(buffers_); }
  absl::Span<const int> symbolic() const { return symbolic_; }

 private:
  const Program& program_;
  const Plan& plan_;
  std::vector<std::string> stride_symbols_;
  // The offset in the arena of each slot, and of each buffer.
  std::vector<int64_t> slots_, offsets_;
  std::vector<std::byte*> buffers_;
  std::vector<int> inputs_, outputs_, in_arena_, symbolic_;
};

}  // namespace stillgraph::internal
