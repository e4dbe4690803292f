#include "stillgraph/tests/fuzz/tensors.h"

#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <filesystem>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {

void RequireSame(const Tensor& actual, const Tensor& expected, std::string_view what) {
  if (actual.is_null() || actual.type() != expected.type()) {
    Broken(what, " is ", actual, ", not ", expected);
  }
  internal::VisitDType(actual.dtype(), [&]<class T>() {
    const auto is_nan = [](T value) { return std::isnan(internal::Convert<double>(value)); };
    for (int64_t i = 0; i < actual.element_count(); ++i) {
      const T a = internal::ElementAt<T>(actual, i), b = internal::ElementAt<T>(expected, i);
      using Bits = std::array<std::byte, sizeof(T)>;
      if (std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b) || (is_nan(a) && is_nan(b))) continue;
      Broken(what, " differs at element ", i, ": ", actual, ", not ", expected);
    }
  });
}

void RequireSame(const NamedTensors& actual, const NamedTensors& expected) {
  if (actual.size() != expected.size()) Broken(actual.size(), " tensors, not ", expected.size());
  for (const auto& [name, tensor] : expected) RequireSame(actual[name], tensor, name);
}

std::string ScratchPath(std::string_view extension) {
  const char* const of_test = std::getenv("TEST_TMPDIR");
  return (of_test ? of_test : std::filesystem::temp_directory_path()) /
         absl::StrCat("stillgraph-fuzz-", getpid(), extension);
}

}  // namespace stillgraph::fuzz
