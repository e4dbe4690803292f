// What is read from npy or npz must be written and read again as the same.
#include <ranges>

#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/engine/io/npy.h"
#include "stillgraph/engine/io/npz.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"

namespace stillgraph::fuzz {
namespace {

bool TryNpy(const internal::FileBytes& file) {
  const absl::StatusOr<Tensor> tensor = internal::DecodeNpy(file);
  if (!Accepted(tensor.status())) return false;
  const internal::NpyFile saved = Must(internal::EncodeNpy(*tensor));
  const std::string bytes = absl::StrCat(saved.header, saved.data());
  RequireSame(Must(internal::DecodeNpy(Must(internal::CopyBytes(bytes)))), *tensor, "the array");
  return true;
}

bool TryNpz(const internal::FileBytes& file) {
  const absl::StatusOr<NamedTensors> tensors = internal::DecodeNpz(file);
  if (!Accepted(tensors.status())) return false;
  // The writer asks more than the reader.
  if (tensors->empty() || !std::ranges::all_of(std::views::keys(*tensors), internal::IsValidName)) {
    return true;
  }
  const std::string path = ScratchPath(".npz");
  const auto saved = Must(internal::NewFile::Create(path));
  Must(internal::WriteNpz(*tensors, saved->descriptor()));
  Must(saved->Commit());
  RequireSame(Must(internal::DecodeNpz(Must(internal::ReadFile(path)))), *tensors);
  return true;
}

}  // namespace

bool TryInput(std::string_view bytes) {
  const internal::FileBytes file = Must(internal::CopyBytes(bytes));
  return bytes.starts_with("PK") ? TryNpz(file) : TryNpy(file);
}

}  // namespace stillgraph::fuzz
