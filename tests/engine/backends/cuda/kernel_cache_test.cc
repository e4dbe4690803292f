// Compiled kernels on the disk.
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/jit/disk_cache.h"
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

namespace fs = std::filesystem;
using internal::cuda::DiskCache;

std::string Read(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

void Write(const fs::path& path, std::string_view bytes) { std::ofstream(path) << bytes; }

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.push_back(entry);
  }
  return files;
}

// In a run on a new Device.
int64_t Compilations(const std::optional<std::string>& folder, int capability = 90) {
  Restart({.capability = capability});
  Executor executor(Must(Device::Cuda(0, {.kernel_cache = folder})));
  EXPECT_TRUE(Holds(Must(executor.Run(Affine(), {{"x", T("f32 [1]")}}))["y"], "f32 [3]"));
  return CallsOf("nvrtcCompileProgram");
}

class KernelCache : public CudaTest {
 protected:
  KernelCache() { fs::create_directories(root); }
  ~KernelCache() override { fs::remove_all(root); }

  const fs::path root = fs::path(::testing::TempDir()) / "kernel_cache_test";
  const fs::path folder = root / "not/yet/made";
};

TEST_F(KernelCache, SavesASecondDeviceFromCompiling) {
  EXPECT_EQ(Compilations(folder), 1);
  EXPECT_EQ(Compilations(folder), 0);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(Compilations(""), 1);
  EXPECT_EQ(Compilations(""), 1);
}

TEST_F(KernelCache, OneDeviceLoadsASourceOnce) {
  const Device gpu = Gpu();
  for (int i = 0; i < 2; ++i) Must(Compile(Affine(), gpu));
  EXPECT_EQ(CallsOf("cuModuleLoadData"), 1);
}

TEST_F(KernelCache, KeepsCardsApart) {
  for (const int capability : {80, 90, 990}) EXPECT_EQ(Compilations(folder, capability), 1);
  for (const int capability : {80, 90, 990}) EXPECT_EQ(Compilations(folder, capability), 0);
}

TEST_F(KernelCache, RepairsDamagedFiles) {
  ASSERT_EQ(Compilations(root / "other", 80), 1);
  ASSERT_EQ(Compilations(folder), 1);
  const fs::path file = FilesIn(folder).at(0);
  const std::string whole = Read(file);
  std::vector<std::string> damaged = {"", "not a kernel", Read(FilesIn(root / "other").at(0)),
                                      whole + "more"};
  for (size_t eighths = 0; eighths <= 8; ++eighths) {
    const size_t at = (whole.size() - 1) * eighths / 8;
    damaged.push_back(whole.substr(0, at));
    damaged.emplace_back(whole)[at] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    Write(file, bytes);
    EXPECT_EQ(Compilations(folder), 1);
    EXPECT_EQ(Compilations(folder), 0);
  }
}

TEST_F(KernelCache, NoticesAnyFlippedBitOrLostEnd) {
  const DiskCache cache(folder);
  cache.Keep("key", "image");
  ASSERT_EQ(cache.Find("key"), "image");
  const fs::path file = FilesIn(folder).at(0);
  const std::string whole = Read(file);
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] ^= 1 << bit % 8;
    for (const std::string& bytes : {flipped, whole.substr(0, bit / 8)}) {
      Write(file, bytes);
      EXPECT_EQ(cache.Find("key"), std::nullopt) << bit;
    }
  }
}

TEST_F(KernelCache, ReplacesWhatIsNotAFile) {
  ASSERT_EQ(Compilations(folder), 1);
  const fs::path file = FilesIn(folder).at(0), precious = root / "precious";
  Write(precious, "mine");
  const std::function<void()> intruders[] = {[&] { fs::create_directory(file); },
                                             [&] { mkfifo(file.c_str(), 0600); },
                                             [&] { fs::create_symlink(precious, file); }};
  for (const auto& intrude : intruders) {
    fs::remove(file);
    intrude();
    EXPECT_EQ(Compilations(folder), 1);
    EXPECT_EQ(Compilations(folder), 0);
  }
  EXPECT_EQ(Read(precious), "mine");
}

TEST_F(KernelCache, DoesWithoutAFolderThatCannotBeWritten) {
  // No permissions would stop the superuser.
  Write(root / "file", "mine");
  for (const fs::path& path : {root / "file", root / "file/below"}) {
    for (int i = 0; i < 2; ++i) EXPECT_EQ(Compilations(path), 1);
  }
  EXPECT_EQ(Read(root / "file"), "mine");
}

TEST_F(KernelCache, ReadersSeeOneWritersWholeImage) {
  constexpr size_t kBytes = 100000;
  const auto write_and_read = [&](char letter) {
    const DiskCache cache(folder);
    for (int i = 0; i < 20; ++i) {
      cache.Keep("key", std::string(kBytes, letter));
      const std::string found = cache.Find("key").value_or("absent");
      EXPECT_TRUE(found == std::string(kBytes, found[0]));
    }
  };
  {
    const std::jthread a(write_and_read, 'a'), b(write_and_read, 'b'), c(write_and_read, 'c');
  }
  EXPECT_EQ(FilesIn(folder).size(), 1);
}

TEST_F(KernelCache, DropsOnlyItsOwnFilesAndTheLeastLatelyUsed) {
  const DiskCache cache(root, /*max_bytes=*/10000);
  const std::string image(1000, 'i');
  Write(root / "notes.txt", std::string(20000, 'n'));
  cache.Keep("favourite", image);
  for (int i = 0; i < 150; ++i) {
    // File times are too coarse to tell these rounds apart.
    for (const fs::path& file : FilesIn(root)) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(10));
    }
    ASSERT_EQ(cache.Find("favourite"), image);
    cache.Keep(absl::StrCat("key ", i), image);
  }
  EXPECT_EQ(cache.Find("key 0"), std::nullopt);
  EXPECT_EQ(cache.Find("key 149"), image);
  EXPECT_LT(FilesIn(root).size(), 50);
  EXPECT_TRUE(fs::exists(root / "notes.txt"));
}

TEST_F(KernelCache, IsByDefaultWhereTheEnvironmentSays) {
  using Setting = std::optional<std::string>;
  const Setting own = root / "own", xdg = root / "xdg", home = root / "home", unset;
  const std::tuple<Setting, Setting, Setting, Setting> cases[] = {
      {own, xdg, home, "own"},
      {unset, xdg, home, "xdg/stillgraph/kernels"},
      {unset, unset, home, "home/.cache/stillgraph/kernels"},
      {unset, "relative", home, "home/.cache/stillgraph/kernels"},
      {"", xdg, home, unset},
      {unset, unset, unset, unset},
  };
  for (const auto& [first, second, third, expected] : cases) {
    const ScopedVariable a("STILLGRAPH_KERNEL_CACHE", first), b("XDG_CACHE_HOME", second),
        c("HOME", third);
    EXPECT_EQ(Compilations(std::nullopt), 1);
    EXPECT_EQ(Compilations(std::nullopt), expected ? 0 : 1);
    const std::vector<fs::path> files = FilesIn(root);
    ASSERT_EQ(files.size(), expected ? 1 : 0);
    if (!expected) continue;
    EXPECT_EQ(files[0].parent_path(), root / *expected);
    fs::remove(files[0]);
  }
}

}  // namespace
}  // namespace stillgraph::test
