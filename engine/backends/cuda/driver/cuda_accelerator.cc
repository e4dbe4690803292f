#include "stillgraph/engine/backends/cuda/driver/cuda_accelerator.h"

#include <algorithm>
#include <functional>

#include "stillgraph/engine/core/internal/memory_pool.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal::cuda {
namespace {

class CudaEvent : public Event {
 public:
  explicit CudaEvent(const std::shared_ptr<const Gpu>& gpu) : event(gpu) {}

  absl::StatusOr<bool> Reached() override {
    int code = 0;
    SG_RETURN_IF_ERROR(event.gpu().With([&](const Driver& driver) {
      code = driver.cuEventQuery.address(event.get());
      return code == 0 || code == kNotReady ? absl::OkStatus()
                                            : driver.Failure("cuEventQuery", code);
    }));
    return code == 0;
  }

  absl::Status Wait() override {
    return event.gpu().With(
        [&](const Driver& driver) { return driver.cuEventSynchronize(event.get()); });
  }

  Owned<EventHandle, &Driver::cuEventDestroy_v2> event;
};

class CudaQueue : public Queue {
 public:
  explicit CudaQueue(const std::shared_ptr<const Gpu>& gpu) : own_(gpu) {}

  // The stream is a blocking one, so its work comes after the default stream's, such as a
  // cudaMemcpy into a feed.
  absl::Status Create() {
    SG_RETURN_IF_ERROR(gpu().With([&](const Driver& driver) {
      return driver.cuStreamCreate(own_.place(), kStreamAfterDefault);
    }));
    stream_ = own_.get();
    return absl::OkStatus();
  }

  absl::Status Wrap(void* handle) {
    stream_ = static_cast<StreamHandle>(handle);
    ContextHandle context = nullptr;
    SG_RETURN_IF_ERROR(
        gpu().With([&](const Driver& driver) { return driver.cuStreamGetCtx(stream_, &context); }));
    if (context == gpu().context()) return absl::OkStatus();
    return Invalid("it is not of the primary context of cuda:", gpu().info().number);
  }

  absl::Status Copy(Direction direction, void* to, const void* from, int64_t bytes) override {
    return gpu().With([&](const Driver& driver) {
      if (direction == kToDevice)
        return driver.cuMemcpyHtoDAsync_v2(OnDevice(to), from, bytes, stream_);
      if (direction == kToHost)
        return driver.cuMemcpyDtoHAsync_v2(to, OnDevice(from), bytes, stream_);
      return driver.cuMemcpyDtoDAsync_v2(OnDevice(to), OnDevice(from), bytes, stream_);
    });
  }

  absl::Status Record(Event& event) override {
    return gpu().With(
        [&](const Driver& driver) { return driver.cuEventRecord(HandleOf(event), stream_); });
  }

  absl::Status WaitFor(Event& event) override {
    return gpu().With([&](const Driver& driver) {
      return driver.cuStreamWaitEvent(stream_, HandleOf(event), 0);
    });
  }

  absl::Status Drain() override {
    return gpu().With([&](const Driver& driver) { return driver.cuStreamSynchronize(stream_); });
  }

  // A stream that the user is capturing is refused, since their CUDA graph would go on using memory
  // that we had freed.
  absl::Status CheckUsable() override {
    int capturing = 0;
    SG_RETURN_IF_ERROR(gpu().With(
        [&](const Driver& driver) { return driver.cuStreamIsCapturing(stream_, &capturing); }));
    if (capturing == 0) return absl::OkStatus();
    return absl::FailedPreconditionError("the stream is being captured into a CUDA graph");
  }

  void* handle() const override { return stream_; }

  absl::Status InContext(absl::FunctionRef<absl::Status()> work) override {
    return gpu().With([&](const Driver&) { return work(); });
  }

 private:
  static EventHandle HandleOf(Event& event) { return static_cast<CudaEvent&>(event).event.get(); }
  const Gpu& gpu() const { return own_.gpu(); }

  OwnedStream own_;
  StreamHandle stream_ = nullptr;
};

Accelerator::Memory NewBlock(const std::shared_ptr<const Gpu>& gpu, int64_t bytes) {
  const auto memory = std::make_shared<Owned<DevicePointer, &Driver::cuMemFree_v2>>(gpu);
  SG_RETURN_IF_ERROR(gpu->With(
      [&](const Driver& driver) { return driver.cuMemAlloc_v2(memory->place(), bytes); }));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return std::shared_ptr<std::byte>(memory, reinterpret_cast<std::byte*>(memory->get()));
}

class CudaAccelerator : public Accelerator {
 public:
  CudaAccelerator(const std::shared_ptr<const Gpu>& gpu, int64_t pool_bytes)
      : Accelerator(absl::StrCat("cuda:", gpu->info().number)),
        gpu_(gpu),
        pool_(std::make_shared<MemoryPool>(std::bind_front(NewBlock, gpu), pool_bytes)) {}

  Vendor vendor() const override { return Vendor::kCuda; }

  Memory Allocate(int64_t bytes) override { return pool_->Allocate(bytes); }

  Memory AllocatePinned(int64_t bytes) override {
    const auto memory = std::make_shared<Owned<void*, &Driver::cuMemFreeHost>>(gpu_);
    const absl::Status status = gpu_->With([&](const Driver& driver) {
      return driver.cuMemHostAlloc(memory->place(), std::max<int64_t>(bytes, 1),
                                   kPinnedForAllContexts);
    });
    if (!status.ok()) return Within(absl::StrCat("cannot pin ", bytes, " bytes"), status);
    return std::shared_ptr<std::byte>(memory, static_cast<std::byte*>(memory->get()));
  }

  absl::Status CheckAddress(const void* address) override {
    return gpu_->With([&](const Driver& driver) {
      int number = -1;
      const int code =
          driver.cuPointerGetAttribute.address(&number, kPointerDevice, OnDevice(address));
      if (code != 0 && code != kInvalidValue) return driver.Failure("cuPointerGetAttribute", code);
      if (code != 0) return Invalid("is not in the memory of any GPU");
      return number == gpu_->info().number ? absl::OkStatus()
                                           : Invalid("is on cuda:", number, ", not ", name());
    });
  }

  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override {
    auto made = std::make_unique<CudaEvent>(gpu_);
    SG_RETURN_IF_ERROR(gpu_->With([&](const Driver& driver) {
      return driver.cuEventCreate(made->event.place(), kEventWithoutTiming);
    }));
    return made;
  }

  absl::StatusOr<std::unique_ptr<Queue>> NewQueue() override {
    auto queue = std::make_unique<CudaQueue>(gpu_);
    SG_RETURN_IF_ERROR(queue->Create());
    return queue;
  }

  absl::StatusOr<std::unique_ptr<Queue>> WrapQueue(void* handle) override {
    auto queue = std::make_unique<CudaQueue>(gpu_);
    SG_RETURN_IF_ERROR(queue->Wrap(handle));
    return queue;
  }

 private:
  const std::shared_ptr<const Gpu> gpu_;
  const std::shared_ptr<MemoryPool> pool_;
};

}  // namespace

std::shared_ptr<Accelerator> NewAccelerator(const std::shared_ptr<const Gpu>& gpu,
                                            int64_t pool_bytes) {
  return std::make_shared<CudaAccelerator>(gpu, pool_bytes);
}

}  // namespace stillgraph::internal::cuda
