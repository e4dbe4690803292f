// The samples behind the table of support, and the words of its cells.
#include <algorithm>

#include "gtest/gtest.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/reference/op_samples.h"
#include "stillgraph/tools/reference/support_text.h"

namespace stillgraph::reference {
namespace {

using enum DType;

size_t SampleCount(std::string_view name, DType dtype) {
  const internal::OpRegistry ops = internal::StandardOps();
  return SamplesOf(**std::ranges::find(ops, name, &internal::OpDef::name), dtype).size();
}

TEST(OpSamples, EveryOpBuildsInSomeDType) {
  for (const internal::OpDef* op : internal::StandardOps()) {
    EXPECT_FALSE(SupportOf(*op, {}).accepted.empty())
        << op->name << " needs a recipe in tools/reference/op_samples.cc";
  }
}

TEST(OpSamples, CoverEveryChoiceAndFlag) {
  EXPECT_EQ(SampleCount("Divide", kI32), 3);
  EXPECT_EQ(SampleCount("Pad", kF32), 5);
  EXPECT_EQ(SampleCount("Scatter", kF32), 5);
  EXPECT_EQ(SampleCount("ImageReduce", kU8), 2 * 4);
  EXPECT_EQ(SampleCount("TopK", kF32), 2 * 2);
  EXPECT_EQ(SampleCount("Divide", kBool), 0);
}

TEST(SupportText, SaysWhatIsThereOrWhatIsNotWhicheverIsShorter) {
  const DTypes taken = {kI32, kF16, kBF16, kF32, kF64};
  const OpSupport support{
      taken, {{taken}, {}, {{kF16}}, {{kF16, kBF16, kF32, kF64}}, {{kI32, kF16, kF64}}}};
  EXPECT_EQ(CellsOf(support), (std::vector<std::string>{"i32 floats", "all", "none", "only f16",
                                                        "not i32", "not bf16 or f32"}));
}

}  // namespace
}  // namespace stillgraph::reference
