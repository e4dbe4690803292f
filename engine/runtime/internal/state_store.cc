#include "stillgraph/engine/runtime/internal/state_store.h"

#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/match_type.h"
#include "stillgraph/engine/runtime/internal/feeds.h"
#include "stillgraph/engine/runtime/internal/transfers.h"

namespace stillgraph::internal {
namespace {

int64_t RoomInBytes(const Tensor& tensor) {
  return TensorAccess::Room(tensor) * ByteSize(tensor.dtype());
}

// Copies the first `length` positions of an axis between two dense tensors that differ only in the
// size of that axis.
absl::Status CopyStart(const Tensor& from, const Tensor& to, int axis, int64_t length,
                       Accelerator* accelerator) {
  const absl::Span<const int64_t> sizes = from.sizes();
  const int64_t position = CountOf(sizes.subspan(axis + 1)) * ByteSize(from.dtype());
  if (length == 0 || from.element_count() == 0) return absl::OkStatus();
  const auto copy = [&](WorkQueue* work) -> absl::Status {
    for (int64_t row = 0; row < CountOf(sizes.first(axis)); ++row) {
      SG_RETURN_IF_ERROR(CopyOnDevice(TensorAccess::Address(to) + row * to.sizes()[axis] * position,
                                      TensorAccess::Address(from) + row * sizes[axis] * position,
                                      length * position, work));
    }
    return absl::OkStatus();
  };
  if (accelerator == nullptr) return copy(nullptr);
  return accelerator->RunAndWait([&](WorkQueue& work) { return copy(&work); });
}

}  // namespace

StateStore::StateStore(std::shared_ptr<const StatePlan> plan,
                       std::shared_ptr<const Compilation> compilation)
    : plan_(std::move(plan)),
      compilation_(std::move(compilation)),
      slots_(plan_->entries.size()),
      feeds_(slots_.size() + plan_->feeds.size()),
      outputs_(slots_.size() + plan_->fetches.size()) {}

absl::Status StateStore::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs,
                             RunAll run) {
  if (feeds.size() != plan_->feeds.size()) return WrongCount(plan_->feeds, "feed", feeds.size());
  if (outputs.size() != plan_->fetches.size())
    return WrongCount(plan_->fetches, "output", outputs.size());
  const size_t count = slots_.size();
  absl::InlinedVector<size_t, 4> begun;
  for (size_t i = 0; i < count; ++i) {
    if (slots_[i].value.is_null()) begun.push_back(i);
  }
  absl::Status status = BindSizes(feeds);
  for (size_t i = 0; i < count && status.ok(); ++i) {
    status = Prepare(i);
    if (!status.ok()) status = Within("state " + Quoted(plan_->entries[i].feed.name), status);
  }
  if (status.ok()) {
    std::ranges::copy(feeds, feeds_.begin() + count);
    std::ranges::move(outputs, outputs_.begin() + count);
    status = run(feeds_, absl::MakeSpan(outputs_));
    std::move(outputs_.begin() + count, outputs_.end(), outputs.begin());
  }
  for (size_t i = 0; i < count; ++i) {
    Slot& slot = slots_[i];
    if (!plan_->entries[i].grows && !outputs_[i].is_null()) {
      slot.spare = outputs_[i];
      if (status.ok()) std::swap(slot.whole, slot.spare);
    }
    if (status.ok()) slot.value = outputs_[i];
    outputs_[i] = {};
  }
  // A first run that failed must not settle the sizes either.
  for (size_t i = 0; i < begun.size() && !status.ok(); ++i) slots_[begun[i]].value = {};
  std::ranges::fill(feeds_, Tensor());
  return status;
}

absl::Status StateStore::BindSizes(absl::Span<const Tensor> feeds) {
  for (auto& [symbol, size] : bindings_) size = kUnbound;
  const auto match = [&](std::string_view role, const PlaceholderInfo& info, const Tensor& given) {
    const Tensor& tensor = given.is_null() ? info.default_value : given;
    if (tensor.is_null()) return absl::OkStatus();
    const absl::Status status = MatchType(info.type, tensor, bindings_);
    return status.ok() ? status : Within(absl::StrCat(role, " ", Quoted(info.name)), status);
  };
  for (size_t i = 0; i < slots_.size(); ++i)
    SG_RETURN_IF_ERROR(match("state", plan_->entries[i].feed, slots_[i].value));
  // An expression may have had to wait for a later feed.
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < feeds.size(); ++i)
      SG_RETURN_IF_ERROR(match("feed", plan_->placeholders[i], feeds[i]));
  }
  return absl::OkStatus();
}

