#include "stillgraph/engine/io/tiff.h"

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/claims.h"
#include "stillgraph/engine/io/orientation.h"

namespace stillgraph::internal {
namespace {

// A row or a tile is allocated before any of it has been decoded.
constexpr int64_t kMaxBlockBytes = 1 << 28;

// libtiff's handle, on bytes in memory.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    TIFFOpenOptions* const options = TIFFOpenOptionsAlloc();
    if (options == nullptr) return;
    TIFFOpenOptionsSetErrorHandlerExtR(options, OnError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options, OnWarning, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options,
                                        std::max<int64_t>(kMaxBlockBytes, std::ssize(bytes)));
    tiff_ = TIFFClientOpenExt(
        "TIFF", "r", this, Read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, Seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return Of(self).bytes_.size(); }, nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
  }
  TiffFile(const TiffFile&) = delete;
  ~TiffFile() {
    if (tiff_ != nullptr) TIFFClose(tiff_);
  }

  TIFF* get() const { return tiff_; }
  template <class T>
  T Field(uint32_t tag, T absent = 0) const {
    TIFFGetFieldDefaulted(tiff_, tag, &absent);
    return absent;
  }

  // Faults in tags that we do not use do no harm. From here on each one counts, since a decoder may
  // only warn that it has made pixels up.
  void BeginDecoding() {
    error_.clear();
    is_decoding_ = true;
    is_truncated_ = false;
  }
  bool has_failed() const { return !error_.empty(); }
  absl::Status Failure() const {
    return Invalid("cannot read the TIFF: ", is_truncated_ ? "the file is truncated" : error_);
  }

 private:
  static TiffFile& Of(void* self) { return *static_cast<TiffFile*>(self); }

  static tmsize_t Read(thandle_t self, void* to, tmsize_t wanted) {
    TiffFile& file = Of(self);
    const size_t count =
        file.bytes_.copy(static_cast<char*>(to), wanted, std::min(file.at_, file.bytes_.size()));
    file.at_ += count;
    file.is_truncated_ |= count < wanted;
    return static_cast<tmsize_t>(count);
  }
  static toff_t Seek(thandle_t self, toff_t offset, int whence) {
    TiffFile& file = Of(self);
    return file.at_ = offset + (whence == SEEK_CUR   ? file.at_
                                : whence == SEEK_END ? file.bytes_.size()
                                                     : 0);
  }
  static int OnError(TIFF*, void* self, const char*, const char* format, va_list arguments) {
    char text[256];
    std::vsnprintf(text, sizeof text, format, arguments);
    if (Of(self).error_.empty()) Of(self).error_ = absl::CHexEscape(text);
    return 1;
  }
  static int OnWarning(TIFF* tiff, void* self, const char* module, const char* format,
                       va_list arguments) {
    const bool is_of_setup = module != nullptr && std::string_view(module).ends_with("PreDecode");
    return Of(self).is_decoding_ && !is_of_setup ? OnError(tiff, self, module, format, arguments)
                                                 : 1;
  }

  const std::string_view bytes_;
  size_t at_ = 0;
  std::string error_;
  bool is_decoding_ = false, is_truncated_ = false;
  TIFF* tiff_ = nullptr;
};

