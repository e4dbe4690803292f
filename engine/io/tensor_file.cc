#include "stillgraph/engine/io/tensor_file.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/csv/csv.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/formats.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/engine/io/npy.h"
#include "stillgraph/engine/io/npz.h"
#include "stillgraph/engine/io/png.h"
#include "stillgraph/engine/io/safetensors/safetensors.h"

namespace stillgraph {
namespace {

using internal::FileBytes;
using internal::Format;
using internal::Invalid;
using internal::Within;

absl::StatusOr<FileBytes> CopyIfKept(std::string_view bytes) {
  const Format format = internal::FormatOf(bytes);
  if (format == Format::kNpy || format == Format::kSafetensors) return internal::CopyBytes(bytes);
  return FileBytes{bytes};
}

absl::Status SaveNpy(const Tensor& tensor, std::string_view path) {
  SG_ASSIGN_OR_RETURN(const internal::NpyFile file, Within(path, internal::EncodeNpy(tensor)));
  return internal::WriteFile(path, {file.header, file.data()});
}

absl::Status SaveNpz(const NamedTensors& tensors, std::string_view path) {
  SG_ASSIGN_OR_RETURN(const auto file, internal::NewFile::Create(path));
  SG_RETURN_IF_ERROR(Within(path, internal::WriteNpz(tensors, file->descriptor())));
  return file->Commit();
}

}  // namespace

absl::StatusOr<Tensor> LoadTensor(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, internal::ReadFile(path));
  return Within(path, internal::DecodeTensor(file));
}

absl::StatusOr<NamedTensors> LoadTensors(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, internal::ReadFile(path));
  return Within(path, internal::DecodeTensors(file));
}

absl::StatusOr<Tensor> ParseTensor(std::string_view bytes) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, CopyIfKept(bytes));
  return internal::DecodeTensor(file);
}

absl::StatusOr<NamedTensors> ParseTensors(std::string_view bytes) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, CopyIfKept(bytes));
  return internal::DecodeTensors(file);
}

absl::StatusOr<Tensor> AsRgb(const Tensor& image) {
  const int64_t channels = image.rank() == 3 ? image.sizes()[2] : image.rank() == 2;
  if (channels < 1 || channels > 4)
    return Invalid("an image is [H,W], or [H,W,C] with 1 to 4 channels, not ", image.type());
  if (channels >= 3) return image.Slice(2, 0, 3);
  SG_ASSIGN_OR_RETURN(const Tensor grey, image.ToHost());
  return Tensor::Wrap(grey.dtype(), grey.data(), {grey.sizes()[0], grey.sizes()[1], 3},
                      {grey.strides()[0], grey.strides()[1], 0}, std::make_shared<Tensor>(grey));
}

absl::Status SaveTensor(const Tensor& tensor, std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  if (extension == ".npy") return SaveNpy(tensor, path);
  if (extension == ".png") return internal::SavePng(tensor, path);
  if (extension == ".csv" || extension == ".tsv") return SaveCsv(tensor, path);
  return Invalid(path, ": the name must end in .npy, .csv, .tsv or .png");
}

absl::Status SaveTensors(const NamedTensors& tensors, std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  if (extension == ".npz") return SaveNpz(tensors, path);
  if (extension == ".safetensors") return SaveSafetensors(tensors, path);
  return Invalid(path, ": the name must end in .npz or .safetensors");
}

}  // namespace stillgraph
