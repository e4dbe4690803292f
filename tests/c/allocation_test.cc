// A program of its own, because it replaces the allocator's entry points in order to count.
#include "stillgraph/tests/c/testing.h"
#include "stillgraph/tests/support/allocations/counter.h"

namespace stillgraph::test {
namespace {

TEST(CModel, ARunIntoMemoryOfTheCallersAllocatesNothing) {
  constexpr std::string_view kGraph = R"(placeholder { name: "x" dtype: F32 dim { symbol: "n" } }
    node { op: "a.Negate" input: "x" output: "y" } node { op: "Sort" input: "y" output: "z" })";
  const stillgraph_op negate{.version = STILLGRAPH_OP_VERSION,
                             .name = "a.Negate",
                             .inputs = "x",
                             .outputs = "y",
                             .host = [](stillgraph_call* call) {
                               const auto* x = static_cast<const float*>(call->inputs[0].data);
                               std::transform(x, x + call->inputs[0].shape[0],
                                              static_cast<float*>(call->outputs[0].data),
                                              std::negate());
                               return 0;
                             }};
  const stillgraph_op* const ops[] = {&negate, nullptr};
  stillgraph_graph* graph = nullptr;
  stillgraph_executor* executor = nullptr;
  stillgraph_model* model = nullptr;
  const char *feed = "x", *fetch = "z", *symbol = "n";
  int64_t size = 3;
  ASSERT_TRUE(Gives(stillgraph_graph_parse_with_ops(kGraph.data(), kGraph.size(), ops, &graph), 0));
  ASSERT_TRUE(Gives(stillgraph_executor_new("cpu", 1, 0, &executor), 0));
  ASSERT_TRUE(Gives(stillgraph_model_new(executor, graph, &feed, 1, &fetch, 1, &model), 0));
  ASSERT_TRUE(Gives(stillgraph_model_reserve(model, 1, &symbol, &size, 1), 0));
  for (; size > 0; --size) {
    float x[] = {1, 3, 2}, z[3];
    const DLTensor tensor{x, {kDLCPU, 0}, 1, kFloat, &size};
    stillgraph_output output{z, sizeof z};
    const stillgraph_run_options options{.timeout_microseconds = 100'000'000};
    stillgraph_error* error = nullptr;
    EXPECT_EQ(
        AllocationsDuring([&] { error = stillgraph_model_run(model, &tensor, &output, &options); }),
        0);
    ASSERT_TRUE(Gives(error, 0));
    EXPECT_EQ(z[size - 1], -1);
  }
  stillgraph_model_free(model);
  stillgraph_executor_free(executor);
  stillgraph_graph_free(graph);
}

}  // namespace
}  // namespace stillgraph::test
