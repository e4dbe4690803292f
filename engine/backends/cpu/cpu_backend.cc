// Device::Cpu(): a pool of threads and a source of memory.
#include <algorithm>
#include <memory>
#include <optional>

#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/conv/planar_step.h"
#include "stillgraph/engine/backends/cpu/cpu_module.h"
#include "stillgraph/engine/backends/cpu/kernels/fold_kernels.h"
#include "stillgraph/engine/backends/cpu/threads/processors.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph {
namespace internal {
namespace {

constexpr int kMaxThreads = 1024;

bool HasKernel(const prim::Composite& composite, const Shape& shape) {
  // It is an instruction of a region, and no step.
  if (composite.name == "median") return composite.Get<int64_t>("side") <= kMaxMedianSide;
  if (FindComposite(composite.name) == nullptr) return false;
  if (composite.name == "conv_planar") return HasPatch(ConvForm(composite));
  if (composite.name == "conv_transpose_planar") {
    // Beyond this stride, the taps between two pixels fill the vectors of the other kernel.
    constexpr int64_t kMaxStride = 8;
    return composite.Get<Sizes>("stride").back() <= kMaxStride;
  }
  if (composite.name == "histogram") {
    // Each thread has tables of its own, which must stay in L2.
    constexpr int64_t kMaxBins = 1 << 16;
    return composite.Get<int64_t>("bins") <= kMaxBins;
  }
  if (composite.name.ends_with("_pool")) {
    // A few windows must fit a line of the kernel's buffer.
    constexpr int64_t kMaxSpan = 128;
    return (composite.Get<Sizes>("size").back() - 1) * composite.Get<Sizes>("dilation").back() <
           kMaxSpan;
  }
  const std::optional<int64_t> length = shape.back().size();
  if (composite.form != prim::Composite::kRowWise || !length) return true;
  // A kernel gives each row to one thread, whereas regions share a long row among all threads.
  // They do more work in all, which pays once the row and its result overflow one core's L2.
  constexpr int64_t kMinLengthToShare = 1 << 17;
  const bool one_long_row = *length >= kMinLengthToShare && ElementCount(shape) == *length;
  // It also has a fixed cost for each row, whereas regions put their vectors across short rows.
  constexpr int64_t kMinLength = 16;
  return *length >= kMinLength && !one_long_row;
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options)
      : pool_(std::make_shared<ThreadPool>(
            std::min(options.threads > 0 ? options.threads : UsableProcessors(), kMaxThreads),
            options.schedule)),
        memory_(options.memory) {}

  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program, Weights& weights,
                                                  const Blame& blame) const override {
    return CpuModule::Compile(program, *this, *pool_, weights, blame);
  }

  // Nothing that is packed or folded depends on the threads.
  const void* weights_home() const override { return memory_.get(); }

  TargetDescription target() const override {
    return {.has_kernel = HasKernel,
            .raises_patterns = true,
            .runs_epilogues = true,
            .fuses_views = true,
            .nests_concats = true,
            .half_matmul = TargetDescription::HalfMatMul::kWeights,
            .strided_matmul_results = true,
            // An L2 cache of 512 KiB then still has room for a block's activations.
            .row_loop_weight_bytes = FitL2(320 << 10)};
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const override {
    return internal::Allocate(bytes, memory_);
  }
  bool allocates_lazily() const override { return memory_ == nullptr; }
  absl::StatusOr<std::shared_ptr<std::byte>> AllocateWeights(int64_t bytes) const override {
    return memory_ ? Allocate(bytes) : internal::AllocateWeights(bytes);
  }

 private:
  const std::shared_ptr<ThreadPool> pool_;
  const std::shared_ptr<std::pmr::memory_resource> memory_;
};

}  // namespace
}  // namespace internal

Device Device::Cpu(const CpuOptions& options) {
  const auto make = [&] { return Device("cpu", std::make_shared<internal::CpuBackend>(options)); };
  if (options.threads > 0 || options.schedule || options.memory) return make();
  return internal::MadeOnce(make);
}

}  // namespace stillgraph
