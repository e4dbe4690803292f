#include "stillgraph/engine/runtime/internal/fetches.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/growth.h"

namespace stillgraph::internal {

Fetches::Fetches(const Compilation& compilation, absl::Span<const PhaseRunner> phases)
    : compilation_(compilation) {
  const auto is_measured = [&](const Dim& dim) { return compilation.graph->DependsOnValues(dim); };
  for (const PrimitiveId result : compilation.results) {
    const Primitive& value = compilation.graph->primitives[result];
    const bool grows =
        !compilation.grown_from.empty() && compilation.grown_from[fetches_.size()] >= 0;
    fetches_.push_back({&value, std::ranges::any_of(value.type.shape, is_measured), grows});
  }
  if (compilation.has_control_flow()) return;
  for (int output = 0; const int index : phases[0].phase().fetches) {
    const Layout& layout = phases[0].layout(output++);
    if (index != Phase::kNotFetched) fetches_[index].first = &layout;
  }
}

int64_t Fetches::Fetch::BytesFor(int64_t elements) const {
  return CappedProduct(elements, ByteSize(value->type.dtype));
}

void Fetches::ForgetMaxSizes() {
  for (Fetch& fetch : fetches_) fetch.most_elements = 0;
}

void Fetches::NoteMaxSizes(const PhaseRunner& phase) {
  for (int output = 0; const int index : phase.phase().fetches) {
    const Layout& layout = phase.layout(output++);
    if (index != Phase::kNotFetched) fetches_[index].most_elements = CountOf(layout.sizes);
  }
}

int64_t Fetches::MaxBytes() const {
  int64_t bytes = 0;
  for (const Fetch& fetch : fetches_) bytes = CappedSum(bytes, fetch.BytesFor(fetch.most_elements));
  return bytes;
}

void Fetches::AddAllocatedTo(Footprint& footprint) const {
  for (const Fetch& fetch : fetches_) {
    if (!fetch.allocated) continue;
    const int64_t bytes = fetch.BytesFor(fetch.most_elements);
    footprint.bytes = CappedSum(footprint.bytes, bytes);
    footprint.NotePart(bytes, fetch.value->node);
  }
}

template <class... Words>
absl::Status Fetches::Refuse(size_t index, const Words&... words) const {
  return Invalid("output ", Quoted(compilation_.fetches[index]), ": ", words...);
}

bool Fetches::Fetch::MayResize(const Tensor& output) const {
  const OutputRule rule = TensorAccess::RuleOf(output);
  if (grows || output.dtype() != value->type.dtype) return false;
  if (depends_on_values || rule == OutputRule::kReplace || rule == OutputRule::kReshape)
    return true;
  const auto agrees = [](const Dim& dim, int64_t size) {
    return dim.size().value_or(size) == size;
  };
  return rule == OutputRule::kResize &&
         std::ranges::equal(value->type.shape, output.sizes(), agrees);
}

absl::Status Fetches::Check(size_t index, const Tensor& output) {
  Fetch& fetch = fetches_[index];
  fetch.has_sizes = fetch.first && fetch.first->HasTypeOf(output);
  const bool has_type =
      fetch.has_sizes ||
      (fetch.first ? fetch.MayResize(output) : output.dtype() == fetch.value->type.dtype);
  if (!has_type) [[unlikely]] {
    return Refuse(index, "expected ", fetch.first ? fetch.first->type() : fetch.value->type,
                  ", got ", output.type());
  }
  if (!compilation_.IsOnDevice(output)) [[unlikely]]
    return Refuse(index, compilation_.WrongPlace(output));
  if (!output.is_writable()) [[unlikely]]
    return Refuse(index, "expected writable memory, got a read-only tensor");
  if (!output.is_dense() && !fetch.grows) [[unlikely]]
    return Refuse(index, "expected dense memory, got strides ", FormatList(output.strides()));
  return absl::OkStatus();
}

absl::Status Fetches::CheckGrowth(TensorList feeds, absl::Span<const Tensor> outputs) const {
  for (size_t i = 0; i < fetches_.size(); ++i) {
    if (!fetches_[i].grows) continue;
    const absl::Status status = CheckGrown(*feeds[compilation_.grown_from[i]], outputs[i]);
    if (!status.ok()) return Refuse(i, status.message());
  }
  return absl::OkStatus();
}

bool Fetches::ReplaceIfOutgrown(size_t index, const Layout& layout, const Tensor& output) {
  Fetch& fetch = fetches_[index];
  const bool outgrown = !fetch.grows && TensorAccess::RuleOf(output) == OutputRule::kReplace &&
                        TensorAccess::Room(output) < CountOf(layout.sizes);
  fetch.allocated |= outgrown;
  return outgrown;
}

int64_t Fetches::Excess(size_t index, const Layout& layout) const {
  const Fetch& fetch = fetches_[index];
  const int64_t more = CountOf(layout.sizes) - fetch.most_elements;
  return fetch.allocated && more > 0 ? fetch.BytesFor(more) : 0;
}

absl::Status Fetches::Fit(size_t index, const Layout& layout, Tensor& output,
                          const Bindings& bindings) {
  Fetch& fetch = fetches_[index];
  const int64_t count = CountOf(layout.sizes);
  if (fetch.allocated) {
    if (const absl::Status status = RefuseMistake(output); !status.ok())
      return Refuse(index, status.message());
    fetch.most_elements = std::max(fetch.most_elements, count);
    auto tensor = compilation_.NewTensor(layout.dtype, layout.sizes);
    if (!tensor.ok()) {
      const absl::Status error =
          Within("output " + Quoted(compilation_.fetches[index]), tensor.status());
      return compilation_.graph->Blame(fetch.value->node, error, bindings);
    }
    output = *std::move(tensor);
    TensorAccess::SetRule(output, OutputRule::kReplace);
  } else if (!layout.HasTypeOf(output) && !fetch.MayResize(output)) {
    return Refuse(index, "expected ", layout.type(), ", got ", output.type());
  } else if (fetch.grows) {
    return absl::OkStatus();
  } else if (TensorAccess::Room(output) < count) {
    return Refuse(index, "the result is ", layout.type(), ", but there is room for only ",
                  Counted(TensorAccess::Room(output), "element"));
  }
  TensorAccess::Resize(output, layout.sizes);
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
