// Files mapped into memory. A page of one counts as the process's own once it has been read.
#pragma once

#include <cstddef>
#include <memory>

namespace stillgraph::internal {

// Read-only. Null if the system refuses.
std::shared_ptr<const void> MapPages(int descriptor, size_t bytes);

// For bytes that have been copied elsewhere. If `owner` came from MapPages, they stop taking up
// memory until they are next read.
void ReleaseIfMapped(const std::shared_ptr<const void>& owner, const void* start, size_t bytes);

}  // namespace stillgraph::internal
