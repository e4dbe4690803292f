// Devices as people name them: "cpu", "reference", "cuda:1", or "cuda" for the first.
// "ascend:0+saturate" also sets an option, so that it is there wherever a name is all one can give.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/device.h"

namespace stillgraph::internal {

// Each device reads only its own options.
struct DeviceOptions {
  CpuOptions cpu;
  CudaOptions cuda;
  AscendOptions ascend;
};

struct DeviceName {
  enum Kind { kCpu, kReference, kCuda, kAscend };

  // Touches no hardware.
  static absl::StatusOr<DeviceName> Parse(std::string_view text);

  absl::StatusOr<Device> Open(const DeviceOptions& options = {}) const;

  Kind kind = kCpu;
  int number = 0;
  bool saturate_floats = false;
};

}  // namespace stillgraph::internal
