#include "stillgraph/engine/io/png.h"

#include <png.h>

#include <csetjmp>
#include <cstring>
#include <string>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/claims.h"

namespace stillgraph::internal {
namespace {

struct PngReader {
  explicit PngReader(std::string_view bytes)
      : rest(bytes),
        png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError, OnWarning)),
        info(png_create_info_struct(png)) {}
  PngReader(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  // libpng reports an error by a long jump, so `calls` must own nothing.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png)) != 0) return Invalid("cannot read the PNG: ", error);
    calls();
    return absl::OkStatus();
  }

  absl::Status ReadHeader() {
    if (info == nullptr) return absl::ResourceExhaustedError("cannot start the PNG decoder");
    return Try([&] {
      png_set_read_fn(png, this, Read);
      // libpng's limits on the size are lifted, because we have our own.
      png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Skips text, profiles and all else that leaves the pixels alone, with no unpacking.
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png, info);
      passes = png_set_interlace_handling(png);
    });
  }

  // Keeps nothing if `pixels` is null.
  absl::Status ReadRows(png_bytep pixels) {
    return Try([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t row = 0; row < png_get_image_height(png, info); ++row)
          png_read_row(png, pixels ? pixels + row * png_get_rowbytes(png, info) : nullptr, nullptr);
      }
      png_read_end(png, nullptr);
    });
  }

  static void OnError(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error = message;
    png_longjmp(png, 1);
  }
  // Warnings are about chunks that we do not use.
  static void OnWarning(png_structp, png_const_charp) {}

  static void Read(png_structp png, png_bytep to, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest;
    if (count > rest.size()) png_error(png, "the file is truncated");
    std::memcpy(to, rest.data(), count);
    rest.remove_prefix(count);
  }

  std::string_view rest;
  std::string error;
  png_structp png;
  png_infop info;
  int passes = 1;
};

absl::Status ProveSize(std::string_view bytes) {
  PngReader reader(bytes);
  SG_RETURN_IF_ERROR(reader.ReadHeader());
  const int64_t height = png_get_image_height(reader.png, reader.info);
  if (height * png_get_rowbytes(reader.png, reader.info) > kMaxDeflation * bytes.size())
    return TooShortFor(height, png_get_image_width(reader.png, reader.info), bytes.size());
  return reader.ReadRows(nullptr);
}

}  // namespace

absl::StatusOr<Tensor> DecodePng(std::string_view bytes) {
  PngReader reader(bytes);
  png_struct* const png = reader.png;
  png_info* const info = reader.info;
  SG_RETURN_IF_ERROR(reader.ReadHeader());
  Sizes sizes = {png_get_image_height(png, info), png_get_image_width(png, info)};
  SG_RETURN_IF_ERROR(CheckPixelCount(sizes[0], sizes[1]));
  const bool palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  const DType dtype = png_get_bit_depth(png, info) == 16 ? DType::kU16 : DType::kU8;
  const int most_channels = palette ? 4 : png_get_channels(png, info);
  if (NeedsProof(sizes[0] * sizes[1] * most_channels * ByteSize(dtype), bytes.size()))
    SG_RETURN_IF_ERROR(ProveSize(bytes));

  SG_RETURN_IF_ERROR(reader.Try([&] {
    if (palette) {
      png_set_palette_to_rgb(png);
    } else if (png_get_bit_depth(png, info) < 8) {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    png_set_swap(png);
    png_read_update_info(png, info);
  }));
  if (png_get_channels(png, info) > 1) sizes.push_back(png_get_channels(png, info));
  SG_ASSIGN_OR_RETURN(Tensor image, Tensor::Empty(dtype, sizes));
  SG_RETURN_IF_ERROR(reader.ReadRows(static_cast<png_bytep>(image.mutable_data())));
  return image;
}

}  // namespace stillgraph::internal
