// Devices by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/interop/device_name.h"
#include "stillgraph/tools/cli/command.h"

namespace stillgraph::cli {

// --device, and the flags that go with it. A command offers those that it has a use for.
struct DeviceFlags {
  Flag NameFlag();
  Flag ChipFlag();
  Flag F16MatMulFlag();
  Flag ThreadsFlag();
  // Those of a command that runs a graph.
  std::vector<Flag> Flags() { return {NameFlag(), F16MatMulFlag(), ThreadsFlag()}; }

  std::optional<std::string> name, chip;
  bool f32_matmul_in_f16 = false;
  std::optional<int64_t> threads;
};

// What they ask for. Making one touches no hardware.
struct DeviceChoice : internal::DeviceName {
  // Every error is one of wrong usage.
  static absl::StatusOr<DeviceChoice> Of(const DeviceFlags& flags,
                                         std::string_view default_name = "cpu");

  internal::ascend::Chip chip;  // For the commands that ask no NPU what it is.
  AscendOptions ascend;
};

absl::StatusOr<Device> OpenDevice(const DeviceFlags& flags);

// Marks the errors of a compilation or a run that are the device's own.
absl::Status BlamingDevice(const absl::Status& status);

}  // namespace stillgraph::cli
