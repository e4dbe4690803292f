#include "stillgraph/engine/runtime/internal/fetches.h"

#include <algorithm>

#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/growth.h"

namespace stillgraph::internal {

Fetches::Fetches(const Compilation& compilation, absl::Span<const PhaseRunner> phases)
    : compilation_(compilation), fetches_(compilation.fetches.size()) {
  const auto is_measured = [&](const Dim& dim) { return compilation.graph->DependsOnValues(dim); };
  for (const PhaseRunner& runner : phases) {
    const Phase& phase = runner.phase();
    const bool first = &runner == &phases.front();
    for (int output = 0; output < phase.fetches.size(); ++output) {
      if (phase.fetches[output] == Phase::kNotFetched) continue;
      const Primitive& value = phase.program[phase.program.outputs[output]];
      fetches_[phase.fetches[output]] = {
          &value, &runner.layout(output), first,
          !first && std::ranges::any_of(value.type.shape, is_measured),
          !phase.program.grown_from.empty() && phase.program.grown_from[output] >= 0};
    }
  }
  for (size_t i = 0; i < fetches_.size(); ++i) {
    for (size_t axis = 0; fetches_[i].grows && axis < fetches_[i].value->type.shape.size(); ++axis)
      strides_.push_back({i, axis, GrownStrideSymbol(i, axis)});
  }
}

bool Fetches::TakeStrides(absl::Span<const Tensor> outputs) {
  bool changed = false;
  for (Stride& stride : strides_) {
    const Sizes& given = outputs[stride.fetch].strides();
    if (stride.axis < given.size())
      changed |= std::exchange(stride.value, given[stride.axis]) != given[stride.axis];
  }
  return changed;
}

void Fetches::BindStrides(Bindings& bindings) const {
  for (const Stride& stride : strides_) bindings[stride.symbol] = stride.value;
}

int64_t Fetches::Fetch::BytesFor(int64_t elements) const {
  return CappedProduct(elements, ByteSize(value->type.dtype));
}

void Fetches::NoteMaxSizes(const PhaseRunner& phase, bool valid) {
  for (const int index : phase.phase().fetches) {
    if (index == Phase::kNotFetched) continue;
    fetches_[index].most_elements = valid ? CountOf(fetches_[index].layout->sizes) : 0;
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

absl::Status Fetches::Check(size_t index, const Tensor& output) const {
  const Fetch& fetch = fetches_[index];
  const bool has_type = fetch.in_first_phase ? fetch.layout->HasTypeOf(output)
                                             : output.dtype() == fetch.value->type.dtype;
  if (!has_type) [[unlikely]] {
    return Refuse(index, "expected ",
                  fetch.in_first_phase ? fetch.layout->type() : fetch.value->type, ", got ",
                  output.type());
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
    const absl::Status status = CheckGrown(*feeds[compilation_.grown_from()[i]], outputs[i]);
    if (!status.ok()) return Refuse(i, status.message());
  }
  return absl::OkStatus();
}

bool Fetches::ReplaceIfOutgrown(size_t index, const Tensor& output) {
  Fetch& fetch = fetches_[index];
  const bool outgrown = fetch.depends_on_values && TensorAccess::IsReplaceable(output) &&
                        TensorAccess::Room(output) < CountOf(fetch.layout->sizes);
  fetch.allocated |= outgrown;
  return outgrown;
}

int64_t Fetches::Excess(size_t index) const {
  const Fetch& fetch = fetches_[index];
  const int64_t more = CountOf(fetch.layout->sizes) - fetch.most_elements;
  return fetch.allocated && more > 0 ? fetch.BytesFor(more) : 0;
}

absl::Status Fetches::Fit(size_t index, Tensor& output, const Bindings& bindings) {
  Fetch& fetch = fetches_[index];
  const Layout& layout = *fetch.layout;
  const int64_t count = CountOf(layout.sizes);
  if (fetch.allocated) {
    fetch.most_elements = std::max(fetch.most_elements, count);
    auto tensor = compilation_.NewTensor(layout.dtype, layout.sizes);
    if (!tensor.ok()) {
      const absl::Status error =
          Within("output " + Quoted(compilation_.fetches[index]), tensor.status());
      return compilation_.graph->Blame(fetch.value->node, error, bindings);
    }
    output = *std::move(tensor);
    if (fetch.depends_on_values) TensorAccess::SetReplaceable(output);
  } else if (!fetch.depends_on_values && !layout.HasTypeOf(output)) {
    return Refuse(index, "expected ", layout.type(), ", got ", output.type());
  } else if (TensorAccess::Room(output) < count) {
    return Refuse(index, "the result is ", layout.type(), ", but there is room for only ",
                  Counted(TensorAccess::Room(output), "element"));
  }
  TensorAccess::Resize(output, layout.sizes);
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
