// Numbers that name a token, a class or an item of the batch.
#pragma once

#include <string_view>

#include "absl/strings/str_cat.h"
#include "stillgraph/ops/onnx/values.h"

namespace stillgraph::importer {

// `ids`, provided that none is negative. That is the usual mark for "missing", and Gather would
// take it for a position from the end.
inline Value CheckedIds(const Value& ids, std::string_view name) {
  return Assert(ids >= 0, ids, absl::StrCat(name, " cannot be negative"));
}

}  // namespace stillgraph::importer
