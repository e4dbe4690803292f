// An image that is read, if a PNG can hold it, must be saved as one and read again as the same.
#include "stillgraph/engine/io/bitmap.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/jpeg.h"
#include "stillgraph/engine/io/png.h"
#include "stillgraph/engine/io/tiff.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"

namespace stillgraph::fuzz {
namespace {

uint32_t Crc32(std::string_view bytes) {
  uint32_t crc = ~0u;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

// Without this, libpng would refuse nearly every mutation at once.
std::string WithTrueChecksums(std::string png) {
  // After the signature, each chunk is a length, a type, the data and a checksum of the last two.
  for (size_t at = 8; at + 12 <= png.size();) {
    size_t length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | static_cast<uint8_t>(png[at++]);
    if (at + length + 8 > png.size()) break;
    const uint32_t crc = Crc32({&png[at], length + 4});
    at += length + 4;
    for (int shift = 24; shift >= 0; shift -= 8) png[at++] = static_cast<char>(crc >> shift);
  }
  return png;
}

absl::StatusOr<Tensor> Decode(std::string_view bytes) {
  if (bytes.starts_with(internal::kPngMagic))
    return internal::DecodePng(WithTrueChecksums(std::string(bytes)));
  if (bytes.starts_with(internal::kBmpMagic)) return internal::DecodeBmp(bytes);
  if (internal::IsNetpbm(bytes)) return internal::DecodeNetpbm(bytes);
  return internal::IsTiff(bytes) ? internal::DecodeTiff(bytes) : internal::DecodeJpeg(bytes);
}

}  // namespace

bool TryInput(std::string_view bytes) {
  const absl::StatusOr<Tensor> image = Decode(bytes);
  if (!Accepted(image.status())) return false;
  constexpr int64_t kMaxSaved = 1 << 16;  // A short file can hold a huge, plain picture.
  const bool fits_png = (image->dtype() == DType::kU8 || image->dtype() == DType::kU16) &&
                        (image->rank() == 2 || image->sizes()[2] <= 4);
  if (image->element_count() > kMaxSaved || !fits_png) return true;
  const std::string path = ScratchPath(".png");
  Must(internal::SavePng(*image, path));
  RequireSame(Must(internal::DecodePng(Must(internal::ReadFile(path)).bytes)), *image, "the image");
  return true;
}

}  // namespace stillgraph::fuzz