// Goes to the one image that is not a thumbnail or a mask.
absl::Status FindImage(TiffFile& file) {
  constexpr std::string_view kSeveralPages =
      "the TIFF has several pages; save each as a file of its own";
  std::optional<tdir_t> found;
  do {
    if ((file.Field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0)
      continue;
    if (found) return Invalid(kSeveralPages);
    found = TIFFCurrentDirectory(file.get());
  } while (TIFFReadDirectory(file.get()) != 0);
  if (!found)
    return Invalid("the TIFF has only previews, as a camera's raw file does; develop it first");
  if (!TIFFLastDirectory(file.get()) || !TIFFSetDirectory(file.get(), *found))
    return file.Failure();
  // ImageJ gives a long stack only one directory, and counts its pages in the description.
  const std::string_view description = file.Field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (description.starts_with("ImageJ=") && absl::StrContains(description, "\nimages=") &&
      !absl::StrContains(description, "\nimages=1\n"))
    return Invalid(kSeveralPages);
  return absl::OkStatus();
}

struct Layout {
  int64_t height, width, channels, bits;
  int64_t planes;  // One, or one for each channel.
  // A block is a tile or a row, of one plane.
  bool is_tiled;
  int64_t block_height, block_width, block_bytes;
  int photometric;
  DType dtype;
};

std::optional<DType> DTypeFor(int format, int64_t bits) {
  if (format == SAMPLEFORMAT_UINT && bits >= 1 && bits <= 16)
    return bits <= 8 ? DType::kU8 : DType::kU16;
  for (const DType dtype : kAllDTypes) {
    const int own = IsFloat(dtype)    ? SAMPLEFORMAT_IEEEFP
                    : IsSigned(dtype) ? SAMPLEFORMAT_INT
                                      : SAMPLEFORMAT_UINT;
    if (dtype != DType::kBF16 && own == format && 8 * ByteSize(dtype) == bits) return dtype;
  }
  return std::nullopt;
}

absl::StatusOr<Layout> LayoutOf(const TiffFile& file) {
  Layout layout{.height = file.Field<uint32_t>(TIFFTAG_IMAGELENGTH),
                .width = file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                .channels = file.Field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
                .bits = file.Field<uint16_t>(TIFFTAG_BITSPERSAMPLE),
                .is_tiled = TIFFIsTiled(file.get()) != 0,
                .photometric = file.Field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
  SG_RETURN_IF_ERROR(CheckPixelCount(layout.height, layout.width));
  constexpr int64_t kMaxSamples = int64_t{1} << 31;
  if (const int64_t samples = layout.height * layout.width * layout.channels; samples > kMaxSamples)
    return Invalid("the TIFF claims ", samples, " samples; the limit is ", kMaxSamples);
  if (file.Field<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
    return Invalid("the TIFF is a volume; save it as npy");
  layout.planes =
      file.Field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? layout.channels : 1;
  if (layout.photometric == PHOTOMETRIC_YCBCR && layout.planes == 1 &&
      file.Field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
    TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    layout.photometric = PHOTOMETRIC_RGB;
  }
  const std::optional<DType> dtype =
      DTypeFor(file.Field<uint16_t>(TIFFTAG_SAMPLEFORMAT), layout.bits);
  if (!dtype)
    return Invalid("the TIFF's samples of ", layout.bits,
                   " bits are of a kind that no dtype holds");
  layout.dtype = *dtype;
  const bool is_indirect =
      layout.photometric == PHOTOMETRIC_MINISWHITE || layout.photometric == PHOTOMETRIC_PALETTE;
  if (is_indirect && (layout.channels != 1 || layout.bits > 16 || !IsUnsigned(*dtype)))
    return Invalid(
        "a TIFF with a palette, or with white as zero, must have one unsigned sample of up to 16 "
        "bits");
  if (layout.photometric > PHOTOMETRIC_PALETTE) {
    return Invalid(
        "the TIFF's colours are neither grey, RGB nor a palette (its photometric tag is ",
        layout.photometric, "); convert it to RGB");
  }
  layout.block_height = layout.is_tiled ? file.Field<uint32_t>(TIFFTAG_TILELENGTH) : 1;
  layout.block_width = layout.is_tiled ? file.Field<uint32_t>(TIFFTAG_TILEWIDTH) : layout.width;
  layout.block_bytes = layout.is_tiled ? TIFFTileSize(file.get()) : TIFFScanlineSize(file.get());
  if (layout.block_bytes <= 0) return file.Failure();
  if (layout.block_bytes > kMaxBlockBytes)
    return Invalid("a row or tile of the TIFF has ", layout.block_bytes, " bytes; the limit is ",
                   kMaxBlockBytes);
  return layout;
}

// Copies `count` samples to every `step`th element. Packed ones have their high bits first.
template <class T>
void CopySamples(const uint8_t* from, int64_t bits, int64_t count, T* to, int64_t step) {
  if (bits == 8 * sizeof(T) && step == 1) return void(std::memcpy(to, from, count * sizeof(T)));
  uint32_t window = 0;
  for (int64_t i = 0, held = 0; i < count; ++i) {
    if (bits == 8 * sizeof(T)) {
      std::memcpy(to + i * step, from + i * sizeof(T), sizeof(T));
      continue;
    }
    for (; held < bits; held += 8) window = window << 8 | *from++;
    held -= bits;
    to[i * step] = window >> held & ((1U << bits) - 1);
  }
}

// Keeps nothing if `pixels` is null.
absl::Status ReadBlocks(TiffFile& file, const Layout& layout, void* pixels) {
  std::vector<uint8_t> block(layout.block_bytes);
  const int64_t row_bytes = layout.block_bytes / layout.block_height;
  file.BeginDecoding();
  for (int64_t plane = 0; plane < layout.planes; ++plane) {
    for (int64_t y = 0; y < layout.height; y += layout.block_height) {
      for (int64_t x = 0; x < layout.width; x += layout.block_width) {
        const int64_t read = layout.is_tiled
                                 ? TIFFReadTile(file.get(), block.data(), x, y, 0, plane)
                                 : TIFFReadScanline(file.get(), block.data(), y, plane);
        if (read < 0 || file.has_failed()) return file.Failure();
        const int64_t rows = pixels ? std::min(layout.block_height, layout.height - y) : 0;
        const int64_t samples =
            std::min(layout.block_width, layout.width - x) * layout.channels / layout.planes;
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t first = ((y + row) * layout.width + x) * layout.channels + plane;
          VisitWidth(ByteSize(layout.dtype), [&]<class T>() {
            CopySamples(&block[row * row_bytes], layout.bits, samples,
                        static_cast<T*>(pixels) + first, layout.planes);
          });
        }
      }
    }
  }
  return absl::OkStatus();
}

// Turns samples of up to 16 bits into the light that they stand for.
template <class T>
absl::StatusOr<Tensor> AsSeen(const TiffFile& file, const Layout& layout, const Tensor& image) {
  const absl::Span<T> samples(image.mutable_data<T>(), image.element_count());
  const int highest = (1 << layout.bits) - 1;
  if (layout.photometric == PHOTOMETRIC_PALETTE) {
    uint16_t* colours[3];
    if (!TIFFGetField(file.get(), TIFFTAG_COLORMAP, &colours[0], &colours[1], &colours[2]))
      return Invalid("the TIFF lacks its palette");
    // Some programs write bytes where the format has 16 bits.
    const auto has_bytes = [&](const uint16_t* colour) {
      return *std::max_element(colour, colour + highest + 1) <= UINT8_MAX;
    };
    const int shift = std::ranges::all_of(colours, has_bytes) ? 0 : 8;
    SG_ASSIGN_OR_RETURN(Tensor rgb, Tensor::Empty(DType::kU8, {layout.height, layout.width, 3}));
    for (uint8_t* next = rgb.mutable_data<uint8_t>(); const T sample : samples) {
      for (const uint16_t* colour : colours) *next++ = colour[sample] >> shift;
    }
    return rgb;
  }
  if (layout.photometric == PHOTOMETRIC_MINISWHITE) {
    for (T& sample : samples) sample = highest - sample;
  }
  if (layout.bits < 8) {
    for (T& sample : samples) sample = sample * UINT8_MAX / highest;
  }
  return image;
}

}  // namespace

bool IsTiff(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::string_view magic = bytes.substr(0, 4);
  return magic == "II*\0"sv || magic == "MM\0*"sv || magic == "II+\0"sv || magic == "MM\0+"sv;
}

absl::StatusOr<Tensor> DecodeTiff(std::string_view bytes) {
  TiffFile file(bytes);
  if (file.get() == nullptr) return file.Failure();
  SG_RETURN_IF_ERROR(FindImage(file));
  SG_ASSIGN_OR_RETURN(const Layout layout, LayoutOf(file));
  Sizes sizes = {layout.height, layout.width};
  if (layout.channels > 1) sizes.push_back(layout.channels);
  if (NeedsProof(CountOf(sizes) * ByteSize(layout.dtype), std::ssize(bytes)))
    SG_RETURN_IF_ERROR(ReadBlocks(file, layout, nullptr));
  SG_ASSIGN_OR_RETURN(Tensor image, Tensor::Empty(layout.dtype, sizes));
  SG_RETURN_IF_ERROR(ReadBlocks(file, layout, image.mutable_data()));
  if (layout.dtype == DType::kU8) {
    SG_ASSIGN_OR_RETURN(image, AsSeen<uint8_t>(file, layout, image));
  } else if (layout.dtype == DType::kU16) {
    SG_ASSIGN_OR_RETURN(image, AsSeen<uint16_t>(file, layout, image));
  }
  return Upright(image, file.Field<uint16_t>(TIFFTAG_ORIENTATION));
}

}  // namespace stillgraph::internal
