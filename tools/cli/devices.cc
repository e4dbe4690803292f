#include "stillgraph/tools/cli/devices.h"

#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;

absl::StatusOr<DeviceChoice> WithFlags(std::string_view name, const DeviceFlags& flags) {
  SG_ASSIGN_OR_RETURN(const auto parsed, internal::DeviceName::Parse(name));
  DeviceChoice choice{parsed};
  if (choice.kind != DeviceChoice::kAscend && (flags.chip || flags.f32_matmul_in_f16)) {
    return Invalid(flags.chip ? "--chip" : "--f32-matmul-in-f16", " is for --device ascend:N, not ",
                   name);
  }
  SG_ASSIGN_OR_RETURN(choice.chip, internal::ascend::Chip::Named(flags.chip.value_or("910B")));
  choice.ascend.f32_matmul_in_f16 = flags.f32_matmul_in_f16;
  choice.ascend.saturate_floats = parsed.saturate_floats;
  return choice;
}

}  // namespace

Flag DeviceFlags::NameFlag() {
  return Flag{"--device", &name, "NAME", "cpu (the default), reference, cuda:N or ascend:N"}
      .Offering({"cpu", "reference", "cuda", "ascend"});
}

Flag DeviceFlags::ChipFlag() {
  return Flag{"--chip", &chip, "NAME", "The Ascend chip: 910B (the default), A3 or 310P"}.Offering(
      {"910B", "A3", "310P"});
}

Flag DeviceFlags::F16MatMulFlag() {
  return {"--f32-matmul-in-f16", &f32_matmul_in_f16, "",
          "Let an Ascend 310P compute an f32 MatMul in f16, and not refuse it"};
}

Flag DeviceFlags::ThreadsFlag() {
  return {"--threads", Flag::Number<int64_t>{&threads, 1, 1024}, "N",
          "The most threads to use; by default, all"};
}

absl::StatusOr<DeviceChoice> DeviceChoice::Of(const DeviceFlags& flags,
                                              std::string_view default_name) {
  absl::StatusOr<DeviceChoice> choice =
      WithFlags(flags.name.value_or(std::string(default_name)), flags);
  if (!choice.ok()) return WithExitCode(kWrongUsage, choice.status());
  return choice;
}

absl::StatusOr<Device> OpenDevice(const DeviceFlags& flags) {
  SG_ASSIGN_OR_RETURN(const auto choice, DeviceChoice::Of(flags));
  absl::StatusOr<Device> device = choice.Open(
      {.cpu = {.threads = static_cast<int>(flags.threads.value_or(0))}, .ascend = choice.ascend});
  if (!device.ok()) return WithExitCode(kNoDevice, device.status());
  return device;
}

absl::Status BlamingDevice(const absl::Status& status) {
  const bool is_its_own =
      absl::IsUnavailable(status) || absl::IsInternal(status) || DeviceFailureOf(status);
  return is_its_own ? WithExitCode(kNoDevice, status) : status;
}

}  // namespace stillgraph::cli
