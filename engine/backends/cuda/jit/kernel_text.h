// The files of kernels/, which the build writes into the library.
#pragma once

#include <string_view>

#include "absl/types/span.h"

namespace stillgraph::internal::cuda {

struct KernelFile {
  std::string_view name;  // "sort.cuh".
  std::string_view text;
};

absl::Span<const KernelFile> KernelFiles();

}  // namespace stillgraph::internal::cuda
