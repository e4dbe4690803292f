#include "stillgraph/tests/fakes/cuda/compiler/real_nvrtc.h"

#include <dlfcn.h>
#include <installed_paths.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

// Null unless the program runs under LeakSanitizer.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(clang-diagnostic-reserved-identifier)

#define SG_REAL(function, ...) \
  reinterpret_cast<decltype(&(function))>(Find(#function __VA_OPT__(, ) __VA_ARGS__))

namespace stillgraph::test::cuda {
namespace {

// NVRTC's leaks are not ours to report.
struct IgnoreLeaks {
  IgnoreLeaks() {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  ~IgnoreLeaks() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

void* Open(const std::string& path) {
  const IgnoreLeaks ignore_leaks;
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "the CUDA double cannot load NVRTC: %s\n", dlerror());
    std::abort();
  }
  return library;
}

// The loader takes a copy of the file for another library, with a state of its own.
void* OpenCopy() {
  Open(std::filesystem::path(SG_NVRTC_PATH).replace_filename("libnvrtc-builtins.so"));
  const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("nvrtc", MFD_CLOEXEC));
  std::ofstream(path, std::ios::binary) << std::ifstream(SG_NVRTC_PATH, std::ios::binary).rdbuf();
  return Open(path);
}

void* Find(const char* name, Effort effort = Effort::kLeast) {
  if (effort == Effort::kFull) {
    static void* const copy = OpenCopy();
    return dlsym(copy, name);
  }
  static void* const library = Open(SG_NVRTC_PATH);
  return dlsym(library, name);
}

std::string Text(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                 nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS || size == 0) return "";
  std::string text(size - 1, '\0');
  get(program, text.data());
  return text;
}

}  // namespace

NvrtcOutput CompileWithNvrtc(const std::string& source, const std::vector<std::string>& options,
                             Effort effort) {
  const IgnoreLeaks ignore_leaks;
  // Where there is a driver, NVRTC would start it to use its cache.
  std::vector<const char*> arguments = {"--no-cache"};
  if (effort == Effort::kLeast) arguments.push_back("--Ofast-compile=max");
  for (const std::string& option : options) {
    if (option != "--no-cache") arguments.push_back(option.c_str());
  }
  nvrtcProgram program = nullptr;
  SG_REAL(nvrtcCreateProgram, effort)(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  NvrtcOutput output = {
      SG_REAL(nvrtcCompileProgram, effort)(program, arguments.size(), arguments.data())};
  output.log =
      Text(program, SG_REAL(nvrtcGetProgramLogSize, effort), SG_REAL(nvrtcGetProgramLog, effort));
  output.ptx = Text(program, SG_REAL(nvrtcGetPTXSize, effort), SG_REAL(nvrtcGetPTX, effort));
  SG_REAL(nvrtcDestroyProgram, effort)(&program);
  return output;
}

const std::vector<int>& SupportedArchitectures() {
  static const std::vector<int>* const architectures = [] {
    int count = 0;
    SG_REAL(nvrtcGetNumSupportedArchs)(&count);
    auto* list = new std::vector<int>(count);
    SG_REAL(nvrtcGetSupportedArchs)(list->data());
    return list;
  }();
  return *architectures;
}

void NvrtcVersion(int* major, int* minor) { SG_REAL(nvrtcVersion)(major, minor); }
const char* NvrtcErrorString(nvrtcResult result) { return SG_REAL(nvrtcGetErrorString)(result); }

}  // namespace stillgraph::test::cuda
