#include "stillgraph/engine/backends/ascend/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::ascend {
namespace {

constexpr char kFolderVariable[] = "STILLGRAPH_CANN";

std::string Variable(const char* name) {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

class Finder {
 public:
  Finder() {
    if (const std::string named = Variable(kFolderVariable); !named.empty()) {
      folders_ = {named + "/"};
      advice_ = absl::StrCat("check ", kFolderVariable);
    } else if (const std::string root = Variable("ASCEND_HOME_PATH"); !root.empty()) {
      folders_.push_back(root + "/lib64/");
    }
  }

  // The first of `names` that opens, in the first folder where any does.
  absl::StatusOr<LibrarySet> Open(std::string_view title, std::initializer_list<const char*> names,
                                  int flags = 0) const {
    std::string reason;
    bool is_there = false;
    for (const std::string& folder : folders_) {
      for (const char* name : names) {
        const std::string file = folder + name;
        if (void* const handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | flags))
          return LibrarySet{file, {handle}};
        const char* const given = dlerror();
        const std::string error = given != nullptr ? given : "";
        // If the file exists, its error names a missing dependency such as the driver. That is more
        // useful than "no such file".
        const bool exists = !error.starts_with(file + ": cannot open");
        if (reason.empty() || (exists && !is_there)) reason = error;
        is_there |= exists;
      }
    }
    return absl::UnavailableError(
        absl::StrCat("cannot load ", title, " (", reason, "); ", advice_));
  }

 private:
  // The empty folder stands for the dynamic loader's own search path.
  std::vector<std::string> folders_ = {""};
  std::string advice_ = "install CANN and its driver, and source its set_env.sh";
};

// The single library and the split ones must not be mixed, not even by two users of one process.
absl::StatusOr<LibrarySet> OpenOperators(const Finder& finder) {
  constexpr std::string_view kTitle = "CANN's operators";
  constexpr char kSingle[] = "libopapi.so", kMath[] = "libopapi_math.so";
  const bool has_split = finder.Open(kTitle, {kMath}, RTLD_NOLOAD).ok();
  if (auto loaded = finder.Open(kTitle, {kSingle}, RTLD_NOLOAD); loaded.ok() && !has_split)
    return loaded;
  SG_ASSIGN_OR_RETURN(LibrarySet set, finder.Open(kTitle, {kMath, kSingle}));
  if (!set.file.ends_with(kMath)) return set;
  // This library is optional: without it, only the ops that need its operators are refused.
  if (const auto nn = finder.Open(kTitle, {"libopapi_nn.so"}); nn.ok())
    set.handles.push_back(nn->handles[0]);
  return set;
}

}  // namespace

void* LibrarySet::Find(const char* symbol) const {
  for (void* const handle : handles) {
    if (void* const address = dlsym(handle, symbol)) return address;
  }
  return nullptr;
}

absl::Status LibrarySet::Lacks(const char* symbol) const {
  return absl::UnavailableError(absl::StrCat(file, " has no ", symbol, "; a later CANN is needed"));
}

absl::StatusOr<Libraries> Libraries::Open() {
  const Finder finder;
  Libraries libraries;
  SG_ASSIGN_OR_RETURN(libraries.runtime,
                      finder.Open("CANN's runtime", {"libacl_rt.so", "libascendcl.so"}));
  SG_ASSIGN_OR_RETURN(libraries.base, finder.Open("CANN's operators", {"libnnopbase.so"}));
  SG_ASSIGN_OR_RETURN(libraries.operators, OpenOperators(finder));
  return libraries;
}

}  // namespace stillgraph::internal::ascend