absl::Status StateStore::Begin(size_t i) {
  const auto& [name, type, given] = plan_->entries[i].feed;
  if (!given.is_null()) return Set(name, given);
  for (const Dim& dim : type.shape) {
    for (const std::string& symbol : SymbolsOf(dim))
      bindings_[symbol] = std::max<int64_t>(bindings_[symbol], 0);
  }
  const Sizes sizes = Evaluate(type.shape, bindings_).value_or(Sizes(type.shape.size(), -1));
  SG_ASSIGN_OR_RETURN(const Tensor zeros,
                      ViewOf(TensorFrom(0, type.dtype), 0, sizes, Sizes(sizes.size(), 0)));
  return Set(name, zeros);
}

absl::Status StateStore::Prepare(size_t i) {
  const StatePlan::Entry& entry = plan_->entries[i];
  Slot& slot = slots_[i];
  if (slot.value.is_null()) SG_RETURN_IF_ERROR(Begin(i));
  for (const Dim& dim : entry.next.shape) {
    if (plan_->derived.entries().empty()) break;
    for (const int needed : plan_->derived.NeededFor(SymbolsOf(dim)))
      plan_->derived.Bind(needed, bindings_);
  }
  // If the sizes cannot be told yet, the run finds them, or says what is wrong.
  std::optional<Sizes> next = Evaluate(entry.next.shape, bindings_);
  if (next && !CheckSizes(entry.next.dtype, *next).ok()) next.reset();
  if (entry.grows) {
    const int axis = entry.length_axis;
    const int64_t length = std::max(next ? (*next)[axis] : 0, slot.value.sizes()[axis]);
    SG_RETURN_IF_ERROR(MakeRoom(i, length));
    SG_ASSIGN_OR_RETURN(outputs_[i], slot.whole.Slice(axis, 0, length));
  } else {
    if (next && (slot.spare.is_null() || TensorAccess::Room(slot.spare) < CountOf(*next))) {
      // A state that has outgrown its room once is likely to go on.
      const int64_t more = slot.spare.is_null() ? 0 : CountOf(*next) / 2;
      SG_ASSIGN_OR_RETURN(slot.spare, Allocate(i, {CappedSum(CountOf(*next), more)}, slot.spare));
    }
    if (next) TensorAccess::Resize(slot.spare, *next);
    outputs_[i] = slot.spare;
  }
  feeds_[i] = slot.value;
  return absl::OkStatus();
}

absl::Status StateStore::MakeRoom(size_t i, int64_t length) {
  Slot& slot = slots_[i];
  const int axis = plan_->entries[i].length_axis;
  Sizes sizes = slot.whole.sizes();
  if (sizes[axis] >= length) return absl::OkStatus();
  // Half as much again keeps the copies few. The odd amount keeps the rows of a cache from all
  // falling on the same lines of the processor's.
  constexpr int64_t kMore = 17;
  sizes[axis] = length <= slot.reserved ? slot.reserved : CappedSum(length, length / 2 + kMore);
  SG_ASSIGN_OR_RETURN(const Tensor larger, Allocate(i, sizes, slot.whole));
  const int64_t kept = slot.value.sizes()[axis];
  SG_RETURN_IF_ERROR(
      CopyStart(slot.whole, larger, axis, kept, compilation_->device.accelerator().get()));
  SG_ASSIGN_OR_RETURN(slot.value, larger.Slice(axis, 0, kept));
  slot.whole = larger;
  return absl::OkStatus();
}

