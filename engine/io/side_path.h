// Where the files are that a graph or a model names, and what may stand in their place.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace stillgraph::internal {

// Where the side files of a graph at `path` are. Standard input has no folder.
std::optional<std::string> FolderOf(std::string_view path);

// The options for loading that graph, whose `side_folder` is by default its own.
template <class Options>
Options WithFolderOf(std::string_view path, Options options) {
  if (!options.side_folder) options.side_folder = FolderOf(path);
  return options;
}

// The path of a regular file that is not empty. Without a folder, every file is refused, and so is
// one whose name leads out of it.
absl::StatusOr<std::string> SidePath(const std::optional<std::string>& folder,
                                     std::string_view file);

// While it lives, it lists each path that SidePath gives on this thread. A program so learns which
// files a graph or a model was loaded from, whichever loader read it.
class SidePathLog {
 public:
  SidePathLog();
  SidePathLog(const SidePathLog&) = delete;
  SidePathLog& operator=(const SidePathLog&) = delete;
  ~SidePathLog();

  std::vector<std::string> paths;

 private:
  SidePathLog* outer_;
};

// A few lines of text that git leaves for a large file that it has not fetched.
absl::Status RefuseLfsPointer(std::string_view bytes);

}  // namespace stillgraph::internal
