// Devices by name.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/tools/cli/commands.h"

namespace stillgraph::cli {

// What --device and the flags that go with it ask for. Making one touches no hardware.
struct DeviceChoice {
  enum Kind { kCpu, kReference, kCuda, kAscend };

  // Every error is one of wrong usage.
  static absl::StatusOr<DeviceChoice> Of(const Arguments& arguments,
                                         std::string_view default_name = "cpu");

  Kind kind = kCpu;
  int number = 0;
  internal::ascend::Chip chip;  // For the commands that ask no NPU what it is.
  AscendOptions ascend;
};

absl::StatusOr<Device> OpenDevice(const Arguments& arguments);

// Marks the errors of a compilation or a run that are the device's own.
absl::Status BlamingDevice(const absl::Status& status);

}  // namespace stillgraph::cli
