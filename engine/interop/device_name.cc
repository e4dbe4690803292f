#include "stillgraph/engine/interop/device_name.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::internal {
namespace {

std::optional<int> NumberIn(std::string_view text, std::string_view kind) {
  if (!absl::ConsumePrefix(&text, kind)) return std::nullopt;
  if (text.empty()) return 0;
  int number = 0;
  const bool named = absl::ConsumePrefix(&text, ":") &&
                     std::ranges::all_of(text, absl::ascii_isdigit) &&
                     absl::SimpleAtoi(text, &number);
  return named ? std::optional(number) : std::nullopt;
}

}  // namespace

absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  if (text == "cpu") return DeviceName{kCpu};
  if (text == "reference") return DeviceName{kReference};
  if (const auto number = NumberIn(text, "cuda")) return DeviceName{kCuda, *number};
  if (const auto number = NumberIn(text, "ascend")) return DeviceName{kAscend, *number};
  return Invalid("unknown device ", Quoted(text),
                 "; the devices are cpu, reference, cuda:N and ascend:N");
}

absl::StatusOr<Device> DeviceName::Open(const DeviceOptions& options) const {
  if (kind == kCpu) return Device::Cpu(options.cpu);
  if (kind == kReference) return Device::Reference();
  return kind == kCuda ? Device::Cuda(number, options.cuda)
                       : Device::Ascend(number, options.ascend);
}

}  // namespace stillgraph::internal
