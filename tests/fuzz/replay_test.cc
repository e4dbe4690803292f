// Takes a target through its seeds, whole and damaged, and through the inputs that once broke it.
#include <filesystem>
#include <random>

#include "gtest/gtest.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {
namespace {

std::vector<std::filesystem::path> SeedFiles() {
  return {std::filesystem::directory_iterator(std::getenv("SEEDS")), {}};
}

std::string Contents(const std::filesystem::path& path) {
  return std::string(Must(internal::ReadFile(path.string())).bytes);
}

TEST(Seeds, AreAccepted) {
  ASSERT_FALSE(SeedFiles().empty());
  for (const auto& path : SeedFiles()) EXPECT_TRUE(TryInput(Contents(path))) << path;
}

TEST(Seeds, AreReadOrRefusedWhenDamaged) {
  int refused = 0;
  std::error_code none;
  for (const auto& kept : std::filesystem::directory_iterator(std::getenv("CASES"), none))
    refused += !TryInput(Contents(kept));
  for (const auto& path : SeedFiles()) {
    const std::string whole = Contents(path);
    std::minstd_rand random;
    for (int i = 0; i < 8; ++i) {
      std::string damaged = whole;
      damaged[random() % whole.size()] = static_cast<char>(random());
      refused += !TryInput(damaged) + !TryInput(whole.substr(0, random() % whole.size()));
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace stillgraph::fuzz
