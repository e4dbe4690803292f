#include "stillgraph/engine/io/tensor_file.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/jpeg.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/engine/io/npy.h"
#include "stillgraph/engine/io/npz.h"
#include "stillgraph/engine/io/png.h"

namespace stillgraph {
namespace internal {
namespace {

bool IsZip(const FileBytes& file) { return file.bytes.starts_with("PK"); }

absl::StatusOr<Tensor> DecodeTensor(const FileBytes& file) {
  if (file.bytes.starts_with(kNpyMagic)) return DecodeNpy(file);
  if (file.bytes.starts_with(kPngMagic)) return DecodePng(file.bytes);
  if (file.bytes.starts_with(kJpegMagic)) return DecodeJpeg(file.bytes);
  if (file.bytes.empty()) return Invalid("the file is empty");
  if (!IsZip(file)) return Invalid("not an npy, npz, PNG or JPEG file");
  SG_ASSIGN_OR_RETURN(const NamedTensors tensors, DecodeNpz(file));
  if (tensors.size() == 1) return tensors.begin()->second;
  return Invalid("holds ", Counted(tensors.size(), "array"), " where one is wanted");
}

}  // namespace
}  // namespace internal

using internal::Invalid;
using internal::Within;

absl::StatusOr<Tensor> LoadTensor(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(path));
  return Within(path, internal::DecodeTensor(file));
}

absl::StatusOr<NamedTensors> LoadTensors(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(path));
  if (!internal::IsZip(file)) return Invalid(path, ": not an npz file");
  return Within(path, internal::DecodeNpz(file));
}

absl::Status SaveTensor(const Tensor& tensor, std::string_view path) {
  if (internal::ExtensionOf(path) != ".npy") return Invalid(path, ": the name must end in .npy");
  SG_ASSIGN_OR_RETURN(const internal::NpyFile file, Within(path, internal::EncodeNpy(tensor)));
  return internal::WriteFile(path, {file.header, file.data()});
}

absl::Status SaveTensors(const NamedTensors& tensors, std::string_view path) {
  if (internal::ExtensionOf(path) != ".npz") return Invalid(path, ": the name must end in .npz");
  SG_ASSIGN_OR_RETURN(const auto file, internal::NewFile::Create(path));
  SG_RETURN_IF_ERROR(Within(path, internal::WriteNpz(tensors, file->descriptor())));
  return file->Commit();
}

}  // namespace stillgraph
