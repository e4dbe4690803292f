#include "stillgraph/ops/internal/onnx_signature.h"

#include <algorithm>
#include <cstdint>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace stillgraph::internal {

bool LooksLikeOnnx(std::string_view bytes) {
  using Wire = google::protobuf::internal::WireFormatLite;
  // A model begins with field 1, ir_version, and has a graph (7) or an opset_import (8).
  if (!bytes.starts_with('\x08')) return false;
  google::protobuf::io::CodedInputStream in(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min<size_t>(bytes.size(), INT32_MAX)));
  while (const uint32_t tag = in.ReadTag()) {
    const int field = Wire::GetTagFieldNumber(tag);
    if (field == 7 || field == 8)
      return Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (!Wire::SkipField(&in, tag)) break;
  }
  return false;
}

}  // namespace stillgraph::internal
