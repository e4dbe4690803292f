// Finds CANN's files, in either of its layouts.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace stillgraph::internal::ascend {

// Libraries that are searched as one. None is ever closed.
struct LibrarySet {
  void* Find(const char* symbol) const;
  absl::Status Lacks(const char* symbol) const;

  template <class Pointer>
  absl::Status Require(const char* symbol, Pointer& address) const {
    address = reinterpret_cast<Pointer>(Find(symbol));
    return address != nullptr ? absl::OkStatus() : Lacks(symbol);
  }

  std::string file;  // The path of the first library.
  std::vector<void*> handles;
};

struct Libraries {
  // Unavailable says what is missing.
  static absl::StatusOr<Libraries> Open();

  LibrarySet runtime, base, operators;
};

}  // namespace stillgraph::internal::ascend
