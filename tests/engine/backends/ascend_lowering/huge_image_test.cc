// Past 2^31 elements, where any 32-bit index would show.
#include <cstdlib>

#include "stillgraph/tests/engine/backends/ascend_lowering/fixture.h"

namespace stillgraph::test {
namespace {

TEST_F(OnChip, AHugeImageIsReduced) {
  constexpr int64_t kHeight = 40000, kWidth = 56000;
  // Pages that are only read cost no memory.
  const std::shared_ptr<void> memory(std::calloc(kHeight, kWidth), std::free);
  auto* const pixels = static_cast<uint8_t*>(memory.get());
  pixels[kHeight * kWidth - 2] = 9;
  const Tensor image = Must(Tensor::Wrap(pixels, {kHeight, kWidth}, {}, memory));
  EXPECT_TRUE(AllSame(Run(OP(MinMaxLoc(x[0]).max_loc), {image}), {T("u32 [39999, 55998]")}));
}

}  // namespace
}  // namespace stillgraph::test
