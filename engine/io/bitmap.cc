// TurboJPEG decodes the pixels. It knows only the oldest form of each header, and would scale a
// 12-bit camera's values, so it is given the same pixels behind a header of ours.
#include "stillgraph/engine/io/bitmap.h"

#include <sys/mman.h>
#include <turbojpeg.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/claims.h"

namespace stillgraph::internal {
namespace {

struct Bitmap {
  std::string_view kind;
  std::string header;
  std::string_view rest;
  int format = TJPF_UNKNOWN;
  bool is_wide = false, is_flipped = false;
};

absl::StatusOr<Tensor> Decode(const Bitmap& bitmap) {
  // TurboJPEG reads only from a path, so the bytes get one.
  const int file = memfd_create("bitmap", MFD_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot hold the image in memory");
  const absl::Cleanup close_file = [&] { close(file); };
  for (std::string_view left : {std::string_view(bitmap.header), bitmap.rest}) {
    for (ssize_t written = 0; !left.empty(); left.remove_prefix(written)) {
      written = write(file, left.data(), left.size());
      if (written < 0) return absl::ErrnoToStatus(errno, "cannot hold the image in memory");
    }
  }
  const std::string path = absl::StrCat("/proc/self/fd/", file);

  const std::unique_ptr<void, void (*)(tjhandle)> handle(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (handle == nullptr) return absl::ResourceExhaustedError("cannot start the image decoder");
  tj3Set(handle.get(), TJPARAM_BOTTOMUP, bitmap.is_flipped);
  int width = 0, height = 0, format = bitmap.format;
  const auto load = [&](auto function) -> void* {
    return function(handle.get(), path.c_str(), &width, /*align=*/1, &height, &format);
  };
  void* const pixels = bitmap.is_wide ? load(tj3LoadImage16) : load(tj3LoadImage8);
  // TurboJPEG loses the words of its error.
  if (pixels == nullptr)
    return Invalid("cannot read the ", bitmap.kind,
                   ": a value is missing, out of range or no number");
  Sizes sizes = {height, width};
  if (format != TJPF_GRAY) sizes.push_back(tjPixelSize[format]);
  return Tensor::Wrap(bitmap.is_wide ? DType::kU16 : DType::kU8, pixels, sizes, {},
                      std::shared_ptr<void>(pixels, tj3Free));
}

absl::Status CheckSize(int64_t height, int64_t width) {
  if (height < 1 || width < 1)
    return Invalid("the image claims ", width, " by ", height, " pixels");
  constexpr int64_t kLongestSide = 65500;  // TurboJPEG's.
  if (std::max(height, width) > kLongestSide) {
    return Invalid("the image claims ", width, " by ", height,
                   " pixels; in this format the limit is ", kLongestSide,
                   " a side, so convert it to TIFF or PNG");
  }
  return CheckPixelCount(height, width);
}

struct NetpbmHeader {
  char kind;  // The digit after the P.
  uint32_t width, height, highest;
  size_t end;  // The place of the one blank after the last number.
};

std::optional<NetpbmHeader> NetpbmHeaderOf(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[0] != 'P' || bytes[1] < '1' || bytes[1] > '6') return std::nullopt;
  NetpbmHeader header{.kind = bytes[1], .highest = 1, .end = 2};
  const bool is_of_bits = header.kind == '1' || header.kind == '4';
  for (uint32_t* number : {&header.width, &header.height, &header.highest}) {
    if (is_of_bits && number == &header.highest) break;
    size_t at = header.end;
    while (at < bytes.size() && (absl::ascii_isspace(bytes[at]) || bytes[at] == '#'))
      at = bytes[at] == '#' ? bytes.find_first_of("\r\n", at) : at + 1;
    if (at == header.end || at >= bytes.size()) return std::nullopt;
    const auto [end, error] = std::from_chars(&bytes[at], bytes.data() + bytes.size(), *number);
    if (error != std::errc()) return std::nullopt;
    header.end = end - bytes.data();
  }
  if (bytes.substr(header.end).starts_with('#'))
    header.end = std::min(bytes.find_first_of("\r\n", header.end), bytes.size());
  if (header.end < bytes.size() && !absl::ascii_isspace(bytes[header.end])) return std::nullopt;
  return header;
}

}  // namespace

absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes) {
  // The places of the fields, in the file's header and the BITMAPINFOHEADER after it.
  constexpr size_t kPixelsAt = 10, kInfoSize = 14, kWidth = 18, kHeight = 22, kBits = 28,
                   kCompression = 30, kEnd = 54;
  constexpr int32_t kOldestInfo = kEnd - kInfoSize, kBitFields = 3;
  const auto field = [&](size_t at, size_t size = 4) {
    int32_t value = 0;
    if (at + size <= bytes.size()) std::memcpy(&value, &bytes[at], size);
    return int64_t{value};
  };
  if (bytes.size() < kEnd) return Invalid("cannot read the BMP: the file is truncated");
  const int64_t info = field(kInfoSize), pixels_at = field(kPixelsAt), bits = field(kBits, 2);
  const int64_t width = field(kWidth), height = std::abs(field(kHeight));
  const bool has_usual_masks = field(kCompression) == kBitFields && bits == 32 &&
                               field(kEnd) == 0xFF0000 && field(kEnd + 4) == 0xFF00 &&
                               field(kEnd + 8) == 0xFF;
  if (info < kOldestInfo || (bits != 8 && bits != 24 && bits != 32) ||
      (field(kCompression) != 0 && !has_usual_masks))
    return Invalid("the BMP is not an uncompressed one of 8, 24 or 32 bits; convert it to PNG");
  SG_RETURN_IF_ERROR(CheckSize(height, width));
  const int64_t palette_at = kInfoSize + info, row_bytes = (width * bits + 31) / 32 * 4;
  if (pixels_at < palette_at || pixels_at + height * row_bytes > std::ssize(bytes))
    return TooShortFor(height, width, std::ssize(bytes));

  const bool has_alpha = has_usual_masks && info >= kOldestInfo + 16 && field(kEnd + 12) != 0;
  Bitmap bitmap{.kind = "BMP",
                .header = std::string(bytes.substr(0, kEnd)),
                .rest = bytes.substr(palette_at),
                .format = bits == 8   ? TJPF_UNKNOWN
                          : has_alpha ? TJPF_RGBA
                                      : TJPF_RGB,
                .is_flipped = field(kHeight) < 0};
  for (const auto& [at, value] :
       {std::pair<size_t, int64_t>{kPixelsAt, pixels_at - (info - kOldestInfo)},
        {kInfoSize, kOldestInfo},
        {kHeight, height},
        {kCompression, 0}})
    std::memcpy(&bitmap.header[at], &value, 4);
  return Decode(bitmap);
}

bool IsNetpbm(std::string_view bytes) {
  bytes = bytes.substr(0, 1 << 16);
  if (!NetpbmHeaderOf(bytes)) return false;
  // A table of one column has at most one short word on each line.
  const std::vector<std::string_view> lines =
      absl::StrSplit(bytes.substr(0, 4096), absl::ByAnyChar("\r\n"));
  return !std::ranges::all_of(lines, [](std::string_view line) {
    constexpr size_t kLongestCell = 64;
    line = absl::StripAsciiWhitespace(line);
    return line.size() <= kLongestCell && std::ranges::all_of(line, absl::ascii_isgraph);
  });
}

absl::StatusOr<Tensor> DecodeNetpbm(std::string_view bytes) {
  const std::optional<NetpbmHeader> header = NetpbmHeaderOf(bytes);
  if (!header) return Invalid("the header of the PGM or PPM is damaged");
  const auto [kind, width, height, highest, end] = *header;
  if (kind == '1' || kind == '4')
    return Invalid("the file is a PBM image; convert it to PGM or PNG");
  SG_RETURN_IF_ERROR(CheckSize(height, width));
  if (highest < 1 || highest > UINT16_MAX)
    return Invalid("the image claims values up to ", highest, "; that must be from 1 to 65535");
  const bool is_grey = kind == '2' || kind == '5', is_text = kind <= '3',
             is_wide = highest > UINT8_MAX;
  const int64_t samples = int64_t{width} * height * (is_grey ? 1 : 3);
  const int64_t least = is_text ? 2 * samples - 1 : samples * (is_wide ? 2 : 1);
  std::string_view rest = bytes.substr(std::min(end + 1, bytes.size()));
  if (std::ssize(rest) < least) return TooShortFor(height, width, std::ssize(bytes));
  // A header that was written as Windows text ends in two characters.
  if (bytes.substr(end).starts_with("\r\n") && std::ssize(rest) > least) rest.remove_prefix(1);
  const std::string_view surplus =
      rest.substr(is_text ? std::min(rest.find("\nP"), rest.size()) : least);
  if (!absl::StripAsciiWhitespace(surplus).empty())
    return Invalid(
        surplus.size(),
        " bytes follow the image, as in a stream of frames; save each as a file of its own");
  return Decode({.kind = is_grey ? "PGM" : "PPM",
                 .header = absl::StrCat(bytes.substr(0, 2), " ", width, " ", height, " ",
                                        is_wide ? UINT16_MAX : UINT8_MAX, "\n"),
                 .rest = rest,
                 .format = is_grey ? TJPF_GRAY : TJPF_RGB,
                 .is_wide = is_wide});
}

}  // namespace stillgraph::internal
