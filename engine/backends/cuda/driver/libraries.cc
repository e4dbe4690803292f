#include "stillgraph/engine/backends/cuda/driver/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "stillgraph/engine/backends/cuda/driver/library_search.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/status.h"

#define SG_FIND_FUNCTION(name, ...) SG_RETURN_IF_ERROR(library->Find(#name, library->name.address));

namespace stillgraph::internal::cuda {
namespace {

// CUDA 12.1 is the first version to let a kernel have more than 4 KiB of arguments.
constexpr int kOldestVersion = 12010;
constexpr char kCudnnVariable[] = "STILLGRAPH_CUDNN";

template <class... Pieces>
absl::Status Unavailable(const Pieces&... pieces) {
  return absl::UnavailableError(absl::StrCat(pieces...));
}

absl::Status CheckVersion(std::string_view subject, int version) {
  if (version >= kOldestVersion) return absl::OkStatus();
  return Unavailable(subject, " is of CUDA ", FormatVersion(version), ", but ",
                     FormatVersion(kOldestVersion), " or later is needed");
}

absl::Status CheckDriverRuns(const Library& library, int version, int driver_version,
                             std::string_view variable) {
  if (version / 1000 <= driver_version / 1000) return absl::OkStatus();
  return Unavailable(library.file(), " is of CUDA ", FormatVersion(version),
                     ", whose code a driver for CUDA ", FormatVersion(driver_version),
                     " cannot run; set ", variable, " to an older one");
}

const char* NamedFile(const char* variable) {
  const char* const named = secure_getenv(variable);
  return named != nullptr && *named != '\0' ? named : nullptr;
}

// The major versions of the toolkit that can serve, newest first. A driver runs the machine code of
// any minor version of its own major one, but of no later one. CUDA 13 has dropped the cards before
// compute capability 7.5, from cuBLAS as from NVRTC.
std::vector<int> UsableMajors(int driver_version, int capability) {
  std::vector<int> majors;
  const int newest = capability < 75 ? 12 : driver_version / 1000;
  for (int major = newest; major >= kOldestVersion / 1000; --major) majors.push_back(major);
  return majors;
}

}  // namespace

std::string FormatVersion(int version) {
  return absl::StrCat(version / 1000, ".", version % 1000 / 10);
}

absl::Status Library::Failure(std::string_view symbol, int code) const {
  using enum absl::StatusCode;
  return CallFailed(IsOutOfMemory(code) ? kResourceExhausted : kInternal, symbol, code,
                    Words(code));
}

absl::Status Library::Open(std::string_view title, const char* variable,
                           const std::vector<std::string>& files,
                           absl::FunctionRef<absl::Status()> adopt) {
  const char* const named = NamedFile(variable);
  const bool is_named = named != nullptr;
  std::string first_error;
  absl::Status first_refusal;
  for (const int flags : {RTLD_NOLOAD, 0}) {
    if (is_named && flags != 0) continue;
    for (const std::string& file : is_named ? std::vector<std::string>{named} : files) {
      file_ = file;
      handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
      if (handle_ == nullptr) {
        if (flags == 0 && first_error.empty()) first_error = dlerror();
        continue;
      }
      const absl::Status adopted = adopt();
      if (adopted.ok()) return adopted;
      first_refusal.Update(adopted);
      // A rejected library is closed, because while it is loaded its bare name would lead to no
      // other file.
      dlclose(handle_);
    }
  }
  SG_RETURN_IF_ERROR(first_refusal);
  return Unavailable("cannot load ", title, " (", first_error, "); ",
                     is_named ? "check" : "install it, or set", " ", variable,
                     is_named ? "" : " to its file");
}

absl::StatusOr<void*> Library::AddressOf(const char* symbol) {
  void* const address = dlsym(handle_, symbol);
  if (address == nullptr) {
    return Unavailable(file_, " has no ", symbol, "; CUDA ", FormatVersion(kOldestVersion),
                       " or later is needed");
  }
  if (Dl_info found{}; !file_.starts_with('/') && dladdr(address, &found) != 0)
    file_ = found.dli_fname;
  return address;
}

absl::StatusOr<std::unique_ptr<const Driver>> Driver::Load() {
  auto library = std::make_unique<Driver>();
  const auto adopt = [&]() -> absl::Status {
    SG_CUDA_DRIVER_FUNCTIONS(SG_FIND_FUNCTION)
    return absl::OkStatus();
  };
  SG_RETURN_IF_ERROR(
      library->Open("the NVIDIA driver", "STILLGRAPH_CUDA_DRIVER", {"libcuda.so.1"}, adopt));
  // This is also how the driver says that there is no GPU.
  if (const absl::Status status = library->cuInit(0); !status.ok())
    return Reworded(status, absl::StatusCode::kUnavailable, status.message());
  SG_RETURN_IF_ERROR(library->cuDriverGetVersion(&library->version));
  SG_RETURN_IF_ERROR(CheckVersion("the NVIDIA driver", library->version));
  return library;
}

std::string Driver::Words(int code) const {
  const char *name = nullptr, *text = nullptr;
  if (cuGetErrorName.address(code, &name) != 0 || cuGetErrorString.address(code, &text) != 0) {
    return "unknown to the driver";
  }
  return absl::StrCat(name, ": ", text);
}

absl::StatusOr<std::unique_ptr<const Nvrtc>> Nvrtc::Load(int driver_version, int capability) {
  auto library = std::make_unique<Nvrtc>();
  const auto adopt = [&]() -> absl::Status {
    SG_RETURN_IF_ERROR(library->Find("nvrtcGetErrorString", library->error_string_));
    SG_NVRTC_FUNCTIONS(SG_FIND_FUNCTION)
    int major = 0, minor = 0;
    SG_RETURN_IF_ERROR(library->nvrtcVersion(&major, &minor));
    library->version = 1000 * major + 10 * minor;
    SG_RETURN_IF_ERROR(
        CheckDriverRuns(*library, library->version, driver_version, "STILLGRAPH_NVRTC"));
    return CheckVersion(library->file(), library->version);
  };
  SG_RETURN_IF_ERROR(library->Open(
      "NVRTC", "STILLGRAPH_NVRTC",
      ToolkitFiles("libnvrtc.so.", "cuda_nvrtc", UsableMajors(driver_version, capability)), adopt));
  // NVRTC opens its builtins library by its bare name, which fails in a folder that the loader does
  // not search. So we load that first.
  std::error_code error;
  std::filesystem::path builtins = std::filesystem::canonical(library->file(), error);
  builtins.replace_filename("libnvrtc-builtins.so." + FormatVersion(library->version));
  if (!error) dlopen(builtins.c_str(), RTLD_LAZY);
  return library;
}

absl::StatusOr<std::unique_ptr<const Blas>> Blas::Load(int driver_version, int capability) {
  auto library = std::make_unique<Blas>();
  const auto adopt = [&]() -> absl::Status {
    SG_RETURN_IF_ERROR(library->Find("cublasGetStatusName", library->status_name_));
    SG_RETURN_IF_ERROR(library->Find("cublasGetStatusString", library->status_string_));
    SG_CUBLAS_FUNCTIONS(SG_FIND_FUNCTION)
    return absl::OkStatus();
  };
  SG_RETURN_IF_ERROR(library->Open(
      "cuBLAS", "STILLGRAPH_CUBLAS",
      ToolkitFiles("libcublas.so.", "cublas", UsableMajors(driver_version, capability)), adopt));
  return library;
}

std::string Blas::Words(int code) const {
  return absl::StrCat(status_name_(code), ": ", status_string_(code));
}

// We open the graph API's own library. libcudnn.so.9 only forwards to it, and ends the process if
// it is missing.
absl::StatusOr<std::unique_ptr<const Cudnn>> Cudnn::Load(int driver_version) {
  auto library = std::make_unique<Cudnn>();
  const auto adopt = [&]() -> absl::Status {
    size_t (*cuda_version)() = nullptr;
    SG_RETURN_IF_ERROR(library->Find("cudnnGetCudartVersion", cuda_version));
    SG_RETURN_IF_ERROR(library->Find("cudnnGetErrorString", library->error_string_));
    SG_CUDNN_FUNCTIONS(SG_FIND_FUNCTION)
    return CheckDriverRuns(*library, static_cast<int>(cuda_version()), driver_version,
                           kCudnnVariable);
  };
  SG_RETURN_IF_ERROR(library->Open("cuDNN", kCudnnVariable,
                                   ToolkitFiles("libcudnn_graph.so.", "cudnn", {9}), adopt));
  return library;
}

bool Cudnn::IsNamed() { return NamedFile(kCudnnVariable) != nullptr; }

}  // namespace stillgraph::internal::cuda
