// Whole files in, and whole files out. Errors begin with the path.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace stillgraph::internal {

struct FileBytes {
  std::string_view bytes;  // Aligned to a cache line, so that a tensor can lie where it was read.
  std::shared_ptr<const void> owner;
};

// Also reads pipes, and standard input as "-". An endless stream ends at `limit` bytes, or at a
// quarter of the machine's memory.
absl::StatusOr<FileBytes> ReadFile(std::string_view path, int64_t limit = INT64_MAX);

// Maps a large regular file, and reads anything else. mapped_file.h says how the bytes may be read,
// and what `shared` means.
absl::StatusOr<FileBytes> MapFile(std::string_view path, int64_t limit = INT64_MAX,
                                  bool shared = false);

inline constexpr int64_t kMaxProtobufBytes = int64_t{1} << 31;

// A copy in new memory, also of bytes that are mapped.
absl::StatusOr<FileBytes> CopyBytes(const FileBytes& file);
inline absl::StatusOr<FileBytes> CopyBytes(std::string_view bytes) {
  return CopyBytes(FileBytes{bytes});
}

// The first `count` bytes, or all if there are fewer. They are copied only if they are mapped.
absl::StatusOr<FileBytes> ReadStart(const FileBytes& file, size_t count = SIZE_MAX);

// Writes the pieces end to end, as a NewFile.
absl::Status WriteFile(std::string_view path, absl::Span<const std::string_view> pieces);

// In lower case, with its dot.
std::string ExtensionOf(std::string_view path);

// Refuses a path with a null byte, where the system would end it and so open another file.
absl::Status CheckPath(std::string_view path);

}  // namespace stillgraph::internal
