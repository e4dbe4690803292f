// The C API's models, on every device.
#include "gmock/gmock.h"
#include "stillgraph/tests/c/testing.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int kInvalid = STILLGRAPH_INVALID_ARGUMENT;

std::unique_ptr<stillgraph_graph, decltype(&stillgraph_graph_free)> Scaling(
    std::string_view factor, std::string_view dtype = "F32") {
  const std::string text = absl::StrCat("placeholder { name: 'x' dtype: ", dtype,
                                        R"( dim { symbol: "rows" } dim { size: 2 } }
    node { op: "Multiply" input: ["x", ")",
                                        factor, R"("] output: "y" }
    node { op: "Max" input: "y" output: "most" }
    node { op: "Loop" input: ["1000000000000", "", "x"] output: "never" attr { name: "states" i: 1 }
           body { parameter: ["i", "s"] node { op: "Negative" input: "s" output: "t" } result: "t" } })");
  stillgraph_graph* graph = nullptr;
  EXPECT_TRUE(Gives(stillgraph_graph_parse(text.data(), text.size(), &graph), 0));
  return {graph, stillgraph_graph_free};
}

class CModel : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    if (saturates()) GTEST_SKIP() << "the C API cannot allow a chip to saturate";
    ASSERT_TRUE(Gives(stillgraph_executor_new(device_.name().c_str(), 0, 0, &executor), 0));
    Compile({"y", "most"});
  }
  void TearDown() override {
    stillgraph_model_free(model);
    stillgraph_executor_free(executor);
    OnDevice::TearDown();
  }

  void Compile(const std::vector<const char*>& fetches) {
    const char* const name = "x";
    stillgraph_model_free(model);
    ASSERT_TRUE(Gives(stillgraph_model_new(executor, Scaling("10").get(), &name, 1, fetches.data(),
                                           fetches.size(), &model),
                      0));
  }
  stillgraph_error* Compute(const stillgraph_run_options& options = {}) {
    return stillgraph_model_run(model, &feed, outputs, &options);
  }

  stillgraph_executor* executor = nullptr;
  stillgraph_model* model = nullptr;
  float x[4] = {1, 2, 3, 4}, y[6] = {}, most = 0;
  int64_t shape[2] = {2, 2};
  DLTensor feed{x, {kDLCPU, 0}, 2, kFloat, shape};
  stillgraph_output outputs[2] = {{y, sizeof y}, {&most, sizeof most}};
};

