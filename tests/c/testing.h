// What the tests of the C API share.
#pragma once

#include <string_view>
#include <vector>

#include "stillgraph/c/api.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {

inline constexpr DLDataType kFloat{kDLFloat, 32, 1};

// Frees the error.
inline AssertionResult Gives(stillgraph_error* error, int code, std::string_view words = "") {
  const absl::Status status(static_cast<absl::StatusCode>(stillgraph_error_code(error)),
                            stillgraph_error_message(error));
  stillgraph_error_free(error);
  if (status.raw_code() != code) return ::testing::AssertionFailure() << status;
  return status.ok() ? ::testing::AssertionSuccess() : Fails(status, words);
}

// Frees the tensor.
template <class T>
std::vector<T> Take(DLManagedTensorVersioned* managed) {
  const DLTensor& tensor = managed->dl_tensor;
  const T* data = static_cast<const T*>(tensor.data);
  std::vector<T> values(data, data + (tensor.ndim == 0 ? 1 : tensor.shape[0] * tensor.strides[0]));
  managed->deleter(managed);
  return values;
}

}  // namespace stillgraph::test
