#include "stillgraph/engine/io/jpeg.h"

// clang-format off
#include <cstdio>  // jpeglib.h needs this header first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <new>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/claims.h"
#include "stillgraph/engine/io/orientation.h"

namespace stillgraph::internal {
namespace {

// Stands in for libjpeg's array of a progressive picture's coefficients, which it would allocate
// whole by the size in the header. This one gains each row when a scan reaches it.
struct BlockRows {
  static jvirt_barray_ptr Request(j_common_ptr info, int pool, boolean /*zeroed*/, JDIMENSION width,
                                  JDIMENSION height, JDIMENSION /*most_at_once*/) {
    void* const rows = info->mem->alloc_large(info, pool, height * sizeof(JBLOCKROW));
    void* const self = info->mem->alloc_small(info, pool, sizeof(BlockRows));
    return reinterpret_cast<jvirt_barray_ptr>(
        new (self) BlockRows{static_cast<JBLOCKARRAY>(rows), pool, width, height});
  }

  static JBLOCKARRAY Access(j_common_ptr info, jvirt_barray_ptr array, JDIMENSION first,
                            JDIMENSION count, boolean /*writable*/) {
    BlockRows& self = *reinterpret_cast<BlockRows*>(array);
    if (first + count > self.height) ERREXIT(info, JERR_BAD_VIRTUAL_ACCESS);
    for (; self.made < first + count; ++self.made) {
      self.rows[self.made] = *info->mem->alloc_barray(info, self.pool, self.width, 1);
      std::memset(self.rows[self.made], 0, self.width * sizeof(JBLOCK));
    }
    return self.rows + first;
  }

  JBLOCKARRAY rows;
  int pool;
  JDIMENSION width, height, made = 0;
};

struct JpegReader {
  JpegReader() {
    info.err = jpeg_std_error(&errors);
    info.client_data = this;
    errors.error_exit = OnError;
    errors.emit_message = OnMessage;
  }
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  // libjpeg's errors end in a long jump, so `calls` must own nothing that needs destroying.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(escape) == 0) {
      calls();
      return absl::OkStatus();
    }
    if (errors.msg_code == JERR_OUT_OF_MEMORY)
      return absl::ResourceExhaustedError("cannot allocate the memory to read the JPEG");
    char message[JMSG_LENGTH_MAX];
    errors.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    return Invalid("cannot read the JPEG: ",
                   errors.msg_code == JWRN_JPEG_EOF ? "the file is truncated" : message);
  }

  absl::Status ReadHeader(std::string_view bytes) {
    return Try([&] {
      jpeg_create_decompress(&info);
      info.mem->request_virt_barray = BlockRows::Request;
      info.mem->access_virt_barray = BlockRows::Access;
      jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info, TRUE);
      jpeg_calc_output_dimensions(&info);
    });
  }

  absl::Status ReadRows(uint8_t* pixels, int64_t row_stride) {
    return Try([&] {
      jpeg_start_decompress(&info);
      while (info.output_scanline < info.output_height) {
        JSAMPROW row = pixels + info.output_scanline * row_stride;
        jpeg_read_scanlines(&info, &row, 1);
      }
      jpeg_finish_decompress(&info);
    });
  }

  static void OnError(j_common_ptr info) {
    std::longjmp(static_cast<JpegReader*>(info->client_data)->escape, 1);
  }
  // After most warnings libjpeg would make up the missing pixels. These leave the picture whole.
  static void OnMessage(j_common_ptr info, int level) {
    constexpr int kHarmless[] = {JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_NOT_SEQUENTIAL,
                                 JWRN_ADOBE_XFORM};
    if (level < 0 && std::ranges::count(kHarmless, info->err->msg_code) == 0) OnError(info);
  }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors;
  std::jmp_buf escape;
};

