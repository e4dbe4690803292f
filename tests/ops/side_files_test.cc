// What the command line cannot show: views, memory, and the options of the C++ functions.
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/io/safetensors/safetensors.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

namespace fs = std::filesystem;

std::string NewFolder() {
  const std::string folder = absl::StrCat(
      ::testing::TempDir(), "/", ::testing::UnitTest::GetInstance()->current_test_info()->name());
  fs::remove_all(folder);
  fs::create_directories(folder);
  return folder;
}

Tensor Fetch(const Graph& graph, const std::string& name) {
  return Must(Executor(Device::Cpu()).Run(graph, {}, {name}))[name];
}

TEST(Safetensors, KeepsViewsOfEveryDTypeInOrderWhereTheyWereRead) {
  const std::string path = NewFolder() + "/t.safetensors";
  Random random(1);
  NamedTensors tensors;
  for (const DType dtype : internal::kAllDTypes) {
    for (const Sizes& sizes : {Sizes{}, {0, 3}, {3}, {5, 3, 2}, {64}}) {
      tensors.Add(absl::StrCat(dtype, " \"\\\n é ", tensors.size()),
                  Scrambled(RandomTensor(dtype, sizes, random), random));
    }
  }
  ASSERT_EQ(SaveSafetensors(tensors, path), absl::OkStatus());
  const NamedTensors loaded = Must(LoadSafetensors(path));
  const auto file_size = static_cast<int64_t>(fs::file_size(path));
  fs::remove(path);
  ASSERT_EQ(loaded.size(), tensors.size());
  auto original = tensors.begin();
  for (const auto& [name, tensor] : loaded) {
    EXPECT_EQ(name, original->first);
    EXPECT_TRUE(Same(tensor, original++->second)) << name;
    EXPECT_FALSE(tensor.is_writable());
    const auto address = reinterpret_cast<intptr_t>(tensor.data());
    EXPECT_LT(std::abs(address - reinterpret_cast<intptr_t>(loaded.begin()->second.data())),
              file_size);
    EXPECT_TRUE(tensor.element_count() != 64 || address % 64 == 0) << name;
  }
}

TEST(Safetensors, DependOnTheirFileOnlyIfTheyAreMapped) {
  const std::string path = NewFolder() + "/t.safetensors";
  const Tensor ones = Repeated(T("u8 [1]"), 1 << 20);
  ASSERT_EQ(SaveSafetensors({{"w", ones}}, path), absl::OkStatus());
  const Tensor read = Must(LoadSafetensors(path))["w"],
               mapped = Must(LoadSafetensors(path, {.map = true}))["w"];
  EXPECT_TRUE(Same(mapped, ones));
  std::fstream(path).seekp(-1, std::ios::end).put(7);
  EXPECT_EQ(mapped.data<uint8_t>()[(1 << 20) - 1], 7);
  fs::resize_file(path, 0);
  EXPECT_TRUE(Same(read, ones));
}

TEST(Safetensors, RefusesWhatTheFormatCannotHold) {
  const std::string folder = NewFolder(), path = folder + "/t.safetensors";
  const Tensor one = T("u8 1");
  EXPECT_TRUE(Fails(SaveSafetensors({{"a", one}, {"a", one}}, path),
                    "t.safetensors: two tensors are named \"a\""));
  EXPECT_TRUE(Fails(SaveSafetensors({{"__metadata__", one}}, path), "reserves the name"));
  EXPECT_TRUE(Fails(SaveSafetensors({{"\xFF", one}}, path), "is not UTF-8"));
  EXPECT_TRUE(Fails(SaveSafetensors({{"a", {}}}, path), "cannot save the null tensor"));
  EXPECT_TRUE(fs::is_empty(folder));
  EXPECT_EQ(LoadSafetensors(path).status().code(), absl::StatusCode::kNotFound);
}

TEST(SideFiles, NeedAFolderAndAreMappedOnce) {
  const std::string folder = NewFolder();
  ASSERT_EQ(SaveSafetensors({{"w", T("f32 [1, 2]")}}, folder + "/w"), absl::OkStatus());
  constexpr std::string_view kGraph = R"(
      placeholder { name: "a" dtype: F32 dim { size: 2 } default { side { file: "w" name: "w" } } }
      placeholder { name: "b" dtype: F32 dim { size: 2 } default { side { file: "./w" name: "w" } } }
      node { op: "Add" input: ["a", "b"] output: "sum" })";
  EXPECT_TRUE(Fails(ParseGraph(kGraph), "the side file \"w\" has no folder"));

  const Graph graph = Must(ParseGraph(kGraph, "g", {.side_folder = folder}));
  EXPECT_EQ(graph.placeholders()[0].default_value.data(),
            graph.placeholders()[1].default_value.data());
  // Serialising takes the tensors in.
  const Graph whole = Must(ParseGraph(Must(SerializeGraph(graph, GraphFormat::kBinary))));
  EXPECT_TRUE(Same(Fetch(whole, "sum"), T("f32 [2, 4]")));
}

TEST(SideFiles, TheFolderCanBeAnother) {
  const std::string folder = NewFolder();
  Builder b;
  b.Fetch("c", b.Constant(T("i8 [1, 2]")));
  ASSERT_EQ(SaveGraph(Must(b.Build()), folder + "/g.pb", {SaveOptions::kSide}), absl::OkStatus());
  fs::create_directory(folder + "/weights");
  fs::rename(folder + "/g.pb.safetensors", folder + "/weights/g.pb.safetensors");
  EXPECT_EQ(LoadGraph(folder + "/g.pb").status().code(), absl::StatusCode::kNotFound);
  const Graph graph = Must(LoadGraph(folder + "/g.pb", {.side_folder = folder + "/weights"}));
  EXPECT_TRUE(Same(Fetch(graph, "c"), T("i8 [1, 2]")));
}

TEST(SideFiles, AGraphOutlivesTheFilesThatItWasLoadedFrom) {
  const std::string path = NewFolder() + "/g.txtpb";
  const auto save = [&](std::string_view tensor) {
    Builder b;
    b.Fetch("c", b.Constant(T(tensor)));
    return SaveGraph(Must(b.Build()), path, {SaveOptions::kSide});
  };
  ASSERT_EQ(save("i32 [1, 2, 3]"), absl::OkStatus());
  const Graph old = Must(LoadGraph(path));
  ASSERT_EQ(save("i32 [4]"), absl::OkStatus());
  EXPECT_TRUE(Same(Fetch(Must(LoadGraph(path)), "c"), T("i32 [4]")));
  EXPECT_TRUE(Same(Fetch(old, "c"), T("i32 [1, 2, 3]")));
}

}  // namespace
}  // namespace stillgraph::test
