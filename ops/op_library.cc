#include "stillgraph/ops/op_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/interop/c_op.h"

namespace stillgraph {

absl::StatusOr<std::vector<CustomOp>> LoadOpLibrary(std::string_view path) {
  // A name with no slash would be looked for among the system's libraries.
  const std::string file = absl::StrCat(path.starts_with('/') ? "" : "./", path);
  if (access(file.c_str(), R_OK) != 0) return absl::ErrnoToStatus(errno, path);
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return internal::Invalid("cannot load ", dlerror());
  const void* const list = dlsym(library, "stillgraph_ops");
  if (list == nullptr)
    return internal::Invalid(path, ": the library does not define stillgraph_ops");
  return internal::Within(path, internal::OpsFromC(static_cast<const stillgraph_op* const*>(list)));
}

}  // namespace stillgraph
