#include "stillgraph/engine/interop/device_name.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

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
  std::string_view npu = text;
  const bool saturates = absl::ConsumeSuffix(&npu, "+saturate");
  if (const auto number = NumberIn(npu, "ascend")) return DeviceName{kAscend, *number, saturates};
  return Invalid("unknown device ", Quoted(text),
                 "; the devices are cpu, reference, cuda:N and ascend:N");
}

absl::StatusOr<Device> DeviceName::Open(const DeviceOptions& options) const {
  if (kind == kCpu) return Device::Cpu(options.cpu);
  if (kind == kReference) return Device::Reference();
  if (kind == kCuda) return Device::Cuda(number, options.cuda);
  AscendOptions ascend = options.ascend;
  ascend.saturate_floats |= saturate_floats;
  return Device::Ascend(number, ascend);
}

}  // namespace stillgraph::internal
