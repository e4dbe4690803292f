#include "stillgraph/engine/runtime/internal/loop_runner.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"
#include "stillgraph/engine/runtime/internal/transfers.h"

namespace stillgraph::internal {

ControlValue::ControlValue(const GraphData& graph, ValueId value) : type_(&graph.TypeOf(value)) {
  for (size_t axis = 0; axis < type_->shape.size(); ++axis) {
    const auto source = graph.symbols.find(type_->shape[axis].symbol().value_or(""));
    if (source != graph.symbols.end() && source->second.node == graph.values[value].node)
      own_axes_ |= AxisSet{1} << axis;
  }
}

void ControlValue::Bind(const Tensor& tensor, Bindings& bindings) const {
  for (int axis = 0; own_axes_ >> axis != 0; ++axis) {
    if (binds(axis)) bindings[*type_->shape[axis].symbol()] = tensor.sizes()[axis];
  }
}

LoopRunner::LoopRunner(const Compilation& compilation, const Segment& segment,
                       const ControlValue* values, const Tensor** tensors)
    : compilation_(compilation),
      segment_(segment),
      states_(CountAttr(compilation.graph->nodes[segment.nodes[0]], "states")),
      slices_(std::ssize(compilation.graph->nodes[segment.nodes[0]].outputs) - 1 - states_),
      results_(std::ssize(compilation.graph->nodes[segment.nodes[1]].outputs)),
      joined_(CountAttr(compilation.graph->nodes[segment.nodes[1]], "joined")),
      first_operands_(absl::MakeConstSpan(segment.operands).first(kLoopValues + states_ + slices_)),
      body_operands_(absl::MakeConstSpan(segment.operands).subspan(first_operands_.size())),
      values_(values),
      tensors_(tensors),
      buffers_(2 + states_ + results_),
      rows_(slices_),
      row_bytes_(slices_) {}

absl::Status LoopRunner::Refuse(std::string_view words, const Bindings& bindings) const {
  return compilation_.graph->Blame(segment_.nodes[1], Invalid(words), bindings);
}

absl::Status LoopRunner::Fit(Buffer& buffer, DType dtype, const Sizes& sizes, int64_t spare,
                             int64_t kept, ControlContext& run) const {
  const int64_t needed = CountOf(sizes), width = ByteSize(dtype);
  const bool is_short = buffer.tensor.is_null() || TensorAccess::Room(buffer.tensor) < needed;
  if (is_short && !buffer.tensor.is_null())
    spare = CappedSum(
        spare, compilation_.Headroom(CappedProduct(CappedSum(needed, spare), width)) / width);
  const int64_t room = is_short ? std::min(CappedSum(needed, spare), kMaxBytes / width) : needed;
  if (room > buffer.counted) {
    SG_RETURN_IF_ERROR(run.charge((room - buffer.counted) * width, segment_.nodes[1]));
    buffer.counted = room;
  }
  if (is_short) {
    absl::StatusOr<Tensor> larger = compilation_.NewTensor(dtype, {room});
    if (!larger.ok())
      return compilation_.graph->Blame(segment_.nodes[1], larger.status(), run.bindings);
    SG_RETURN_IF_ERROR(CopyOnDevice(TensorAccess::Address(*larger),
                                    TensorAccess::Address(buffer.tensor), kept * width, run.work));
    const absl::Status drained = Drain(run.work);
    buffer.tensor = *std::move(larger);
    SG_RETURN_IF_ERROR(drained);
  }
  if (!Layout::Same(buffer.tensor.sizes(), sizes)) TensorAccess::Resize(buffer.tensor, sizes);
  return absl::OkStatus();
}

absl::StatusOr<bool> LoopRunner::Begin(ControlContext& run) {
  iteration_ = 0;
  limit_ = INT64_MAX;
  if (first_operands_[0].phase != Phase::kAbsent) {
    SG_ASSIGN_OR_RETURN(limit_, run.Read<int64_t>(first_operands_[0]));
  }
  SG_RETURN_IF_ERROR(Fit(buffers_[0], DType::kI64, {}, 0, 0, run));
  tensors_[0] = &buffers_[0].tensor;
  for (int i = 0; i < states_ + slices_; ++i) {
    SG_ASSIGN_OR_RETURN(const Tensor* const given, run.tensor_at(first_operands_[kLoopValues + i]));
    tensors_[1 + i] = given;
    if (i < states_) continue;
    limit_ = std::min(limit_, given->sizes()[0]);
    Tensor& row = rows_[i - states_];
    SG_ASSIGN_OR_RETURN(row, Tensor::Wrap(given->dtype(), TensorAccess::Address(*given),
                                          {given->sizes().begin() + 1, given->sizes().end()},
                                          {given->strides().begin() + 1, given->strides().end()}));
    TensorAccess::SetWhere(row, compilation_.device.accelerator());
    // The strides of an empty tensor mean nothing.
    row_bytes_[i - states_] = given->element_count() == 0 || given->sizes()[0] == 1
                                  ? 0
                                  : given->strides()[0] * ByteSize(given->dtype());
    tensors_[1 + i] = &row;
  }
  return Advance(first_operands_[kLoopCondition], run);
}

absl::StatusOr<const Tensor*> LoopRunner::NextState(int state, const Layout& layout,
                                                    ControlContext& run) {
  Buffer& buffer = buffers_[1 + 2 * state + iteration_ % 2];
  // A state that has grown once is likely to go on.
  const int64_t spare = buffer.tensor.is_null() ? 0 : CountOf(layout.sizes) / 2;
  SG_RETURN_IF_ERROR(Fit(buffer, layout.dtype, layout.sizes, spare, 0, run));
  return &buffer.tensor;
}

absl::Status LoopRunner::Append(int result, const Tensor& piece, ControlContext& run) {
  Buffer& whole = buffers_[1 + states_ + result];
  const bool is_joined = result >= results_ - joined_;
  Sizes sizes = piece.sizes();
  if (!is_joined) sizes.insert(sizes.begin(), 1);
  const int64_t kept = iteration_ == 0 ? 0 : whole.tensor.element_count();
  if (iteration_ > 0) {
    const Sizes& before = whole.tensor.sizes();
    if (!std::equal(sizes.begin() + 1, sizes.end(), before.begin() + 1)) {
      return Refuse(absl::StrCat("cannot add a piece of ", piece.type(), " to the ",
                                 whole.tensor.type(), " so far"),
                    run.bindings);
    }
    sizes[0] = CappedSum(sizes[0], before[0]);
    if (const absl::Status valid = CheckSizes(piece.dtype(), sizes); !valid.ok())
      return Refuse(valid.message(), run.bindings);
  }
  // A loop that cannot stop early gets all its room at once, and any other doubles it.
  const bool is_sure = !is_joined && (body_operands_[kLoopCondition].phase == Phase::kAbsent ||
                                      !values_[1 + states_ + slices_ + result].binds(0));
  const int64_t spare =
      is_sure ? CappedProduct(limit_ - 1 - iteration_, piece.element_count()) : CountOf(sizes);
  SG_RETURN_IF_ERROR(Fit(whole, piece.dtype(), sizes, spare, kept, run));
  const int64_t width = ByteSize(piece.dtype());
  return CopyOnDevice(TensorAccess::Address(whole.tensor) + kept * width,
                      TensorAccess::Address(piece), piece.element_count() * width, run.work);
}

absl::StatusOr<bool> LoopRunner::Next(ControlContext& run) {
  for (int i = 0; i < results_; ++i) {
    SG_ASSIGN_OR_RETURN(const Tensor* const next, run.tensor_at(body_operands_[kLoopValues + i]));
    if (i >= states_) {
      SG_RETURN_IF_ERROR(Append(i, *next, run));
      continue;
    }
    const Tensor& now = *tensors_[1 + i];
    for (int axis = 0; axis < now.rank(); ++axis) {
      if (next->sizes()[axis] == now.sizes()[axis] || values_[1 + i].binds(axis)) continue;
      return Refuse(
          absl::StrCat("the body changes state ", i, " from ", now.type(), " to ", next->type(),
                       ", but its axis ", axis, " is not listed as varying"),
          run.bindings);
    }
  }
  ++iteration_;
  return Advance(body_operands_[kLoopCondition], run);
}

absl::StatusOr<bool> LoopRunner::Advance(Phase::Source condition, ControlContext& run) {
  bool goes_on = iteration_ < limit_;
  // The condition may be a state or a slice, so it is read before those move on.
  if (goes_on && condition.phase != Phase::kAbsent) {
    SG_ASSIGN_OR_RETURN(const uint8_t byte, run.Read<uint8_t>(condition));
    goes_on = byte != 0;
  }
  for (int i = 0; i < states_; ++i) {
    if (iteration_ > 0) tensors_[1 + i] = &buffers_[1 + 2 * i + (iteration_ - 1) % 2].tensor;
    values_[1 + i].Bind(*tensors_[1 + i], run.bindings);
  }
  if (!goes_on) {
    SG_RETURN_IF_ERROR(Finish(run));
    return false;
  }
  if (run.interruption.Poll()) return run.interruption.status();
  for (int i = 0; i < slices_ && iteration_ > 0; ++i)
    TensorAccess::SetAddress(rows_[i], TensorAccess::Address(rows_[i]) + row_bytes_[i]);
  if (run.work == nullptr) {
    std::memcpy(TensorAccess::Address(buffers_[0].tensor), &iteration_, sizeof(iteration_));
    // Another thread may have written the next slices, and a short iteration would wait for them.
    constexpr int64_t kMaxPrefetched = 8 << 10;
    for (int i = 0; i < slices_ && iteration_ + 1 < limit_; ++i) {
      for (int64_t at = 0; at < row_bytes_[i] && row_bytes_[i] <= kMaxPrefetched; at += kCacheLine)
        __builtin_prefetch(TensorAccess::Address(rows_[i]) + row_bytes_[i] + at);
    }
  } else if (segment_.reads_iteration) {
    SG_RETURN_IF_ERROR(CountOnDevice(run));
  }
  return true;
}

// A copy from the host waits for an earlier one, so the numbers go there many at a time. A loop
// with a condition waits in each iteration anyway.
absl::Status LoopRunner::CountOnDevice(ControlContext& run) {
  constexpr int64_t kMaxAtATime = 256, kWidth = sizeof(iteration_),
                    kApart = Queue::kCopyAlignment / kWidth;
  const bool has_condition = body_operands_[kLoopCondition].phase != Phase::kAbsent;
  const int64_t at_a_time = has_condition ? 1 : std::min(limit_, kMaxAtATime);
  Buffer& table = buffers_.back();
  if (iteration_ % at_a_time == 0) {
    int64_t counts[kMaxAtATime * kApart];
    const int64_t length = (at_a_time - 1) * kApart + 1;
    for (int64_t i = 0; i < length; ++i) counts[i] = iteration_ + i / kApart;
    SG_RETURN_IF_ERROR(Fit(table, DType::kI64, {length}, 0, 0, run));
    SG_RETURN_IF_ERROR(
        run.work->staging().ToDevice(TensorAccess::Address(table.tensor), counts, length * kWidth));
  }
  return CopyOnDevice(
      TensorAccess::Address(buffers_[0].tensor),
      TensorAccess::Address(table.tensor) + iteration_ % at_a_time * kApart * kWidth, kWidth,
      run.work);
}

absl::Status LoopRunner::Finish(ControlContext& run) {
  const DerivedSizes& derived = compilation_.graph->derived;
  for (int i = 0, value = 1 + states_ + slices_; i < results_; ++i, ++value) {
    const TensorType& type = values_[value].type();
    Buffer& whole = buffers_[1 + states_ + i];
    if (i >= states_ && iteration_ == 0) {
      Sizes sizes(type.shape.size());
      for (size_t axis = 1; axis < sizes.size(); ++axis) {
        if (values_[value].binds(axis)) continue;
        for (const int entry : derived.NeededFor(SymbolsOf(type.shape[axis])))
          derived.Bind(entry, run.bindings);
        sizes[axis] = Evaluate(type.shape[axis], run.bindings).value_or(-1);
      }
      if (const absl::Status valid = CheckSizes(type.dtype, sizes); !valid.ok())
        return Refuse(valid.message(), run.bindings);
      SG_RETURN_IF_ERROR(Fit(whole, type.dtype, sizes, 0, 0, run));
    }
    tensors_[value] = i < states_ ? tensors_[1 + i] : &whole.tensor;
    values_[value].Bind(*tensors_[value], run.bindings);
  }
  return absl::OkStatus();
}

void LoopRunner::Uncount() {
  for (Buffer& buffer : buffers_) buffer.counted = 0;
}

void LoopRunner::Release() { std::ranges::fill(buffers_, Buffer()); }

int64_t LoopRunner::bytes() const {
  int64_t total = 0;
  for (const Buffer& buffer : buffers_)
    total += TensorAccess::Room(buffer.tensor) * ByteSize(buffer.tensor.dtype());
  return total;
}

}  // namespace stillgraph::internal
