// A fixture that runs a test on every back end, and on the CPU with every instruction set.
//
// STILLGRAPH_TEST_DEVICE narrows that: to "cuda_double" or "ascend_double" for a back end through
// its test double, or to "gpu" or "npu" for a real device, which must then be there.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/stillgraph.h"

namespace stillgraph::test {

struct DeviceUnderTest {
  enum Kind { kReference, kCpu, kGpu, kCudaDouble, kNpu, kAscendDouble };

  std::string name;
  Kind kind;
  int64_t highway_target = 0;
  bool on_stream = false;
  // Settings of the Ascend double.
  bool contrary = false;
  const char* soc = "Ascend910B4";

  friend void PrintTo(const DeviceUnderTest& device, std::ostream* out) { *out << device.name; }
};

std::vector<DeviceUnderTest> AllDevices();
// All but the reference.
std::vector<DeviceUnderTest> FastDevices();

// Skips the test if this machine lacks the instruction set or the device.
class OnDevice : public ::testing::TestWithParam<DeviceUnderTest> {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool is_reference() const { return GetParam().kind == DeviceUnderTest::kReference; }
  bool is_accelerator() const { return GetParam().kind >= DeviceUnderTest::kGpu; }
  bool saturates() const { return chip_ && chip_->saturates; }

  Device device_ = Device::Reference();
  std::optional<internal::ascend::Chip> chip_;  // Of an NPU.
};

// For tests whose floats may be anything. It also skips a chip that has no infinities and no NaN.
class OnIeeeDevice : public OnDevice {
 protected:
  void SetUp() override;
};

// Whether the current test is to queue its runs on a stream.
bool TestsStreams();

// A copy on the device with the very same strides, where ToDevice would make it dense.
Tensor AsItLies(const Tensor& tensor, const Device& device);

}  // namespace stillgraph::test
