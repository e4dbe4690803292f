#include "stillgraph/engine/backends/ascend/ascend_accelerator.h"

#include <algorithm>
#include <functional>

#include "stillgraph/engine/core/internal/memory_pool.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal::ascend {
namespace {

static_assert(Queue::kCopyAlignment % kAlignment == 0);

bool IsAligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % Queue::kCopyAlignment == 0;
}

class AscendEvent : public Event {
 public:
  explicit AscendEvent(const std::shared_ptr<const Npu>& npu) : event(npu) {}

  absl::Status Create() {
    return event.npu().With([&](const Cann& cann) {
      return cann.aclrtCreateEventExWithFlag(event.place(), kEventForWaits);
    });
  }

  absl::StatusOr<bool> Reached() override {
    int state = 0;
    SG_RETURN_IF_ERROR(event.npu().With(
        [&](const Cann& cann) { return cann.aclrtQueryEventStatus(event.get(), &state); }));
    return state == kEventComplete;
  }

  absl::Status Wait() override {
    return event.npu().With(
        [&](const Cann& cann) { return cann.aclrtSynchronizeEvent(event.get()); });
  }

  Owned<&Cann::aclrtDestroyEvent> event;
};

class AscendQueue : public Queue {
 public:
  explicit AscendQueue(const std::shared_ptr<const Npu>& npu) : own_(npu) {}

  // CANN wants a stream idle before it is destroyed, and the user may have added to ours.
  ~AscendQueue() override {
    if (own_.get() != nullptr) AscendQueue::Drain().IgnoreError();
  }

  absl::Status Create() {
    SG_RETURN_IF_ERROR(
        npu().With([&](const Cann& cann) { return cann.aclrtCreateStream(own_.place()); }));
    stream_ = own_.get();
    return absl::OkStatus();
  }

  // CANN does not tell a stream's context, but refuses work from any other.
  absl::Status Wrap(void* handle, AscendEvent& probe) {
    stream_ = handle;
    SG_RETURN_IF_ERROR(CheckUsable());
    return npu().With([&](const Cann& cann) {
      const int code = cann.aclrtRecordEvent.address(probe.event.get(), stream_);
      if (code != kOtherContext) return cann.Check("aclrtRecordEvent", code);
      cann.ForgetMessage();
      return Invalid("it is not of the default context of ascend:", npu().info().number);
    });
  }

  absl::Status Copy(Direction direction, void* to, const void* from, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    const int kind = direction == kToDevice ? kHostToDevice
                     : direction == kToHost ? kDeviceToHost
                                            : kDeviceToDevice;
    return npu().With([&](const Cann& cann) {
      if (IsAligned(to) && IsAligned(from))
        return cann.aclrtMemcpyAsync(to, bytes, from, bytes, kind, stream_);
      // The synchronous copy, which accepts any address, is not ordered with the stream, so the
      // stream must finish first.
      SG_RETURN_IF_ERROR(cann.aclrtSynchronizeStream(stream_));
      return cann.aclrtMemcpy(to, bytes, from, bytes, kind);
    });
  }

  absl::Status Record(Event& event) override {
    return npu().With(
        [&](const Cann& cann) { return cann.aclrtRecordEvent(HandleOf(event), stream_); });
  }

  absl::Status WaitFor(Event& event) override {
    return npu().With(
        [&](const Cann& cann) { return cann.aclrtStreamWaitEvent(stream_, HandleOf(event)); });
  }

  absl::Status Drain() override {
    return npu().With([&](const Cann& cann) { return cann.aclrtSynchronizeStream(stream_); });
  }

  // A stream that the user is capturing is refused, since their captured model would go on using
  // memory that we had freed. The default stream is never captured.
  absl::Status CheckUsable() override {
    if (stream_ == nullptr || npu().cann().aclmdlRICaptureGetInfo.address == nullptr)
      return absl::OkStatus();
    return npu().With([&](const Cann& cann) {
      int state = kNotCapturing;
      void* model = nullptr;
      // A chip or a context that cannot capture says so with an error.
      if (cann.aclmdlRICaptureGetInfo.address(stream_, &state, &model) != 0) cann.ForgetMessage();
      return state == kNotCapturing
                 ? absl::OkStatus()
                 : absl::FailedPreconditionError("the stream is being captured into a model");
    });
  }

