// For back ends that run a Plan: its sizes as numbers, and its buffers as addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/runtime/backend/backend.h"

namespace stillgraph::internal {

// The values of the first Dims that a caller's steps have asked for. When one size changes, as the
// length of a decoder's cache does, the steps that asked for no other need not be bound again.
class KnownDims {
 public:
  // A bit for each Dim. The last stands for all those that found no room, and always changes.
  using Set = uint64_t;
  static constexpr Set kOthers = Set{1} << 63;

  KnownDims() { entries_.reserve(kRoom); }

  // Evaluates them again, and gives those that have changed or have no value.
  Set Update(const Bindings& bindings);
  // Also adds the Dim to `asked`.
  std::optional<int64_t> ValueOf(const Dim& dim, const Bindings& bindings, Set& asked);

 private:
  static constexpr size_t kRoom = 56;
  struct Entry {
    Set bit;
    std::optional<int64_t> value;
  };
  absl::flat_hash_map<Dim, Entry> entries_;
};

// Turns a plan's Dims into numbers.
class DimSizer {
 public:
  explicit DimSizer(const Bindings& bindings) : bindings_(bindings) {}

  // A failure gives 0 and is remembered, so that callers need not check each number.
  int64_t operator()(const Dim& dim) { return dim.size() ? *dim.size() : ValueOf(dim); }
  Sizes operator()(const Shape& dims) {
    Sizes sizes;
    for (const Dim& dim : dims) sizes.push_back((*this)(dim));
    return sizes;
  }
  absl::Status status() const;

  // If set, each number that depends on the bindings is added to it.
  std::vector<int64_t>* trace = nullptr;
  // If set, numbers come from there, and `asked` collects which.
  KnownDims* known = nullptr;
  KnownDims::Set asked = 0;

 private:
  int64_t ValueOf(const Dim& dim);

  const Bindings& bindings_;
  bool failed_ = false;
};

// The addresses of a plan's buffers for one caller. The back end fills in the constants' addresses,
// and the values of symbolic buffers.
class PlanMemory {
 public:
  PlanMemory(const Program& program, const Plan& plan);

  void BindStrides(Bindings& bindings, TensorList inputs) const;
  // Takes room for the slots, for `scratch_bytes` and for the symbolic buffers, and gives the
  // offset of that scratch. Slots whose sizes have not changed come first, and then the scratch, so
  // that a size that keeps changing does not move them.
  int64_t LayOut(DimSizer& size_of, Offsets& arena, Footprint& footprint,
                 int64_t scratch_bytes = 0);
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
  std::vector<int64_t> slot_bytes_;
  std::vector<std::byte*> buffers_;
  std::vector<int> inputs_, outputs_, in_arena_, symbolic_;
};

}  // namespace stillgraph::internal
