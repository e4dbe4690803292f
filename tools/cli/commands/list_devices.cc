// `devices`: what --device can name here, and why not the rest.
#include <dlfcn.h>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/backends/ascend/npu.h"
#include "stillgraph/engine/backends/cpu/threads/processors.h"
#include "stillgraph/engine/backends/cuda/jit/source_loader.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {
namespace {

namespace ascend = internal::ascend;
namespace cuda = internal::cuda;

Json Entry(const std::string& name, const absl::StatusOr<std::string>& description) {
  return {{"name", name},
          {"available", description.ok()},
          {"description", description.ok() ? *description : description.status().message()}};
}

absl::StatusOr<std::string> DescribeGpu(const cuda::Driver& driver, int number) {
  SG_ASSIGN_OR_RETURN(const cuda::GpuInfo gpu, cuda::GpuInfo::Of(driver, number));
  SG_RETURN_IF_ERROR(gpu.CheckSupported());
  SG_ASSIGN_OR_RETURN(const auto nvrtc, cuda::Nvrtc::Load(driver.version, gpu.capability));
  SG_RETURN_IF_ERROR(cuda::Target::For(*nvrtc, gpu).status());
  const auto blas = cuda::Blas::Load(driver.version, gpu.capability);
  const auto cudnn = cuda::Cudnn::Load(driver.version);
  return absl::StrFormat(
      "%s, compute capability %d.%d, %.1f GiB; driver for CUDA %s, NVRTC %s at %s; %s; %s",
      gpu.model, gpu.capability / 10, gpu.capability % 10, gpu.bytes / 0x1p30,
      cuda::FormatVersion(driver.version), cuda::FormatVersion(nvrtc->version), nvrtc->file(),
      blas.ok() ? "cuBLAS at " + (*blas)->file()
                : absl::StrCat("no float MatMul: ", blas.status().message()),
      cudnn.ok() ? "cuDNN at " + (*cudnn)->file()
                 : absl::StrCat("no cuDNN: ", cudnn.status().message()));
}

absl::Status AddGpus(Json& devices) {
  SG_ASSIGN_OR_RETURN(const auto driver, cuda::Driver::Load());
  int count = 0;
  SG_RETURN_IF_ERROR(driver->cuDeviceGetCount(&count));
  if (count == 0) return absl::UnavailableError("the driver has no GPU");
  for (int number = 0; number < count; ++number) {
    devices.push_back(Entry(absl::StrCat("cuda:", number), DescribeGpu(*driver, number)));
  }
  return absl::OkStatus();
}

// The file that the loader chose, which a bare name does not tell.
std::string RuntimeFile(const ascend::Cann& cann) {
  Dl_info found{};
  const bool is_known = dladdr(reinterpret_cast<void*>(cann.aclInit.address), &found) != 0;
  return is_known ? found.dli_fname : "unknown";
}

absl::StatusOr<std::string> DescribeNpu(const ascend::Cann& cann, int number) {
  SG_ASSIGN_OR_RETURN(const ascend::NpuInfo npu, ascend::NpuInfo::Of(cann, number));
  const ascend::OpSet missing = cann.MissingOperators();
  std::vector<std::string_view> names;
  for (int op = 0; op < ascend::kOpCount; ++op) {
    if (missing[op]) names.emplace_back(ascend::OperatorOf(static_cast<ascend::Op>(op)).name);
  }
  return absl::StrCat(npu.soc, ", of the ", npu.chip.name, " family; CANN at ", RuntimeFile(cann),
                      names.empty() ? "" : ", which lacks ", absl::StrJoin(names, ", "));
}

absl::Status AddNpus(Json& devices) {
  SG_ASSIGN_OR_RETURN(const auto cann, ascend::Cann::Load());
  SG_ASSIGN_OR_RETURN(const int count, cann->DeviceCount());
  if (count == 0) return absl::UnavailableError("CANN has no NPU");
  for (int number = 0; number < count; ++number) {
    devices.push_back(Entry(absl::StrCat("ascend:", number), DescribeNpu(*cann, number)));
    devices.back()["library"] = RuntimeFile(*cann);
  }
  return absl::OkStatus();
}

class Devices : public Command {
  Usage Describe() override {
    return {
        "devices", "List the devices, or what one is missing", {"", "--json"}, {JsonFlag(&json_)}};
  }

  absl::Status Execute(std::ostream& out) override {
    Json devices = {Entry("cpu", internal::Counted(internal::UsableProcessors(), "thread")),
                    Entry("reference", "plain scalar loops, to check the others against")};
    if (const absl::Status status = AddGpus(devices); !status.ok())
      devices.push_back(Entry("cuda", status));
    if (const absl::Status status = AddNpus(devices); !status.ok())
      devices.push_back(Entry("ascend", status));
    if (json_) {
      WriteJson(devices, out);
      return absl::OkStatus();
    }
    for (const Json& device : devices) {
      out << absl::StrFormat(
          "%-10s %s%s\n", device["name"].get<std::string>(),
          device["available"] ? "" : "unavailable: ", device["description"].get<std::string>());
    }
    return absl::OkStatus();
  }

  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDevices() { return std::make_unique<Devices>(); }

}  // namespace stillgraph::cli
