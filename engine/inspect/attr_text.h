// An op and an attribute as `show` prints them.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::inspect {

inline std::string_view OpName(const internal::OpDef& op) {
  return op.loop_part == internal::OpDef::kLoopEnd ? "EndLoop" : op.name;
}

// "axes=[0,1]".
inline std::string FormatAttr(const internal::Attr& attr) {
  const auto format = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_arithmetic_v<T>) {
      return internal::FormatElement(value);
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, DType>) {
      return absl::StrCat(value);
    } else {
      return absl::StrCat("[", absl::StrJoin(value, ","), "]");
    }
  };
  return absl::StrCat(attr.name, "=", std::visit(format, attr.value));
}

}  // namespace stillgraph::inspect
