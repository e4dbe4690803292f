// Compiled kernels, kept between processes. It is only ever a help: a file that is damaged counts
// as absent, and a folder that cannot be written is left alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stillgraph::internal::cuda {

// Any number of threads and processes may share a folder.
class DiskCache {
 public:
  // As CudaOptions::kernel_cache. Beyond about `max_bytes`, the files least lately used go.
  explicit DiskCache(const std::optional<std::string>& folder, int64_t max_bytes = 256 << 20);

  std::optional<std::string> Find(std::string_view key) const;
  void Keep(std::string_view key, std::string_view image) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;
  void Trim() const;

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
};

}  // namespace stillgraph::internal::cuda
