// The files of a folder, or those that a pattern matches.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace stillgraph::cli {

// In the order of their names. It has only regular files, and no hidden one unless a pattern spells
// its dot.
class FileSet {
 public:
  // A path that exists is never a pattern.
  static bool IsFolderOrPattern(std::string_view text);
  // A pattern has a shell's *, ? and [a-z], and ** for any depth of folders. It is an error if
  // there is no file.
  static absl::StatusOr<FileSet> Of(std::string_view text);

  size_t size() const { return starts_.size(); }
  std::string path(size_t index) const { return root_ + (packed_.c_str() + starts_[index]); }
  // Its path from the folder, or from the pattern's first wildcard on, without the extension.
  std::string_view name(size_t index) const { return NameAt(starts_[index]); }

 private:
  std::string_view NameAt(size_t start) const;
  absl::Status Collect(const std::string& folder, absl::Span<const std::string> parts);

  std::string root_;    // Empty, or ends in a slash.
  std::string packed_;  // The rest of each path, and a zero: this is all that grows with the files.
  std::vector<size_t> starts_;
};

}  // namespace stillgraph::cli
