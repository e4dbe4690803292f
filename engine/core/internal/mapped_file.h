// Files of weights, which are mapped so that a tensor can have an address before it is read.
//
// Another program may overwrite or truncate such a file at any time. Touching the mapping would
// then give the new bytes, or SIGBUS. So the engine reads it only through these functions, which
// ask the system for the bytes and fail with FailedPrecondition if the file has changed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// Maps the first `bytes` of a regular file, read-only. With `shared`, the user has promised not to
// change it, and runs may read the mapping itself. Null if the system refuses, or if so many files
// are mapped that the process might run out of descriptors.
std::shared_ptr<const void> MapPages(int descriptor, size_t bytes, std::string_view path,
                                     bool shared);

// Whether `owner` came from MapPages.
bool IsMapped(const std::shared_ptr<const void>& owner);
bool IsMapped(const Tensor& tensor);
// Whether it is mapped and not shared, so that a run must read a copy.
bool MayChange(const Tensor& tensor);

// Whether a tensor may begin at this address. It must be aligned, unless it is in a mapping that
// is never touched.
bool CanAddress(const std::shared_ptr<const void>& owner, const void* address, DType dtype);

// As memcpy, from memory that `owner` holds, mapped or not.
absl::Status ReadBytes(const std::shared_ptr<const void>& owner, const void* from, size_t bytes,
                       void* to);

// The tensor itself if it is not mapped, and otherwise a copy with the same strides.
absl::StatusOr<Tensor> InMemory(const Tensor& tensor);
// The builder and the compiler look into small constants at will, so none may stay in a file.
inline constexpr int64_t kMaxEagerlyReadBytes = 4096;
absl::StatusOr<Tensor> InMemoryIfSmall(const Tensor& tensor);

}  // namespace stillgraph::internal
