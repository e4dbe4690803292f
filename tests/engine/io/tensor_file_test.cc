// The public functions, where sanitizers can see them. NumPy and Pillow judge the formats in
// tests/tools/files.
#include "stillgraph/engine/io/tensor_file.h"

// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
// clang-format on
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

std::string Path(const std::string& name) { return testing::TempDir() + name; }

std::string BytesOf(const std::string& name) {
  return std::string(Must(internal::ReadFile(Path(name))).bytes);
}

std::string Saved(const Tensor& tensor, const std::string& name) {
  const bool named = name.ends_with(".npz") || name.ends_with(".safetensors");
  const absl::Status status =
      named ? SaveTensors({{"x", tensor}}, Path(name)) : SaveTensor(tensor, Path(name));
  EXPECT_TRUE(status.ok()) << status;
  return BytesOf(name);
}

// 40 by 24 pixels, all of the value 77.
std::string ProgressiveJpeg() {
  jpeg_compress_struct info;
  jpeg_error_mgr errors;
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  std::string bytes(4096, 0);
  auto* start = reinterpret_cast<unsigned char*>(bytes.data());
  size_t size = bytes.size();
  jpeg_mem_dest(&info, &start, &size);
  info.image_width = 40, info.image_height = 24;
  info.input_components = 3, info.in_color_space = JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  std::vector<JSAMPLE> row(120, 77);
  for (JSAMPROW rows = row.data(); info.next_scanline < 24;) jpeg_write_scanlines(&info, &rows, 1);
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return bytes.substr(0, size);
}

TEST(TensorFile, StridedTensorsSurviveEveryFormat) {
  Random random(1);
  for (const auto& [name, dtype, sizes] : std::vector<std::tuple<std::string, DType, Sizes>>{
           {"a.npy", DType::kF16, {2, 3, 4}},
           {"a.npz", DType::kI64, {5}},
           {"a.safetensors", DType::kBF16, {3, 2}},
           {"a.csv", DType::kF64, {4, 3}},
           {"a.TSV", DType::kF64, {4, 3}},
           {"a.png", DType::kU8, {5, 7}},
           {"a.png", DType::kU16, {5, 7, 4}},
       }) {
    SCOPED_TRACE(name);
    const Tensor tensor = RandomTensor(dtype, sizes, random);
    std::string bytes = Saved(Scrambled(tensor, random), name);
    const Tensor loaded = Must(LoadTensor(Path(name))), parsed = Must(ParseTensor(bytes));
    // Neither may change with where it came from.
    std::ranges::fill(bytes, 0);
    Saved(SmallNumbers(dtype, sizes, random), name);
    EXPECT_TRUE(Same(loaded, tensor));
    EXPECT_TRUE(Same(parsed, tensor));
  }
}

TEST(TensorFile, ParsedTensorsOutliveTheirBytes) {
  for (const char* name : {"b.npz", "b.safetensors"}) {
    std::string bytes = Saved(T("i32 [1, 2]"), name);
    const NamedTensors tensors = Must(ParseTensors(bytes));
    std::ranges::fill(bytes, 0);
    EXPECT_TRUE(Same(tensors["x"], T("i32 [1, 2]")));
  }
  EXPECT_TRUE(Fails(ParseTensors("1,2\n"), "not an npz file or a safetensors file"));
  EXPECT_TRUE(Fails(ParseTensor({}), "the file is empty"));
  EXPECT_TRUE(Fails(LoadTensor(testing::TempDir()), "Is a directory"));
}

TEST(TensorFile, ALoadedTensorDoesNotDependOnItsFile) {
  Random random(1);
  const Tensor saved = RandomTensor(DType::kI32, {1 << 16}, random);
  Saved(saved, "cut.safetensors");
  const Tensor tensor = Must(LoadTensor(Path("cut.safetensors")));
  std::filesystem::resize_file(Path("cut.safetensors"), 0);
  EXPECT_TRUE(Same(tensor, saved));
}

