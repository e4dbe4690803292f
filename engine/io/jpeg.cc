#include "stillgraph/engine/io/jpeg.h"

// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <csetjmp>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/io/image_limits.h"

namespace stillgraph::internal {
namespace {

struct JpegReader {
  JpegReader() {
    info.err = jpeg_std_error(&errors);
    info.client_data = this;
    errors.error_exit = OnError;
    errors.emit_message = OnMessage;
  }
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  // libjpeg must not be returned to after an error, so `calls` must own nothing.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(escape) == 0) {
      calls();
      return absl::OkStatus();
    }
    char message[JMSG_LENGTH_MAX];
    errors.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    return Invalid("cannot read the JPEG: ",
                   errors.msg_code == JWRN_JPEG_EOF ? "the file is truncated" : message);
  }

  static void OnError(j_common_ptr info) {
    std::longjmp(static_cast<JpegReader*>(info->client_data)->escape, 1);
  }
  // After most warnings libjpeg would make up the missing pixels. These leave the picture whole.
  static void OnMessage(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR) OnError(info);
  }

  jpeg_decompress_struct info{};
  jpeg_error_mgr errors;
  std::jmp_buf escape;
};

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

absl::StatusOr<Tensor> Upright(const Tensor& image, int orientation) {
  if (orientation <= 1) return image;
  Sizes sizes = image.sizes(), strides = image.strides();
  if (orientation >= 5) {
    std::swap(sizes[0], sizes[1]);
    std::swap(strides[0], strides[1]);
  }
  const bool reversed[] = {orientation % 4 == 3 || orientation % 4 == 0,
                           orientation % 4 == 2 || orientation % 4 == 3};
  int64_t offset = 0;
  for (const int axis : {0, 1}) {
    if (!reversed[axis]) continue;
    offset += (sizes[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  SG_ASSIGN_OR_RETURN(const Tensor view, ViewOf(image, offset, sizes, strides));
  return view.Copy();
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
  SG_RETURN_IF_ERROR(reader.Try([&] {
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info, TRUE);
    jpeg_calc_output_dimensions(&info);
  }));
  int orientation = 0;
  for (auto* marker = info.marker_list; marker && orientation == 0; marker = marker->next) {
    orientation = OrientationIn({reinterpret_cast<const char*>(marker->data), marker->data_length});
  }

  Sizes sizes = {info.output_height, info.output_width};
  SG_RETURN_IF_ERROR(CheckPixelCount(sizes[0], sizes[1]));
  if (info.output_components > 1) sizes.push_back(info.output_components);
  SG_ASSIGN_OR_RETURN(Tensor image, Tensor::Empty(DType::kU8, sizes));
  SG_RETURN_IF_ERROR(reader.Try([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      JSAMPROW row = image.mutable_data<uint8_t>() + info.output_scanline * image.strides()[0];
      jpeg_read_scanlines(&info, &row, 1);
    }
    jpeg_finish_decompress(&info);
  }));
  if (info.out_color_space == JCS_CMYK) {
    SG_ASSIGN_OR_RETURN(image, RgbFromInks(image));
  }
  return Upright(image, orientation);
}

}  // namespace stillgraph::internal
