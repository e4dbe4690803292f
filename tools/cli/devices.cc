#include "stillgraph/tools/cli/devices.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {

absl::StatusOr<Device> OpenDevice(std::string_view name, int threads) {
  if (name == "cpu") return Device::Cpu({.threads = threads});
  if (name == "reference") return Device::Reference();
  if (const std::string_view kind = name.substr(0, name.find(':'));
      kind == "cuda" || kind == "ascend") {
    return WithExitCode(kNoDevice, absl::UnavailableError(absl::StrCat(
                                       "device ", internal::Quoted(name), " is unavailable: this ",
                                       "stillgraph has no ", kind, " back end")));
  }
  return WithExitCode(kWrongUsage,
                      internal::Invalid("unknown device ", internal::Quoted(name),
                                        internal::Suggestion(name, {"cpu", "reference"})));
}

}  // namespace stillgraph::cli
