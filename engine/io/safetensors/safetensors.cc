#include "stillgraph/engine/io/safetensors/safetensors.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/safetensors/safetensors_format.h"

namespace stillgraph {

absl::StatusOr<NamedTensors> LoadSafetensors(std::string_view path,
                                             const SafetensorsOptions& options) {
  SG_ASSIGN_OR_RETURN(
      const internal::FileBytes file,
      options.map ? internal::MapFile(path, INT64_MAX, /*shared=*/true) : internal::ReadFile(path));
  return internal::Within(path, internal::DecodeSafetensors(file));
}

absl::Status SaveSafetensors(const NamedTensors& tensors, std::string_view path) {
  SG_ASSIGN_OR_RETURN(const auto file, internal::NewFile::Create(path));
  SG_RETURN_IF_ERROR(internal::WriteSafetensors(tensors, path, *file));
  return file->Commit();
}

}  // namespace stillgraph
