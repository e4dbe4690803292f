// The safetensors files that one graph names.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"

namespace stillgraph::internal {

// Each file is mapped once, by however many paths it is named.
class SideFiles {
 public:
  // Without a folder, every file is refused. `shared` is as in mapped_file.h.
  SideFiles(std::optional<std::string> folder, bool shared)
      : folder_(std::move(folder)), shared_(shared) {}

  // What is wrong with a file as a whole is said once. After that the answer is Cancelled.
  absl::StatusOr<Tensor> Find(std::string_view file, std::string_view name);

 private:
  struct Contents {
    NamedTensors tensors;
    absl::flat_hash_map<std::string_view, const Tensor*> by_name;
  };

  absl::StatusOr<const Contents*> Open(std::string_view file);

  std::optional<std::string> folder_;
  bool shared_;
  absl::flat_hash_map<std::string, const Contents*> by_path_;  // Null if it failed.
  std::map<std::pair<uint64_t, uint64_t>, std::optional<Contents>> by_inode_;
  int suggestions_left_ = 20;
};

}  // namespace stillgraph::internal
