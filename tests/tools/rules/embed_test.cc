#include "gtest/gtest.h"
#include "stillgraph/ops/op_library.h"
#include "stillgraph/stillgraph.h"
#include "tests/tools/rules/echo.h"
#include "tests/tools/rules/every_op.h"
#include "tests/tools/rules/own_ops.h"

namespace stillgraph {
namespace {

TEST(Embed, TakesTheSideFileIn) {
  const absl::StatusOr<Graph> graph = EveryOp();
  ASSERT_EQ(graph.status(), absl::OkStatus());
  const auto fetched = Executor(Device::Reference()).Run(*graph, {}, {"grey"});
  ASSERT_EQ(fetched.status(), absl::OkStatus());
  EXPECT_EQ((*fetched)["grey"].ToString(), "u8[2,3] [[9, 200, 31], [4, 77, 4]]");
}

TEST(Embed, TakesTheKernelsFromTheProgram) {
  EXPECT_FALSE(OwnOps().ok());
  const auto ops = LoadOpLibrary("examples/libown_ops.so");
  ASSERT_EQ(ops.status(), absl::OkStatus());
  const absl::StatusOr<Graph> graph = OwnOps({.custom_ops = *ops});
  ASSERT_EQ(graph.status(), absl::OkStatus());
  const auto fetched =
      Executor(Device::Cpu()).Run(*graph, {{"ids", Tensor::Of<int64_t>({4, 4, 2})}});
  ASSERT_EQ(fetched.status(), absl::OkStatus());
  EXPECT_EQ((*fetched)["kept"].ToString(), "i64[2] [4, 2]");
}

TEST(Embed, KeepsTwoGraphsApart) {
  const absl::StatusOr<Graph> graph = outer::inner::Echo();
  ASSERT_EQ(graph.status(), absl::OkStatus());
  EXPECT_EQ(graph->placeholders()[1].name, "flags");
}

}  // namespace
}  // namespace stillgraph
