// From Status to Python's exceptions.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "stillgraph/tools/python/core/interpreter.h"

namespace stillgraph::python {

// What was being done, which with the code decides the exception's class.
enum class Stage { kBuild, kDevice, kFile, kRun, kTensorFile };

// These need the GIL.
[[noreturn]] void Raise(const absl::Status& status, Stage stage);

inline void Check(const absl::Status& status, Stage stage) {
  if (!status.ok()) [[unlikely]]
    Raise(status, stage);
}

template <class T>
T Check(absl::StatusOr<T> result, Stage stage) {
  Check(result.status(), stage);
  return *std::move(result);
}

template <class Work>
auto CheckWithoutGil(Stage stage, const Work& work) {
  return Check(WithoutGil(work), stage);
}

}  // namespace stillgraph::python
