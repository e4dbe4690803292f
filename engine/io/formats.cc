#include "stillgraph/engine/io/formats.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/bitmap.h"
#include "stillgraph/engine/io/csv/csv.h"
#include "stillgraph/engine/io/jpeg.h"
#include "stillgraph/engine/io/npy.h"
#include "stillgraph/engine/io/npz.h"
#include "stillgraph/engine/io/png.h"
#include "stillgraph/engine/io/safetensors/safetensors_format.h"
#include "stillgraph/engine/io/tiff.h"

namespace stillgraph::internal {
namespace {

constexpr std::string_view kLfsMagic = "version https://git-lfs.";
constexpr std::string_view kPdfMagic = "%PDF-", kPamMagic = "P7\nWIDTH ";

bool HasAt(std::string_view bytes, size_t at, std::string_view magic) {
  return at <= bytes.size() && bytes.substr(at).starts_with(magic);
}

bool MayBeText(std::string_view bytes) {
  if (bytes.empty() || bytes.starts_with(kLfsMagic) || bytes.starts_with(kPdfMagic) ||
      bytes.starts_with(kPamMagic))
    return false;
  if (HasByteOrderMark(bytes)) return true;
  // Text may have the control characters from tab upwards: line ends, escapes, DOS's end mark.
  return std::ranges::none_of(bytes.substr(0, 4096), [](uint8_t byte) { return byte < '\t'; });
}

// Only for what is not text, since a table may well begin with one of these signatures.
absl::Status RefuseForeign(std::string_view bytes) {
  constexpr std::string_view kToPng = "convert it to PNG", kUnpack = "unpack it first",
                             kToArrays = "save its arrays as npz or safetensors",
                             kToCsv = "save it as CSV";
  static constexpr struct {
    size_t at;
    std::string_view magic, what, advice;
  } kKnown[] = {
      {0, kLfsMagic, "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
      {0, "GIF8", "a GIF image", kToPng},
      {8, "WEBP", "a WebP image", kToPng},
      {0, kPamMagic, "a PAM image", kToPng},
      {4, "ftyphei", "a HEIC image", kToPng},
      {4, "ftypavi", "an AVIF image", kToPng},
      {0, kPdfMagic, "a PDF document", kToPng},
      {0, "\x1F\x8B", "compressed with gzip", kUnpack},
      {0, "BZh", "compressed with bzip2", kUnpack},
      {1, "7zXZ", "compressed with xz", kUnpack},
      {0, "\x28\xB5\x2F\xFD", "compressed with zstd", kUnpack},
      {257, "ustar", "a tar archive", kUnpack},
      {0, "\xD0\xCF\x11\xE0", "an old Excel or Office file", kToCsv},
      {0, "PAR1", "a Parquet table", kToCsv},
      {0, "\x89HDF", "an HDF5 file", kToArrays},
      {0, "MATLAB", "a MATLAB file", kToArrays},
      {0, "GGUF", "a GGUF model", kToArrays},
      {0, "\x80\x02", "a Python pickle or an old PyTorch checkpoint", kToArrays},
      {0, "\x80\x03", "a Python pickle", kToArrays},
      {0, "\x80\x04", "a Python pickle", kToArrays},
      {0, "\x80\x05", "a Python pickle", kToArrays},
  };
  if (bytes.empty()) return Invalid("the file is empty");
  for (const auto& [at, magic, what, advice] : kKnown) {
    if (HasAt(bytes, at, magic)) return Invalid("the file is ", what, "; ", advice);
  }
  return Invalid("not an npy, npz, safetensors, CSV, PNG, JPEG, TIFF, BMP, PGM or PPM file");
}

absl::StatusOr<Tensor> OnlyTensor(const absl::StatusOr<NamedTensors>& tensors) {
  if (!tensors.ok()) return tensors.status();
  if (tensors->size() == 1) return tensors->begin()->second;
  return Invalid("holds ", Counted(tensors->size(), "array"), " where one is wanted");
}

}  // namespace

Format FormatOf(std::string_view bytes) {
  // This is tested first, because the file begins with a length, which may happen to spell another
  // format's signature.
  if (IsSafetensors(bytes)) return Format::kSafetensors;
  if (bytes.starts_with(kNpyMagic)) return Format::kNpy;
  if (bytes.starts_with(kPngMagic)) return Format::kPng;
  if (bytes.starts_with(kJpegMagic)) return Format::kJpeg;
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) return Format::kNpz;
  if (IsTiff(bytes)) return Format::kTiff;
  if (IsNetpbm(bytes)) return Format::kNetpbm;
  // This comes first, since a table's first column may be "BMI".
  if (MayBeText(bytes)) return Format::kText;
  return bytes.starts_with(kBmpMagic) ? Format::kBmp : Format::kForeign;
}

absl::StatusOr<Tensor> DecodeTensor(const FileBytes& file) {
  switch (FormatOf(file.bytes)) {
    case Format::kNpy:
      return DecodeNpy(file);
    case Format::kPng:
      return DecodePng(file.bytes);
    case Format::kJpeg:
      return DecodeJpeg(file.bytes);
    case Format::kTiff:
      return DecodeTiff(file.bytes);
    case Format::kBmp:
      return DecodeBmp(file.bytes);
    case Format::kNetpbm:
      return DecodeNetpbm(file.bytes);
    case Format::kText:
      return ParseCsv(file.bytes);
    default:
      return OnlyTensor(DecodeTensors(file));
  }
}

absl::StatusOr<NamedTensors> DecodeTensors(const FileBytes& file) {
  switch (FormatOf(file.bytes)) {
    case Format::kNpz:
      return DecodeNpz(file);
    case Format::kSafetensors:
      return DecodeSafetensors(file);
    case Format::kForeign:
      return RefuseForeign(file.bytes);
    default:
      return Invalid("not an npz file or a safetensors file");
  }
}

}  // namespace stillgraph::internal
