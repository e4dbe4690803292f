#include "stillgraph/tests/fakes/cuda/double.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace stillgraph::test {
namespace {

CudaControl* Load() {
  // A test starts in its runfiles.
  const std::filesystem::path path =
      std::filesystem::absolute("tests/fakes/cuda/libcuda_double.so");
  for (const char* name :
       {"STILLGRAPH_CUDA_DRIVER", "STILLGRAPH_NVRTC", "STILLGRAPH_CUBLAS", "STILLGRAPH_CUDNN"}) {
    setenv(name, path.c_str(), 1);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "cannot load the CUDA double: %s\n", dlerror());
    std::abort();
  }
  return reinterpret_cast<CudaControl* (*)()>(dlsym(library, "stillgraph_cuda_double"))();
}

}  // namespace

CudaControl& CudaDouble() {
  static CudaControl* const control = Load();
  return *control;
}

}  // namespace stillgraph::test