  void* handle() const override { return stream_; }

  absl::Status InContext(absl::FunctionRef<absl::Status()> work) override {
    return npu().With([&](const Cann&) { return work(); });
  }

 private:
  static EventHandle HandleOf(Event& event) { return static_cast<AscendEvent&>(event).event.get(); }
  const Npu& npu() const { return own_.npu(); }

  Owned<&Cann::aclrtDestroyStream> own_;
  StreamHandle stream_ = nullptr;
};

Accelerator::Memory NewBlock(const std::shared_ptr<const Npu>& npu, int64_t bytes) {
  const auto memory = std::make_shared<Owned<&Cann::aclrtFree>>(npu);
  SG_RETURN_IF_ERROR(npu->With(
      [&](const Cann& cann) { return cann.aclrtMalloc(memory->place(), bytes, kHugePagesFirst); }));
  return std::shared_ptr<std::byte>(memory, static_cast<std::byte*>(memory->get()));
}

class AscendAccelerator : public Accelerator {
 public:
  AscendAccelerator(const std::shared_ptr<const Npu>& npu, int64_t pool_bytes)
      : Accelerator(absl::StrCat("ascend:", npu->info().number)),
        npu_(npu),
        pool_(std::make_shared<MemoryPool>(std::bind_front(NewBlock, npu), pool_bytes)) {}

  Vendor vendor() const override { return Vendor::kAscend; }

  Memory Allocate(int64_t bytes) override { return pool_->Allocate(bytes); }

  Memory AllocatePinned(int64_t bytes) override {
    const auto memory = std::make_shared<Owned<&Cann::aclrtFreeHost>>(npu_);
    const absl::Status status = npu_->With([&](const Cann& cann) {
      return cann.aclrtMallocHost(memory->place(), std::max<int64_t>(bytes, 1));
    });
    if (!status.ok()) return Within(absl::StrCat("cannot pin ", bytes, " bytes"), status);
    return std::shared_ptr<std::byte>(memory, static_cast<std::byte*>(memory->get()));
  }

  absl::Status CheckAddress(const void* address) override {
    if (npu_->cann().aclrtPointerGetAttributes.address == nullptr) return absl::OkStatus();
    return npu_->With([&](const Cann& cann) {
      // The second element is spare room, in case a later CANN release writes a larger struct.
      PointerAttributes found[2] = {};
      // Releases differ in whether memory that they do not know is an error.
      const int code = cann.aclrtPointerGetAttributes.address(address, found);
      constexpr std::string_view kNowhere = "is not in the memory of any NPU";
      if (code != 0) {
        const absl::Status cause =
            Within(kNowhere, cann.Failure("aclrtPointerGetAttributes", code));
        return Reworded(cause, absl::StatusCode::kInvalidArgument, cause.message());
      }
      if (found->place != kOnDevice) return Invalid(kNowhere);
      return found->device == npu_->info().number
                 ? absl::OkStatus()
                 : Invalid("is on ascend:", found->device, ", not ", name());
    });
  }

  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override {
    auto event = std::make_unique<AscendEvent>(npu_);
    SG_RETURN_IF_ERROR(event->Create());
    return event;
  }

  absl::StatusOr<std::unique_ptr<Queue>> NewQueue() override {
    auto queue = std::make_unique<AscendQueue>(npu_);
    SG_RETURN_IF_ERROR(queue->Create());
    return queue;
  }

  absl::StatusOr<std::unique_ptr<Queue>> WrapQueue(void* handle) override {
    AscendEvent probe(npu_);
    SG_RETURN_IF_ERROR(probe.Create());
    auto queue = std::make_unique<AscendQueue>(npu_);
    SG_RETURN_IF_ERROR(queue->Wrap(handle, probe));
    return queue;
  }

 private:
  const std::shared_ptr<const Npu> npu_;
  const std::shared_ptr<MemoryPool> pool_;
};

}  // namespace

std::shared_ptr<Accelerator> NewAccelerator(const std::shared_ptr<const Npu>& npu,
                                            int64_t pool_bytes) {
  return std::make_shared<AscendAccelerator>(npu, pool_bytes);
}

}  // namespace stillgraph::internal::ascend
