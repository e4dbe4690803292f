#include "stillgraph/tools/package/standalone/cpu_targets.h"

#include "gtest/gtest.h"
#include "hwy/targets.h"

TEST(CpuTargets, AreThoseThatHighwayFinds) {
  constexpr int64_t kCompiled = HWY_AVX2 | HWY_AVX3;
  EXPECT_EQ(stillgraph::package::DetectTargets() & kCompiled, hwy::SupportedTargets() & kCompiled);
}
