#include "stillgraph/tests/fakes/ascend/double.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace stillgraph::test {
namespace {

AscendControl* Load() {
  const std::string folder = AscendDoubleFolder("split");
  setenv("STILLGRAPH_CANN", folder.c_str(), 1);
  void* library = dlopen((folder + "/libacl_rt.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "cannot load the CANN double: %s\n", dlerror());
    std::abort();
  }
  return reinterpret_cast<AscendControl* (*)()>(dlsym(library, "stillgraph_ascend_double"))();
}

}  // namespace

AscendControl& AscendDouble() {
  static AscendControl* const control = Load();
  return *control;
}

std::string AscendDoubleFolder(std::string_view layout) {
  // A test starts in its runfiles.
  static const auto& root =
      *new std::filesystem::path(std::filesystem::absolute("tests/fakes/ascend"));
  return root / layout;
}

}  // namespace stillgraph::test
