#include "stillgraph/engine/core/dtype.h"

#include <iterator>

#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph {

std::string_view DTypeName(DType dtype) {
  constexpr std::string_view kNames[] = {"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                         "u32",  "u64", "f16", "bf16", "f32", "f64"};
  static_assert(std::size(kNames) == std::size(internal::kAllDTypes));
  return internal::IsValid(dtype) ? kNames[static_cast<int>(dtype)] : "invalid";
}

int ByteSize(DType dtype) {
  return internal::VisitDType(dtype, []<class T>() { return int{sizeof(T)}; });
}

}  // namespace stillgraph
