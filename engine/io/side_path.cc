#include "stillgraph/engine/io/side_path.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

thread_local SidePathLog* current_log = nullptr;

// Only the path's text is checked, because build tools and model caches fill a folder with links
// that lead out of it.
absl::Status CheckStaysInFolder(std::string_view file) {
  const auto refuse = [&](std::string_view reason) {
    return Invalid("the side file ", Quoted(file), " ", reason);
  };
  if (!IsValidName(file)) return refuse("needs a UTF-8 path with no control characters");
  if (file.starts_with('/')) return refuse("must have a path from the graph's folder");
  for (const std::string_view part : absl::StrSplit(file, '/')) {
    if (part == "..") return refuse("must stay in the graph's folder, so it cannot have \"..\"");
  }
  return absl::OkStatus();
}

// Never "-", which would be standard input.
std::string PathIn(std::string_view folder, std::string_view file) {
  if (folder.empty()) return file == "-" ? "./-" : std::string(file);
  return absl::StrCat(folder, folder.ends_with('/') ? "" : "/", file);
}

}  // namespace

std::optional<std::string> FolderOf(std::string_view path) {
  if (path == "-") return std::nullopt;
  return std::filesystem::path(path).parent_path();
}

absl::StatusOr<std::string> SidePath(const std::optional<std::string>& folder,
                                     std::string_view file) {
  SG_RETURN_IF_ERROR(CheckStaysInFolder(file));
  if (!folder) {
    return Invalid("the side file ", Quoted(file), " has no folder to be found in; load the graph ",
                   "by its path, or set the option side_folder");
  }
  std::string path = PathIn(*folder, file);
  struct stat info;
  if (stat(path.c_str(), &info) != 0) {
    return Within(path, absl::ErrnoToStatus(errno, "cannot open the side file"));
  }
  // A pipe or a device might never end, and nor might a file of /proc, which claims to be empty.
  if (!S_ISREG(info.st_mode)) return Invalid(path, ": a side file must be a regular file");
  if (info.st_size == 0) return Invalid(path, ": the file is empty");
  if (current_log != nullptr) current_log->paths.push_back(path);
  return path;
}

SidePathLog::SidePathLog() : outer_(std::exchange(current_log, this)) {}
SidePathLog::~SidePathLog() { current_log = outer_; }

absl::Status RefuseLfsPointer(std::string_view bytes) {
  if (!bytes.starts_with("version https://git-lfs")) return absl::OkStatus();
  return Invalid("the file is a Git LFS pointer; fetch its contents with `git lfs pull`");
}

}  // namespace stillgraph::internal
