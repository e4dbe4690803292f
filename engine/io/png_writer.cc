#include <png.h>

#include <algorithm>
#include <csetjmp>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/io/claims.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/engine/io/png.h"

namespace stillgraph::internal {
namespace {

// Contiguous u8 or u16 [H,W,C], on the host.
absl::StatusOr<Tensor> PixelsOf(const Tensor& image) {
  if (image.is_null()) return Invalid("cannot save the null tensor", TensorAccess::WhyNull(image));
  const DType dtype = image.dtype();
  if (dtype != DType::kU8 && dtype != DType::kU16 && dtype != DType::kBool) {
    return Invalid("a PNG holds u8, u16 or bool, not ", image.type(), "; scale and Cast it first");
  }
  Sizes sizes = image.sizes();
  const auto is_image = [&] { return sizes.size() == 2 || (sizes.size() == 3 && sizes[2] <= 4); };
  if (!is_image() && sizes.size() > 2 && sizes[0] == 1) sizes.erase(sizes.begin());
  if (!is_image()) {
    return Invalid("a PNG is [H,W], or [H,W,C] with 1 to 4 channels, not ", image.type(),
                   "; Transpose, Slice or Reshape it first");
  }
  if (image.element_count() == 0) return Invalid("a PNG cannot be empty, as ", image.type(), " is");
  SG_RETURN_IF_ERROR(CheckPixelCount(sizes[0], sizes[1]));
  sizes.resize(3, 1);

  SG_ASSIGN_OR_RETURN(Tensor dense, image.ToHost());
  if (!dense.is_dense() || dtype == DType::kBool) {
    SG_ASSIGN_OR_RETURN(dense, dense.Copy());
  }
  if (dtype == DType::kBool) {
    auto* const bytes = static_cast<uint8_t*>(dense.mutable_data());
    std::for_each_n(bytes, dense.element_count(), [](uint8_t& byte) { byte = byte ? 255 : 0; });
  }
  return Tensor::Wrap(dtype == DType::kU16 ? dtype : DType::kU8, dense.data(), sizes, {},
                      std::make_shared<Tensor>(dense));
}

class PngWriter {
 public:
  PngWriter(NewFile& file, std::string_view path)
      : file_(file),
        path_(path),
        png_(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, OnError, OnWarning)),
        info_(png_create_info_struct(png_)) {}
  PngWriter(const PngWriter&) = delete;
  ~PngWriter() { png_destroy_write_struct(&png_, &info_); }

  // libpng reports an error by a long jump, so nothing here may own anything.
  absl::Status Write(const Tensor& pixels) {
    if (info_ == nullptr) return absl::ResourceExhaustedError("cannot start the PNG encoder");
    if (setjmp(png_jmpbuf(png_)) != 0) return status_;
    constexpr int kColours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
    const Sizes& sizes = pixels.sizes();
    png_set_write_fn(png_, this, Append, [](png_structp) {});
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_compression_buffer_size(png_, 1 << 18);
    png_set_IHDR(png_, info_, sizes[1], sizes[0], 8 * ByteSize(pixels.dtype()),
                 kColours[sizes[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png_, info_);
    png_set_swap(png_);
    const auto* const first = static_cast<png_const_bytep>(pixels.data());
    for (int64_t row = 0; row < sizes[0]; ++row)
      png_write_row(png_, first + row * png_get_rowbytes(png_, info_));
    png_write_end(png_, nullptr);
    return absl::OkStatus();
  }

 private:
  static void OnError(png_structp png, png_const_charp message) {
    PngWriter& writer = *static_cast<PngWriter*>(png_get_error_ptr(png));
    writer.status_.Update(Invalid(writer.path_, ": cannot write the PNG: ", message));
    png_longjmp(png, 1);
  }
  static void OnWarning(png_structp, png_const_charp) {}

  static void Append(png_structp png, png_bytep bytes, size_t count) {
    PngWriter& writer = *static_cast<PngWriter*>(png_get_io_ptr(png));
    writer.status_ = writer.file_.Append({reinterpret_cast<const char*>(bytes), count});
    if (!writer.status_.ok()) png_longjmp(png, 1);
  }

  NewFile& file_;
  std::string_view path_;
  absl::Status status_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

absl::Status SavePng(const Tensor& image, std::string_view path) {
  SG_ASSIGN_OR_RETURN(const Tensor pixels, Within(path, PixelsOf(image)));
  SG_ASSIGN_OR_RETURN(const std::unique_ptr<NewFile> file, NewFile::Create(path));
  SG_RETURN_IF_ERROR(PngWriter(*file, path).Write(pixels));
  return file->Commit();
}

}  // namespace stillgraph::internal