// A scan of a few bytes can cost a walk over the whole picture, so they are counted beforehand.
absl::Status CheckScanCount(std::string_view bytes) {
  constexpr int64_t kMaxScans = 100;
  constexpr uint8_t kStartOfImage = 0xD8, kStartOfScan = 0xDA;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(bytes[at]); };
  int64_t scans = 0;
  for (size_t at = 0; at < bytes.size() && at + 3 < bytes.size(); at = bytes.find('\xFF', at + 1)) {
    const uint8_t marker = byte(at + 1);
    if (marker == JPEG_EOI) break;
    scans += marker == kStartOfScan;
    const bool bare =
        marker <= 1 || marker == 0xFF || (marker >= JPEG_RST0 && marker <= kStartOfImage);
    if (!bare) at += 1 + (byte(at + 2) << 8 | byte(at + 3));
  }
  if (scans <= kMaxScans) return absl::OkStatus();
  return Invalid("the JPEG has ", scans, " scans; the limit is ", kMaxScans);
}

absl::Status ProveSize(std::string_view bytes) {
  JpegReader reader;
  SG_RETURN_IF_ERROR(reader.ReadHeader(bytes));
  jpeg_decompress_struct& info = reader.info;
  // Huffman codes spend at least a bit on a block. Arithmetic codes are held to the same, because
  // their end cannot be told from a picture that stays blank.
  int64_t blocks = 0;
  for (const jpeg_component_info& plane : absl::MakeSpan(info.comp_info, info.num_components))
    blocks += int64_t{plane.width_in_blocks} * plane.height_in_blocks;
  if (blocks > 8 * bytes.size())
    return TooShortFor(info.image_height, info.image_width, bytes.size());
  std::vector<uint8_t> row(size_t{info.output_width} * info.output_components);
  info.scale_denom = 8;  // Decoding at an eighth of the size skips the inverse transforms.
  return reader.ReadRows(row.data(), 0);
}

// The orientation tag, 1 to 8, of the TIFF directory in an EXIF segment; 0 if there is none.
int OrientationIn(std::string_view segment) {
  if (!absl::ConsumePrefix(&segment, std::string_view("Exif\0\0", 6))) return 0;
  const bool big_endian = segment.starts_with("MM");
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= segment.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(segment[at + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };
  constexpr size_t kEntryBytes = 12, kOrientationTag = 0x112;
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const bool is_long = number(entry + 2, 2) == 4;
    const size_t orientation = number(entry + 8, is_long ? 4 : 2);
    return orientation <= 8 ? static_cast<int>(orientation) : 0;
  }
  return 0;
}

// Files hold the inks inverted, as Photoshop wrote them, so a colour is its ink times the black.
absl::StatusOr<Tensor> RgbFromInks(const Tensor& inks) {
  SG_ASSIGN_OR_RETURN(Tensor rgb, Tensor::Empty(DType::kU8, {inks.sizes()[0], inks.sizes()[1], 3}));
  for (int64_t pixel = 0; pixel < inks.element_count() / 4; ++pixel) {
    const uint8_t* cmyk = inks.data<uint8_t>() + 4 * pixel;
    for (int c = 0; c < 3; ++c) {
      rgb.mutable_data<uint8_t>()[3 * pixel + c] = (cmyk[c] * cmyk[3] + 127) / 255;
    }
  }
  return rgb;
}

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes) {
  JpegReader reader;
  jpeg_decompress_struct& info = reader.info;
  SG_RETURN_IF_ERROR(reader.ReadHeader(bytes));
  int orientation = 0;
  for (auto* marker = info.marker_list; marker && orientation == 0; marker = marker->next) {
    orientation = OrientationIn({reinterpret_cast<const char*>(marker->data), marker->data_length});
  }

  Sizes sizes = {info.output_height, info.output_width};
  SG_RETURN_IF_ERROR(CheckPixelCount(sizes[0], sizes[1]));
  if (jpeg_has_multiple_scans(&info)) SG_RETURN_IF_ERROR(CheckScanCount(bytes));
  if (NeedsProof(sizes[0] * sizes[1] * info.output_components, bytes.size()))
    SG_RETURN_IF_ERROR(ProveSize(bytes));
  if (info.output_components > 1) sizes.push_back(info.output_components);
  SG_ASSIGN_OR_RETURN(Tensor image, Tensor::Empty(DType::kU8, sizes));
  SG_RETURN_IF_ERROR(reader.ReadRows(image.mutable_data<uint8_t>(), image.strides()[0]));
  if (info.out_color_space == JCS_CMYK) {
    SG_ASSIGN_OR_RETURN(image, RgbFromInks(image));
  }
  return Upright(image, orientation);
}

}  // namespace stillgraph::internal