absl::Status StateStore::PutInRoom(size_t i, Tensor value, Tensor room) {
  const int axis = plan_->entries[i].length_axis;
  Sizes sizes = value.sizes();
  const int64_t length = std::exchange(sizes[axis], 1), position = CountOf(sizes);
  sizes[axis] = position == 0 ? length : TensorAccess::Room(room) / position;
  TensorAccess::Resize(room, sizes);
  // A copy straight into a view on a device would take its gaps through the host.
  if (value.element_count() > 0 && !(value.is_dense() && value.on_host() && room.on_host())) {
    SG_ASSIGN_OR_RETURN(const Tensor dense, compilation_->NewTensor(value.dtype(), value.sizes()));
    SG_RETURN_IF_ERROR(value.CopyTo(dense));
    value = dense;
  }
  SG_RETURN_IF_ERROR(
      CopyStart(value, room, axis, length, compilation_->device.accelerator().get()));
  SG_ASSIGN_OR_RETURN(slots_[i].value, room.Slice(axis, 0, length));
  slots_[i].whole = room;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> StateStore::Allocate(size_t i, const Sizes& sizes,
                                            const Tensor& replaced) const {
  const DType dtype = plan_->entries[i].next.dtype;
  SG_RETURN_IF_ERROR(CheckSizes(dtype, sizes));
  if (const std::optional<int64_t> limit = compilation_->memory_limit) {
    const int64_t all =
        CappedSum(bytes() - RoomInBytes(replaced), CountOf(sizes) * ByteSize(dtype));
    if (all > *limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the states need ", all, " bytes, but the memory limit is ", *limit));
    }
  }
  SG_ASSIGN_OR_RETURN(Tensor tensor, compilation_->NewTensor(dtype, sizes));
  TensorAccess::SetRule(tensor, OutputRule::kReplace);
  return tensor;
}

absl::StatusOr<size_t> StateStore::Find(std::string_view feed) const {
  std::vector<std::string_view> known;
  for (const StatePlan::Entry& entry : plan_->entries) {
    if (entry.feed.name == feed) return known.size();
    known.push_back(entry.feed.name);
  }
  return absl::NotFoundError(absl::StrCat("unknown state ", Quoted(feed), Suggestion(feed, known)));
}

absl::StatusOr<Tensor> StateStore::Get(std::string_view feed) const {
  SG_ASSIGN_OR_RETURN(const size_t i, Find(feed));
  const Tensor& value =
      slots_[i].value.is_null() ? plan_->entries[i].feed.default_value : slots_[i].value;
  if (value.is_null()) return value;
  SG_ASSIGN_OR_RETURN(const Tensor copy, value.Copy());
  return copy.ToDevice(compilation_->device);
}

absl::Status StateStore::Set(std::string_view feed, const Tensor& value) {
  SG_ASSIGN_OR_RETURN(const size_t i, Find(feed));
  const StatePlan::Entry& entry = plan_->entries[i];
  Bindings alone;
  if (value.is_null())
    return Invalid("state ", Quoted(feed), " cannot be the null tensor",
                   TensorAccess::WhyNull(value));
  SG_RETURN_IF_ERROR(Within("state " + Quoted(feed), MatchType(entry.feed.type, value, alone)));
  Slot& slot = slots_[i];
  // A cache keeps the room that Reserve or an earlier sequence got, also for another batch.
  if (entry.grows && TensorAccess::Room(slot.whole) >= std::max<int64_t>(value.element_count(), 1))
    return PutInRoom(i, value, slot.whole);
  SG_ASSIGN_OR_RETURN(const Tensor copy, Allocate(i, value.sizes(), slot.whole));
  SG_RETURN_IF_ERROR(value.CopyTo(copy));
  slot.value = slot.whole = copy;
  return absl::OkStatus();
}

void StateStore::Reset() {
  for (Slot& slot : slots_) slot.value = {};
}

absl::Status StateStore::Truncate(int64_t length) {
  if (std::ranges::max(plan_->entries, {}, &StatePlan::Entry::length_axis).length_axis < 0)
    return Invalid("no state has just one axis that runs make longer");
  std::vector<Tensor> shorter;
  for (const Slot& slot : slots_) {
    const StatePlan::Entry& entry = plan_->entries[shorter.size()];
    if (slot.value.is_null() && !entry.feed.default_value.is_null())
      SG_RETURN_IF_ERROR(Set(entry.feed.name, entry.feed.default_value));
    shorter.push_back(slot.value);
    if (entry.length_axis < 0) continue;
    const int64_t now = slot.value.is_null() ? 0 : slot.value.sizes()[entry.length_axis];
    if (length < 0 || length > now)
      return Invalid("cannot truncate ", Quoted(entry.feed.name), " from ", now, " to ", length);
    if (length == now) continue;
    SG_ASSIGN_OR_RETURN(shorter.back(), slot.value.Slice(entry.length_axis, 0, length));
  }
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].value = shorter[i];
  return absl::OkStatus();
}

absl::Status StateStore::Reserve(const Bindings& sizes) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const StatePlan::Entry& entry = plan_->entries[i];
    if (!entry.grows) continue;
    const int64_t length = Evaluate(entry.next.shape[entry.length_axis], sizes).value_or(0);
    const int64_t before = std::exchange(slots_[i].reserved, length);
    const absl::Status status = ReserveRoom(i, sizes);
    if (status.ok()) continue;
    slots_[i].reserved = before;
    return Within("state " + Quoted(entry.feed.name), status);
  }
  return absl::OkStatus();
}

absl::Status StateStore::ReserveRoom(size_t i, const Bindings& sizes) {
  const TensorType& type = plan_->entries[i].next;
  Slot& slot = slots_[i];
  if (const std::optional<Sizes> largest = Evaluate(type.shape, sizes)) {
    SG_RETURN_IF_ERROR(CheckSizes(type.dtype, *largest));
    if (TensorAccess::Room(slot.whole) < CountOf(*largest)) {
      SG_ASSIGN_OR_RETURN(const Tensor room, Allocate(i, *largest, slot.whole));
      if (slot.value.is_null()) {
        slot.whole = room;
      } else {
        SG_RETURN_IF_ERROR(PutInRoom(i, slot.value, room));
      }
    }
  }
  // The present value may have a larger batch than was asked for.
  return slot.value.is_null() ? absl::OkStatus() : MakeRoom(i, slot.reserved);
}

int64_t StateStore::bytes() const {
  int64_t total = 0;
  for (const Slot& slot : slots_) total += RoomInBytes(slot.whole) + RoomInBytes(slot.spare);
  return total;
}

}  // namespace stillgraph::internal
