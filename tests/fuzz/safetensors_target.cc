// What is read from safetensors must be written and read again as the same.
#include <cstring>

#include "stillgraph/engine/io/safetensors/safetensors.h"
#include "stillgraph/engine/io/safetensors/safetensors_format.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"

namespace stillgraph::fuzz {
namespace {

bool TryFile(std::string_view bytes) {
  const auto tensors = internal::DecodeSafetensors(Must(internal::CopyBytes(bytes)));
  if (!Accepted(tensors.status())) return false;
  const std::string path = ScratchPath(".safetensors");
  Must(SaveSafetensors(*tensors, path));
  RequireSame(Must(LoadSafetensors(path)), *tensors);
  return true;
}

}  // namespace

bool TryInput(std::string_view bytes) {
  if (TryFile(bytes)) return true;
  // A mutation that adds to the header or cuts from it leaves the length at the start wrong.
  const size_t last = bytes.rfind('}');
  if (last == std::string_view::npos || last < sizeof(uint64_t)) return false;
  const uint64_t length = last + 1 - sizeof(length);
  std::string mended(bytes);
  std::memcpy(mended.data(), &length, sizeof(length));
  return TryFile(mended);
}

}  // namespace stillgraph::fuzz