TEST(TensorFile, AnyImageCanBeTakenAsRgb) {
  for (const char* grey : {"u8 [[1, 2]]", "u8 [[[1], [2]]]", "u8 [[[1, 9], [2, 9]]]"})
    EXPECT_TRUE(Same(Must(AsRgb(T(grey))), T("u8 [[[1, 1, 1], [2, 2, 2]]]")));
  for (const char* colour : {"u16 [[[1, 2, 3], [4, 5, 6]]]", "u16 [[[1, 2, 3, 9], [4, 5, 6, 9]]]"})
    EXPECT_TRUE(Same(Must(AsRgb(T(colour))), T("u16 [[[1, 2, 3], [4, 5, 6]]]")));
  for (const Tensor& other : {T("u8 [1]"), T("u8 [[[1, 2, 3, 4, 5]]]"), Tensor()})
    EXPECT_TRUE(Fails(AsRgb(other), "with 1 to 4 channels"));
}

TEST(TensorFile, ABoolPngIsBlackAndWhite) {
  const Tensor mask = T("bool [[true, false]]");
  EXPECT_TRUE(Same(Must(ParseTensor(Saved(mask, "c.png"))), T("u8 [[255, 0]]")));
  EXPECT_TRUE(Same(mask, T("bool [[true, false]]")));
}

TEST(TensorFile, RefusesWhatAFormatCannotHold) {
  const std::string path = Path("never.png");
  EXPECT_TRUE(Fails(SaveTensor(T("f32 [[1]]"), path), "not f32[1,1]; scale and Cast"));
  for (const Sizes& sizes : {Sizes{}, {1}, {3, 8, 8}, {2, 8, 8, 3}, {1, 3, 8, 8}})
    EXPECT_TRUE(Fails(SaveTensor(Must(Tensor::Empty(DType::kU8, sizes)), path), "1 to 4 channels"));
  EXPECT_TRUE(Fails(SaveTensor(T("u8[4,4,0]"), path), "cannot be empty"));
  EXPECT_TRUE(Fails(SaveTensor(Tensor(), path), "null tensor"));
  EXPECT_TRUE(Fails(SaveTensors({{"x", T("u8 1")}}, path), "must end in .npz or .safetensors"));
  EXPECT_TRUE(Fails(SaveTensor(T("u8 1"), Path("never.jpg")), "must end in .npy,"));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(TensorFile, ReadsAProgressiveJpeg) {
  const Tensor image = Must(ParseTensor(ProgressiveJpeg()));
  EXPECT_EQ(image.sizes(), (Sizes{24, 40, 3}));
  EXPECT_EQ(Must(image.ToVector<uint8_t>()), std::vector<uint8_t>(2880, 77));
}

TEST(TensorFile, EveryTruncationIsRefusedAndNoDamageIsFatal) {
  const Tensor tensor = T("u8 [[1, 2, 3], [4, 5, 6]]");
  for (const std::string& whole : {Saved(tensor, "d.npy"), Saved(tensor, "d.npz"),
                                   Saved(tensor, "d.png"), ProgressiveJpeg()}) {
    for (size_t at = 0; at < whole.size(); ++at) {
      EXPECT_FALSE(ParseTensor(whole.substr(0, at)).ok()) << at;
      std::string damaged = whole;
      damaged[at] ^= 0x5A;
      const absl::Status status = ParseTensor(damaged).status();
      EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
    }
  }
}

TEST(ReadFile, AnEndlessStreamEndsAtTheLimit) {
  EXPECT_TRUE(Fails(internal::ReadFile("/dev/zero", 200000), "the limit of 200000 bytes"));
}

TEST(NewFile, NeverTakesTheDescriptorOfAClosedStream) {
  const int saved = dup(STDIN_FILENO);
  close(STDIN_FILENO);
  EXPECT_GT(Must(internal::NewFile::Create(Path("e")))->descriptor(), STDERR_FILENO);
  dup2(saved, STDIN_FILENO);
  close(saved);
}

}  // namespace
}  // namespace stillgraph::test
