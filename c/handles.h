// What the handles of the C API stand for, and what its files share. It is not for users.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/c/api.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/interop/dlpack.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::c {

// A stillgraph_value, with what it points to.
class Description {
 public:
  Description(const std::string& name, const TensorType& type, bool has_default) {
    for (const Dim& dim : type.shape) {
      sizes_.push_back(dim.size().value_or(-1));
      symbols_.push_back(dim.size() ? nullptr : texts_.emplace_back(dim.ToString()).c_str());
    }
    value_ = {.name = name.c_str(),
              .dtype = internal::DlpackTypeOf(type.dtype),
              .rank = static_cast<int32_t>(sizes_.size()),
              .sizes = sizes_.data(),
              .symbols = symbols_.data(),
              .has_default = has_default};
  }
  Description(const Description&) = delete;

  const stillgraph_value* value() const { return &value_; }

 private:
  std::vector<int64_t> sizes_;
  std::deque<std::string> texts_;
  std::vector<const char*> symbols_;
  stillgraph_value value_;
};

// Null if `work` succeeds.
stillgraph_error* ErrorFrom(absl::FunctionRef<absl::Status()> work);

inline absl::Status Null(std::string_view argument) {
  return internal::Invalid(argument, " is a null pointer");
}

// For a function that makes a handle, which is null after an error. `name` is that of `out`.
template <class Handle, class Make>
stillgraph_error* NewHandle(Handle** out, std::string_view name, const Make& make) {
  return ErrorFrom([&]() -> absl::Status {
    if (out == nullptr) return Null(name);
    *out = nullptr;
    SG_ASSIGN_OR_RETURN(*out, make());
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<std::string>> NamesFrom(const char* const* names, size_t count,
                                                   std::string_view role);

}  // namespace stillgraph::c

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct stillgraph_graph {
  stillgraph::Graph graph;
  std::deque<stillgraph::c::Description> placeholders, fetches;
};

struct stillgraph_executor {
  stillgraph::Executor executor;
  std::optional<int64_t> memory_limit;
};
// NOLINTEND(readability-identifier-naming)
