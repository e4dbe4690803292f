#include "stillgraph/engine/backends/cuda/driver/library_search.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace stillgraph::internal::cuda {
namespace {

namespace fs = std::filesystem;

fs::path FolderNamedBy(const char* variable) {
  const char* const text = secure_getenv(variable);
  return text != nullptr ? text : "";
}

// The shared library or program that holds this code.
fs::path OwnFile() {
  Dl_info found{};
  void* module = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&OwnFile), &found, &module, RTLD_DL_LINKMAP) == 0) return {};
  // The loader has no name for a program, but for the argv[0] that its parent chose.
  if (const char* const name = static_cast<link_map*>(module)->l_name; *name != '\0') return name;
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error);
}

// The folder in which our Python package is installed, if this code is its module or its program.
// The neighbours of any other program, which may lie in /tmp, are not ours to trust.
fs::path OwnSitePackages() {
  fs::path package = OwnFile().parent_path();
  if (package.filename() == "bin") package = package.parent_path();
  std::error_code error;
  const bool is_ours =
      package.filename() == "stillgraph" && fs::exists(package / "__init__.py", error);
  return is_ours ? package.parent_path() : fs::path();
}

// Collects files. It passes over a relative folder, which would depend on the current directory.
struct Search {
  void InFolder(const fs::path& folder, int major) {
    const fs::path file = folder / absl::StrCat(stem, major);
    std::error_code error;
    if (file.is_absolute() && fs::exists(file, error)) files.push_back(file);
  }

  void InFolder(const fs::path& folder) {
    for (const int major : majors) InFolder(folder, major);
  }

  // From CUDA 13 on, the wheels of a version share one folder. cuDNN, at version 9, keeps its own.
  void InWheels(const fs::path& site_packages) {
    for (const int major : majors) {
      const std::string name = major <= 12 ? std::string(wheel) : absl::StrCat("cu", major);
      InFolder(site_packages / "nvidia" / name / "lib", major);
    }
  }

  // A virtual environment or a conda prefix.
  void InEnvironment(const fs::path& prefix) {
    if (!prefix.is_absolute()) return;
    std::vector<fs::path> pythons;
    std::error_code error;
    for (fs::directory_iterator entry(prefix / "lib", error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      if (entry->path().filename().native().starts_with("python3")) pythons.push_back(*entry);
    }
    std::ranges::sort(pythons);
    for (const fs::path& python : pythons) InWheels(python / "site-packages");
    InFolder(prefix / "lib");
  }

  std::string_view stem, wheel;
  std::vector<int> majors;
  std::vector<std::string> files;
};

}  // namespace

// A Python environment comes before the system, as it does for PyTorch. The loader gives a process
// one library of each name, so we must not bring in another than the one that PyTorch will need.
std::vector<std::string> ToolkitFiles(std::string_view stem, std::string_view wheel,
                                      const std::vector<int>& majors) {
  Search search{stem, wheel, majors};
  const fs::path site_packages = OwnSitePackages();
  search.InWheels(site_packages);
  // That is <prefix>/lib/python3.N/site-packages, and the prefix need not have been activated.
  const fs::path lib = site_packages.parent_path().parent_path();
  if (site_packages.filename() == "site-packages" && lib.filename() == "lib") search.InFolder(lib);
  search.InEnvironment(FolderNamedBy("VIRTUAL_ENV"));
  search.InEnvironment(FolderNamedBy("CONDA_PREFIX"));
  for (const int major : majors) search.files.push_back(absl::StrCat(stem, major));
  search.InFolder(FolderNamedBy("CUDA_HOME") / "lib64");
  search.InFolder(FolderNamedBy("CUDA_PATH") / "lib64");
  search.InFolder("/usr/local/cuda/lib64");
  return search.files;
}

}  // namespace stillgraph::internal::cuda
