// A short walk of the mutator from each seed. With --gtest_repeat, each round is another walk.
#include "stillgraph/tests/fuzz/onnx_mutator.h"

#include <filesystem>
#include <set>

#include "gtest/gtest.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/tests/fuzz/target.h"

namespace stillgraph::fuzz {
namespace {

TEST(OnnxMutator, OftenKeepsAModelValid) {
  static uint32_t seed = 0;
  int tried = 0, valid = 0;
  const std::set<std::filesystem::path> paths(
      std::filesystem::directory_iterator("tests/fuzz/onnx_seeds"), {});
  for (const auto& path : paths) {
    std::string model(Must(internal::ReadFile(path.string())).bytes);
    for (int step = 0; step < 3; ++step, ++tried) {
      std::string edited = MutateModel(model, seed++).value();
      const bool is_valid = TryInput(edited);
      valid += is_valid;
      if (is_valid || seed % 2 == 0) model = std::move(edited);
    }
  }
  EXPECT_GT(valid, tried / 8);
  EXPECT_LT(valid, tried);
}

}  // namespace
}  // namespace stillgraph::fuzz
