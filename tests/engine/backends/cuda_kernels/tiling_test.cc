// The arithmetic that the kernels rest on, at sizes too large to run.
#include "stillgraph/engine/backends/cuda/steps/tiling.h"

#include <random>

#include "gtest/gtest.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"

namespace stillgraph::internal::cuda {
namespace {

// Of any length in bits, up to `most_bits`.
int64_t AnyNumber(std::mt19937_64& random, int most_bits) {
  return static_cast<int64_t>(random() >> (63 - random() % most_bits));
}

TEST(Divider, IsExactBelowTwoToTheSixtyThree) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 200000; ++i) {
    const int64_t by = std::max<int64_t>(AnyNumber(random, 63), 1),
                  multiple = AnyNumber(random, 63) / by * by;
    const Divider divider = DivideBy(by);
    for (const uint64_t number : {multiple, std::max<int64_t>(multiple - 1, 0), INT64_MAX}) {
      const auto high = static_cast<uint64_t>(__uint128_t{number} * divider.magic >> 64);
      ASSERT_EQ((high + number) >> divider.shift, number / by) << number << " by " << by;
    }
  }
}

TEST(Tiling, CoversTheSpaceWithinItsBounds) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 300000; ++i) {
    const bool ends_reduced = i % 2 == 0;
    const int bits = 1 + static_cast<int>(random() % 36), rest = (45 - bits) / 2;
    const ReducedSpace space{1 + AnyNumber(random, rest), AnyNumber(random, bits),
                             ends_reduced ? 1 : 1 + AnyNumber(random, rest), ends_reduced,
                             1 << random() % 5};
    const auto [tiling, partials, max_states] = Tile(space);
    const auto words = ::testing::Message() << space.runs << " " << space.reduced << " "
                                            << space.columns << " " << space.lanes;
    ASSERT_GE(tiling.parts.by * tiling.part_length, tiling.run_length) << words;
    ASSERT_GE(tiling.bands.by * tiling.across.by * space.lanes, tiling.period) << words;
    ASSERT_EQ(tiling.period % space.columns, 0) << words;
    ASSERT_GE(tiling.groups, 1) << words;
    ASSERT_LE(tiling.groups * tiling.across.by * tiling.down, kBlock) << words;
    // Or a sum of 16-bit terms could overflow its 32 bits.
    ASSERT_LE(tiling.part_length / (tiling.down * tiling.period), 1 << 15) << words;
    // Or an arena that served larger sizes might not serve these.
    ASSERT_LE(partials > 1 ? space.runs * space.columns * partials : 0, max_states) << words;
  }
}

}  // namespace
}  // namespace stillgraph::internal::cuda
