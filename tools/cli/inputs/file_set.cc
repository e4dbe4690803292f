#include "stillgraph/tools/cli/inputs/file_set.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

}  // namespace

bool FileSet::IsFolderOrPattern(std::string_view text) {
  std::error_code ignored;
  if (text != "-" && fs::exists(text, ignored)) return fs::is_directory(text, ignored);
  // A bracket at the start is more likely to be a literal's.
  return text.find_first_of(text.starts_with('[') ? "*?" : kWildcards) != std::string_view::npos;
}

absl::StatusOr<FileSet> FileSet::Of(std::string_view text) {
  FileSet files;
  std::vector<std::string> parts = {"*"};
  std::error_code ignored;
  const bool is_folder = fs::is_directory(text, ignored);
  if (is_folder) {
    files.root_ = fs::path(text) / "";
  } else {
    files.root_ = text.substr(0, text.rfind('/', text.find_first_of(kWildcards)) + 1);
    parts = absl::StrSplit(text.substr(files.root_.size()), '/', absl::SkipEmpty());
    if (parts.back() == "**" || text.ends_with('/')) parts.emplace_back("*");
  }
  SG_RETURN_IF_ERROR(files.Collect("", parts));
  if (files.size() == 0)
    return absl::NotFoundError(
        absl::StrCat(text, is_folder ? ": has no files" : ": matches no file"));

  const auto key = [&](size_t start) {
    return std::pair(files.NameAt(start), std::string_view(files.packed_.c_str() + start));
  };
  std::ranges::sort(files.starts_, {}, key);
  // Two **s can reach a file in two ways.
  files.starts_.erase(std::ranges::unique(files.starts_, {}, key).begin(), files.starts_.end());
  return files;
}

std::string_view FileSet::NameAt(size_t start) const {
  const std::string_view path = packed_.c_str() + start;
  const size_t dot = path.rfind('.');
  return dot > path.rfind('/') + 1 ? path.substr(0, dot) : path;
}

absl::Status FileSet::Collect(const std::string& folder, absl::Span<const std::string> parts) {
  const bool any_depth = parts[0] == "**";
  if (any_depth) SG_RETURN_IF_ERROR(Collect(folder, parts.subspan(1)));
  const std::string path = root_.empty() && folder.empty() ? "." : root_ + folder;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(path, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (fnmatch(parts[0].c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
    if (parts.size() > 1) {
      // Links could lead ** round in a circle.
      if (!entry->is_directory(ignored) || (any_depth && entry->is_symlink(ignored))) continue;
      SG_RETURN_IF_ERROR(Collect(folder + name + "/", parts.subspan(any_depth ? 0 : 1)));
    } else if (entry->is_regular_file(ignored) || !entry->exists(ignored)) {
      // A broken link stays, to be reported as a bad file.
      starts_.push_back(packed_.size());
      packed_.append(folder).append(name).push_back('\0');
    }
  }
  return error ? absl::ErrnoToStatus(error.value(), path + ": cannot list") : absl::OkStatus();
}

}  // namespace stillgraph::cli
