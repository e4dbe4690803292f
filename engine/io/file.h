// Whole files in, and whole files out. Errors begin with the path.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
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

// Has `write` fill a temporary file beside `path`, and then renames it. On any failure the
// temporary file is removed and `path` is as it was. A symbolic link is followed.
absl::Status ReplaceFile(std::string_view path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write);

// Writes the pieces end to end, through ReplaceFile.
absl::Status WriteFile(std::string_view path, absl::Span<const std::string_view> pieces);

// In lower case, with its dot.
std::string ExtensionOf(std::string_view path);

}  // namespace stillgraph::internal
