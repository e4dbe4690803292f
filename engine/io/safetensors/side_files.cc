#include "stillgraph/engine/io/safetensors/side_files.h"

#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/safetensors/safetensors_format.h"
#include "stillgraph/engine/io/side_path.h"

namespace stillgraph::internal {

absl::StatusOr<const SideFiles::Contents*> SideFiles::Open(std::string_view file) {
  SG_ASSIGN_OR_RETURN(const std::string path, SidePath(folder_, file));
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return absl::ErrnoToStatus(errno, path);

  const auto [entry, is_new] = by_inode_.try_emplace({info.st_dev, info.st_ino});
  std::optional<Contents>& contents = entry->second;
  if (is_new) {
    SG_ASSIGN_OR_RETURN(const FileBytes bytes, MapFile(path, INT64_MAX, shared_));
    SG_ASSIGN_OR_RETURN(NamedTensors tensors, Within(path, DecodeSafetensors(bytes)));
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
  // Each suggestion reads every name, so only the first few mistakes in a graph get one.
  std::string hint;
  if (--suggestions_left_ >= 0) {
    std::vector<std::string_view> names;
    for (const NamedTensors::Entry& known : contents->tensors) names.push_back(known.first);
    hint = Suggestion(name, names);
  }
  return Invalid("the side file ", Quoted(file), " has no tensor ", Quoted(name), hint);
}

}  // namespace stillgraph::internal
