#include "stillgraph/engine/io/safetensors/side_files.h"

#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/io/safetensors/safetensors.h"

namespace stillgraph::internal {
namespace {

// By the text alone: build tools and model caches fill a folder with links that lead out of it.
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

absl::StatusOr<const SideFiles::Contents*> SideFiles::Open(std::string_view file) {
  SG_RETURN_IF_ERROR(CheckStaysInFolder(file));
  if (!folder_) {
    return Invalid("the side file ", Quoted(file), " has no folder to be found in; load the graph ",
                   "by its path, or set LoadOptions::side_folder");
  }
  const std::string path = PathIn(*folder_, file);
  struct stat info;
  if (stat(path.c_str(), &info) != 0) {
    return Within(path, absl::ErrnoToStatus(errno, "cannot open the side file"));
  }
  // A pipe or a device might never end, and nor might a file of /proc, which claims to be empty.
  if (!S_ISREG(info.st_mode)) return Invalid(path, ": a side file must be a regular file");
  if (info.st_size == 0) return Invalid(path, ": the file is empty");

  const auto [entry, is_new] = by_inode_.try_emplace({info.st_dev, info.st_ino});
  std::optional<Contents>& contents = entry->second;
  if (is_new) {
    SG_ASSIGN_OR_RETURN(NamedTensors tensors, LoadSafetensors(path));
    contents = Contents{std::move(tensors)};
    for (const auto& [name, tensor] : contents->tensors) contents->by_name[name] = &tensor;
  }
  return contents ? &*contents : nullptr;
}

absl::StatusOr<Tensor> SideFiles::Find(std::string_view file, std::string_view name) {
  const auto [entry, is_new] = by_path_.try_emplace(file, nullptr);
  if (is_new) {
    SG_ASSIGN_OR_RETURN(entry->second, Open(file));
  }
  const Contents* contents = entry->second;
  if (contents == nullptr) return absl::CancelledError();
  if (const auto found = contents->by_name.find(name); found != contents->by_name.end()) {
    return *found->second;
  }
  // Each suggestion reads every name, so a graph full of mistakes gets only so many.
  std::string hint;
  if (--suggestions_left_ >= 0) {
    std::vector<std::string_view> names;
    for (const NamedTensors::Entry& known : contents->tensors) names.push_back(known.first);
    hint = Suggestion(name, names);
  }
  return Invalid("the side file ", Quoted(file), " has no tensor ", Quoted(name), hint);
}

}  // namespace stillgraph::internal
