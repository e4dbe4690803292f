#include "stillgraph/tests/support/devices.h"

#include <algorithm>

#include "hwy/targets.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

namespace stillgraph::test {

std::vector<DeviceUnderTest> CpuTargets() {
#if HWY_ARCH_X86
  return {{"AVX512", HWY_AVX3}, {"AVX2", HWY_AVX2}, {"Portable", HWY_EMU128}};
#else
  return {{"NEON", HWY_NEON}};
#endif
}

std::vector<DeviceUnderTest> AllDevices() {
  std::vector<DeviceUnderTest> devices = CpuTargets();
  devices.push_back({"Reference"});
  return devices;
}

void OnDevice::SetUp() {
  if (is_reference()) return;
  const int64_t target = GetParam().highway_target;
  if ((hwy::SupportedTargets() & target) == 0 && target != HWY_EMU128) {
    GTEST_SKIP() << "this processor has no " << GetParam().name;
  }
  hwy::SetSupportedTargetsForTest(target);
  ASSERT_EQ(internal::DispatchedTarget(), target);
}

void OnDevice::TearDown() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace stillgraph::test
