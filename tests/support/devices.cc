#include "stillgraph/tests/support/devices.h"

#include <cstdlib>
#include <string_view>

#include "hwy/targets.h"
#include "stillgraph/engine/backends/ascend/npu.h"
#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/tests/fakes/ascend/double.h"
#include "stillgraph/tests/fakes/cuda/double.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DeviceUnderTest::Kind;

const internal::Caches kRealCaches = internal::MachineCaches();

std::string_view OnlyDevice() {
  const char* const name = std::getenv("STILLGRAPH_TEST_DEVICE");
  return name != nullptr ? name : "";
}

// One for all tests, which then share its kernels. Processes share them too if a cache is named, as
// it is in the hardware bundle. Memory that is used again could hold the right answer already, so
// there is no pool.
const absl::StatusOr<Device>& SharedCuda() {
  const char* const cache = std::getenv("STILLGRAPH_KERNEL_CACHE");
  static const auto* const device = new absl::StatusOr(
      Device::Cuda(0, {.pool_bytes = 0, .kernel_cache = cache != nullptr ? cache : ""}));
  return *device;
}

bool tests_streams = false;

}  // namespace

bool TestsStreams() { return tests_streams; }

std::vector<DeviceUnderTest> FastDevices() {
  if (OnlyDevice() == "cuda_double") return {{"CudaDouble", kCudaDouble}};
  if (OnlyDevice() == "gpu") return {{"Gpu", kGpu}};
  if (OnlyDevice() == "npu") return {{"Npu", kNpu}};
  if (OnlyDevice() == "ascend_double") {
    return {{.name = "AscendDouble", .kind = kAscendDouble},
            {.name = "AscendDoubleContrary", .kind = kAscendDouble, .contrary = true},
            {.name = "AscendDoubleOnStream", .kind = kAscendDouble, .on_stream = true},
            {.name = "AscendDouble310P",
             .kind = kAscendDouble,
             .contrary = true,
             .soc = "Ascend310P3"}};
  }
#if HWY_ARCH_X86
  return {{"AVX512", kCpu, HWY_AVX3},
          {"AVX2", kCpu, HWY_AVX2},
          {"Portable", kCpu, HWY_EMU128},
          {"Gpu", kGpu},
          {"Npu", kNpu}};
#else
  return {{"NEON", kCpu, HWY_NEON_WITHOUT_AES}, {"Gpu", kGpu}, {"Npu", kNpu}};
#endif
}

std::vector<DeviceUnderTest> AllDevices() {
  std::vector<DeviceUnderTest> devices = FastDevices();
  if (OnlyDevice().empty()) devices.push_back({"Reference", kReference});
  return devices;
}

void OnDevice::SetUp() {
  if (GetParam().kind == kCudaDouble) CudaDouble().Reset({});
  if (GetParam().kind == kAscendDouble)
    AscendDouble().Reset({.soc = GetParam().soc, .contrary = GetParam().contrary});
  tests_streams = GetParam().on_stream;
  if (is_accelerator()) {
    const bool is_npu = GetParam().kind >= kNpu;
    const absl::StatusOr<Device> opened =
        is_npu ? Device::Ascend(0, {.pool_bytes = 0, .saturate_floats = true}) : SharedCuda();
    if (OnlyDevice().empty() && absl::IsUnavailable(opened.status()))
      GTEST_SKIP() << opened.status().message();
    device_ = Must(opened);
    namespace ascend = internal::ascend;
    if (is_npu) chip_ = Must(ascend::NpuInfo::Of(*Must(ascend::Cann::Load()), 0)).chip;
  }
  if (GetParam().kind != kCpu) return;
  const int64_t target = GetParam().highway_target;
  if ((hwy::SupportedTargets() & target) == 0 && target != HWY_EMU128) {
    GTEST_SKIP() << "this processor has no " << GetParam().name;
  }
  hwy::SetSupportedTargetsForTest(target);
  ASSERT_EQ(internal::DispatchedTarget(), target);
  // So that the smaller blocks are tested on any machine.
  if (target == HWY_EMU128 || std::getenv("STILLGRAPH_TEST_SMALL_CACHES") != nullptr)
    internal::MachineCaches() = {.l1 = 16 << 10, .l2 = 128 << 10};
  // Three threads, which divide no size evenly.
  device_ = Device::Cpu({.threads = 3});
}

void OnIeeeDevice::SetUp() {
  OnDevice::SetUp();
  if (saturates()) GTEST_SKIP() << "the " << chip_->name << " saturates";
}

void OnDevice::TearDown() {
  hwy::SetSupportedTargetsForTest(0);
  internal::MachineCaches() = kRealCaches;
  device_ = Device::Reference();
  if (GetParam().kind == kCudaDouble)
    EXPECT_EQ(CudaDouble().Complaints(), std::vector<std::string>());
  if (GetParam().kind == kAscendDouble)
    EXPECT_EQ(AscendDouble().Complaints(), std::vector<std::string>());
}

Tensor AsItLies(const Tensor& tensor, const Device& device) {
  if (tensor.is_dense() || device.accelerator() == nullptr) return tensor;
  const internal::Extent extent(tensor);
  const auto all = std::make_shared<Tensor>(
      Must(Must(Tensor::Wrap(DType::kU8, extent.data(), {extent.bytes()})).ToDevice(device)));
  std::byte* const first = static_cast<std::byte*>(all->device_data()) +
                           (static_cast<const std::byte*>(tensor.data()) - extent.data());
  return Must(
      Tensor::WrapOnDevice(device, tensor.dtype(), first, tensor.sizes(), tensor.strides(), all));
}

}  // namespace stillgraph::test
