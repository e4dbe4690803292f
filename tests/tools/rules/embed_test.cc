#include "gtest/gtest.h"
#include "stillgraph/stillgraph.h"
#include "tests/tools/rules/echo.h"
#include "tests/tools/rules/every_op.h"

namespace stillgraph {
namespace {

TEST(Embed, TakesTheSideFileIn) {
  const absl::StatusOr<Graph> graph = EveryOp();
  ASSERT_EQ(graph.status(), absl::OkStatus());
  const auto fetched = Executor(Device::Reference()).Run(*graph, {}, {"grey"});
  ASSERT_EQ(fetched.status(), absl::OkStatus());
  EXPECT_EQ((*fetched)["grey"].ToString(), "u8[2,3] [[9, 200, 31], [4, 77, 4]]");
}

TEST(Embed, KeepsTwoGraphsApart) {
  const absl::StatusOr<Graph> graph = outer::inner::Echo();
  ASSERT_EQ(graph.status(), absl::OkStatus());
  EXPECT_EQ(graph->placeholders()[1].name, "flags");
}

}  // namespace
}  // namespace stillgraph
