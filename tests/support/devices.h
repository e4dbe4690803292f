// A fixture that runs a test on every back end, and on the CPU with every instruction set.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "stillgraph/stillgraph.h"

namespace stillgraph::test {

struct DeviceUnderTest {
  std::string name;
  int64_t highway_target = 0;  // None for the reference.

  friend void PrintTo(const DeviceUnderTest& device, std::ostream* out) { *out << device.name; }
};

std::vector<DeviceUnderTest> CpuTargets();
std::vector<DeviceUnderTest> AllDevices();

// Skips the test if this processor lacks the instruction set.
class OnDevice : public ::testing::TestWithParam<DeviceUnderTest> {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool is_reference() const { return GetParam().highway_target == 0; }
  // Three threads, which divide no size evenly.
  const Device device_ = is_reference() ? Device::Reference() : Device::Cpu({.threads = 3});
};

}  // namespace stillgraph::test
