// Checks on the lists in a model's file. Errors are thrown, as in failure.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/import/failure.h"

namespace stillgraph::importer {

using internal::IsAmong;

template <class T>
std::vector<T> RequireCount(std::vector<T> list, int64_t count, std::string_view name) {
  if (std::ssize(list) == count) return list;
  Malformed(name, " has ",
            internal::Counted(std::ssize(list), std::is_arithmetic_v<T> ? "number" : "string"),
            ", not ", count);
}

}  // namespace stillgraph::importer
