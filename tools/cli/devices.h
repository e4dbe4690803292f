// Devices by name.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/device.h"

namespace stillgraph::cli {

absl::StatusOr<Device> OpenDevice(std::string_view name, int threads);

}  // namespace stillgraph::cli