INSTANTIATE_TEST_SUITE_P(, CModel, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST_P(CModel, WritesToTheCallersMemoryOrToNewTensors) {
  ASSERT_TRUE(Gives(stillgraph_model_run(model, &feed, outputs, nullptr), 0));
  EXPECT_THAT(y, ElementsAre(10, 20, 30, 40, 0, 0));
  EXPECT_EQ(most, 40);
  EXPECT_THAT(absl::MakeSpan(outputs[0].type.sizes, outputs[0].type.rank), ElementsAre(2, 2));
  EXPECT_EQ(outputs[1].type.rank, 0);
  EXPECT_EQ(outputs[0].made, nullptr);

  outputs[0].data = nullptr;
  shape[0] = 1;
  ASSERT_TRUE(Gives(Compute(), 0));
  EXPECT_THAT(Take<float>(outputs[0].made), ElementsAre(10, 20));
  outputs[1].bytes = 3;
  EXPECT_TRUE(Gives(Compute(), kInvalid,
                    "output \"most\": the result is f32[], but there is room for only 0 elements"));
  EXPECT_EQ(outputs[0].made, nullptr);
  shape[1] = 3;
  EXPECT_TRUE(Gives(Compute(), kInvalid, "feed \"x\": expected f32[rows,2], got f32[1,3]"));
  EXPECT_TRUE(Gives(stillgraph_model_run(model, nullptr, outputs, nullptr), kInvalid,
                    "feeds is a null pointer"));
  EXPECT_TRUE(Gives(stillgraph_model_run(nullptr, &feed, outputs, nullptr), kInvalid,
                    "model is a null pointer"));
}

TEST_P(CModel, SwapsOnlyToALikeGraph) {
  const char* symbol = "rows";
  const int64_t rows = 100;
  int64_t version = -1;
  ASSERT_TRUE(Gives(stillgraph_model_reserve(model, 2, &symbol, &rows, 1), 0));
  EXPECT_TRUE(Gives(stillgraph_model_swap(model, Scaling("3", "I32").get()), kInvalid,
                    "but the pool's is f32[rows,2]"));
  ASSERT_TRUE(Gives(Compute({.version = &version}), 0));
  EXPECT_EQ(std::pair(version, most), std::pair(int64_t{0}, 40.0F));
  ASSERT_TRUE(Gives(stillgraph_model_swap(model, Scaling("3").get()), 0));
  ASSERT_TRUE(Gives(Compute({.version = &version}), 0));
  EXPECT_EQ(std::pair(version, most), std::pair(int64_t{1}, 12.0F));
  symbol = "row";
  EXPECT_TRUE(Gives(stillgraph_model_reserve(model, 2, &symbol, &rows, 1), STILLGRAPH_NOT_FOUND,
                    "did you mean"));
}

TEST_P(CModel, EndsARunAtItsTimeout) {
  EXPECT_TRUE(Gives(Compute({.timeout_microseconds = INT64_MAX}), 0));
  EXPECT_TRUE(Gives(Compute({.timeout_microseconds = -1}), kInvalid, "cannot be -1"));
  Compile({"never"});
  EXPECT_TRUE(Gives(Compute({.timeout_microseconds = 2000}), STILLGRAPH_DEADLINE_EXCEEDED));
}

TEST_P(CModel, ShowsItsPlanItsTimesAndItsBytes) {
  char* plan = nullptr;
  ASSERT_TRUE(Gives(stillgraph_model_plan(model, &plan), 0));
  EXPECT_THAT(plan, HasSubstr("multiply"));
  std::free(plan);
  const int64_t before = stillgraph_model_bytes(model);
  stillgraph_profile* profile = nullptr;
  ASSERT_TRUE(Gives(stillgraph_profile_new(&profile), 0));
  EXPECT_EQ(stillgraph_profile_step(profile, 0), nullptr);
  ASSERT_TRUE(Gives(Compute({.profile = profile}), 0));
  std::string ops;
  for (size_t i = 0; const stillgraph_step* step = stillgraph_profile_step(profile, i); ++i)
    ops += step->op;
  EXPECT_THAT(ops, HasSubstr("Max"));
  EXPECT_THAT(stillgraph_profile_text(profile), HasSubstr("%  Max\n"));
  stillgraph_profile_free(profile);
  EXPECT_GT(before, 0);
  EXPECT_GE(stillgraph_model_bytes(model), before);

  const auto graph = Scaling("2");
  const stillgraph_feed named{"x", feed};
  const char* const fetch = "most";
  for (int run = 0; run < 3; ++run) {
    DLManagedTensorVersioned* result = nullptr;
    ASSERT_TRUE(
        Gives(stillgraph_executor_run(executor, graph.get(), &named, 1, &fetch, 1, &result), 0));
    EXPECT_THAT(Take<float>(result), ElementsAre(8));
  }
  EXPECT_EQ(stillgraph_executor_stats(executor).compilations, 1);
  EXPECT_EQ(stillgraph_executor_stats(executor).hits, 2);
}

TEST_P(CModel, QueuesRunsOnAStream) {
  stillgraph_stream *stream = nullptr, *wrapped = nullptr;
  ASSERT_TRUE(Gives(stillgraph_stream_new(executor, &stream), 0));
  ASSERT_TRUE(Gives(is_accelerator() ? stillgraph_stream_wrap(
                                           executor, stillgraph_stream_handle(stream), &wrapped)
                                     : stillgraph_stream_new(executor, &wrapped),
                    0));
  EXPECT_TRUE(Gives(Compute({.stream = stream}), is_accelerator() ? kInvalid : 0,
                    is_accelerator() ? "on a stream it must be on the device" : ""));

  const auto address = [](const Tensor& tensor) {
    return tensor.on_host() ? tensor.mutable_data() : tensor.device_data();
  };
  const Tensor first = Must(T("f32 [[1, 2], [3, 4]]").ToDevice(device_)),
               second = Must(first.Copy()), top = Must(T("f32 0").ToDevice(device_));
  if (is_accelerator()) feed.device = {device_.name().starts_with("cuda") ? kDLCUDA : kDLExtDev, 0};
  outputs[1] = {address(top), 4, true};
  for (const auto& [from, to] : {std::pair(first, second), {second, first}}) {
    feed.data = address(from);
    outputs[0] = {address(to), 16, true};
    ASSERT_TRUE(Gives(Compute({.stream = wrapped}), 0));
  }
  EXPECT_TRUE(
      Gives(Compute({.timeout_microseconds = 1, .stream = wrapped}), kInvalid, "takes no timeout"));
  ASSERT_TRUE(Gives(stillgraph_stream_synchronize(wrapped), 0));
  EXPECT_TRUE(Same(Must(first.ToHost()), T("f32 [[100, 200], [300, 400]]")));
  stillgraph_stream_free(wrapped);
  stillgraph_stream_free(stream);
}

}  // namespace
}  // namespace stillgraph::test
