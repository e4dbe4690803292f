#include "stillgraph/engine/backends/cuda/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/status.h"

#define SG_FIND_FUNCTION(name, ...) SG_RETURN_IF_ERROR(library->Find(#name, library->name.address));

namespace stillgraph::internal::cuda {
namespace {

// The first to let a kernel have more than 4 KiB of arguments.
constexpr int kOldestVersion = 12010;

template <class... Pieces>
absl::Status Unavailable(const Pieces&... pieces) {
  return absl::UnavailableError(absl::StrCat(pieces...));
}

absl::Status CheckVersion(std::string_view subject, int version) {
  if (version >= kOldestVersion) return absl::OkStatus();
  return Unavailable(subject, " is of CUDA ", FormatVersion(version), ", but ",
                     FormatVersion(kOldestVersion), " or later is needed");
}

// The newest that the driver can serve comes first.
std::vector<std::string> ToolkitFiles(std::string_view stem, int driver_version) {
  std::vector<std::string> folders = {""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = secure_getenv(variable); root != nullptr && *root != '\0') {
      folders.push_back(absl::StrCat(root, "/lib64/"));
    }
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> files;
  for (int major = driver_version / 1000; major >= kOldestVersion / 1000; --major) {
    for (const std::string& folder : folders) files.push_back(absl::StrCat(folder, stem, major));
  }
  return files;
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
                           const std::vector<std::string>& files) {
  const char* const named = secure_getenv(variable);
  const bool is_named = named != nullptr && *named != '\0';
  std::string first_error;
  for (const std::string& file : is_named ? std::vector<std::string>{named} : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return absl::OkStatus();
    if (first_error.empty()) first_error = dlerror();
  }
  return Unavailable("cannot load ", title, " (", first_error, "); ",
                     is_named ? "check" : "install it, or set", " ", variable,
                     is_named ? "" : " to its file");
}

absl::StatusOr<void*> Library::AddressOf(const char* symbol) const {
  if (void* const address = dlsym(handle_, symbol)) return address;
  return Unavailable(file_, " has no ", symbol, "; CUDA ", FormatVersion(kOldestVersion),
                     " or later is needed");
}

absl::StatusOr<std::unique_ptr<const Driver>> Driver::Load() {
  auto library = std::make_unique<Driver>();
  SG_RETURN_IF_ERROR(
      library->Open("the NVIDIA driver", "STILLGRAPH_CUDA_DRIVER", {"libcuda.so.1"}));
  SG_CUDA_DRIVER_FUNCTIONS(SG_FIND_FUNCTION)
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

absl::StatusOr<std::unique_ptr<const Nvrtc>> Nvrtc::Load(int driver_version) {
  auto library = std::make_unique<Nvrtc>();
  SG_RETURN_IF_ERROR(
      library->Open("NVRTC", "STILLGRAPH_NVRTC", ToolkitFiles("libnvrtc.so.", driver_version)));
  SG_RETURN_IF_ERROR(library->Find("nvrtcGetErrorString", library->error_string_));
  SG_NVRTC_FUNCTIONS(SG_FIND_FUNCTION)
  int major = 0, minor = 0;
  SG_RETURN_IF_ERROR(library->nvrtcVersion(&major, &minor));
  library->version = 1000 * major + 10 * minor;
  SG_RETURN_IF_ERROR(CheckVersion(library->file(), library->version));
  // NVRTC asks for this by its bare name, which fails in a folder that the loader does not search.
  const std::filesystem::path folder = std::filesystem::path(library->file()).parent_path();
  dlopen((folder / ("libnvrtc-builtins.so." + FormatVersion(library->version))).c_str(), RTLD_LAZY);
  return library;
}

absl::StatusOr<std::unique_ptr<const Blas>> Blas::Load(int driver_version) {
  auto library = std::make_unique<Blas>();
  SG_RETURN_IF_ERROR(
      library->Open("cuBLAS", "STILLGRAPH_CUBLAS", ToolkitFiles("libcublas.so.", driver_version)));
  SG_RETURN_IF_ERROR(library->Find("cublasGetStatusName", library->status_name_));
  SG_RETURN_IF_ERROR(library->Find("cublasGetStatusString", library->status_string_));
  SG_CUBLAS_FUNCTIONS(SG_FIND_FUNCTION)
  return library;
}

std::string Blas::Words(int code) const {
  return absl::StrCat(status_name_(code), ": ", status_string_(code));
}

}  // namespace stillgraph::internal::cuda
