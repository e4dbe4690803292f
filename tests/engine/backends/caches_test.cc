#include "stillgraph/engine/backends/cpu/caches.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace stillgraph::internal {
namespace {

using Entry = std::array<const char*, 4>;

// In KiB, from a folder as Linux writes it. A null leaves that file out.
std::array<int64_t, 3> Read(const std::vector<Entry>& entries) {
  const std::filesystem::path root = ::testing::TempDir() + "/cache";
  std::filesystem::remove_all(root);
  constexpr Entry kFiles = {"level", "type", "size", "shared_cpu_map"};
  for (size_t index = 0; index < entries.size(); ++index) {
    const std::filesystem::path folder = root / absl::StrCat("index", index);
    std::filesystem::create_directories(folder);
    for (size_t i = 0; i < kFiles.size(); ++i) {
      if (entries[index][i] != nullptr)
        std::ofstream(folder / kFiles[i]) << entries[index][i] << "\n";
    }
  }
  const Caches caches = ReadCaches(root);
  return {caches.l1 >> 10, caches.l2 >> 10, caches.l3 >> 10};
}

TEST(Caches, AreSharedByCoresAndNotByTheirThreads) {
  EXPECT_EQ(Read({{"1", "Data", "32K", "1"},
                  {"1", "Instruction", "48K", "1"},
                  {"2", "Unified", "1024K", "f"}}),
            (std::array<int64_t, 3>{32, 256, 0}));
  EXPECT_EQ(Read({{"1", "Data", "48K", "00000001,00000001"},
                  {"2", "Unified", "1024K", "00000001,00000001"},
                  {"3", "Unified", "32768K", "000000ff,000000ff"}}),
            (std::array<int64_t, 3>{48, 1024, 32768}));
}

TEST(Caches, KeepTheirDefaultsWhereTheFirmwareGivesNoSizes) {
  const std::array<int64_t, 3> defaults = {32, 512, 0};
  EXPECT_EQ(Read({}), defaults);
  EXPECT_EQ(Read({{"1", "Data", nullptr, "1"}, {"2", "Unified", "0K", "f"}}), defaults);
}

TEST(Caches, OnlyShrinkBlocks) {
  for (const auto [kibibytes, expected] :
       {std::pair(2048, 400), {512, 400}, {256, 200}, {32, 100}}) {
    MachineCaches().l2 = kibibytes << 10;
    EXPECT_EQ(FitL2(400), expected) << kibibytes;
  }
}

}  // namespace
}  // namespace stillgraph::internal
